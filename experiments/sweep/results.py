"""A sweep's CSV file. Each row is appended as it arrives; at the end they are put in order."""

import sys
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import polars as pl
from filelock import FileLock, Timeout

from ocerl.base.errors import InputError
from ocerl.experiments.sweep.cell import Cell, Row
from ocerl.files.atomic import StrPath, writable, write_atomically
from ocerl.files.labels import as_text
from ocerl.files.opening import opened
from ocerl.files.sources import MAX_TABLE_BYTES, is_parquet

VERSIONS = (1, 2)
"""They have the same columns. A row of version 2 is from a learner whose defaults have changed."""
SCHEMA = pl.Schema(
    {
        "version": pl.Int64,
        "cell": pl.String,
        "instance": pl.String,
        "horizon": pl.Int64,
        "learner": pl.String,
        "algorithm": pl.String,
        "objective": pl.String,
        "risk": pl.String,
        "delta": pl.Float64,
        "episodes": pl.Int64,
        "seed": pl.Int64,
        "optimal_value": pl.Float64,
        "policy_value": pl.Float64,
        "suboptimality": pl.Float64,
        "exact": pl.Boolean,
        "learner_value": pl.Float64,
        "certified_value": pl.Float64,
        "error": pl.String,
    }
)
_HEADER = ",".join(SCHEMA).encode()


@contextmanager
def locked(path: StrPath) -> Iterator[None]:
    """Keep other sweeps away from the file. The system releases the lock of a killed process."""
    target = writable(path)
    lock = FileLock(target.with_name(f".{target.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(
            f"another sweep is writing {path}; wait for it to end, or name another output"
        ) from None
    except OSError as error:
        raise InputError(f"cannot lock {path}: {error.strerror}; name another output") from None
    try:
        yield
    finally:
        lock.release()


class Results:
    """The finished rows of one grid, as lines of CSV under the keys of their cells."""

    def __init__(self, path: StrPath, cells: Sequence[Cell]) -> None:
        if is_parquet(path):
            raise InputError(f"a sweep writes CSV, row by row; end {path} in .csv")
        self._path = writable(path)
        self._lines = _finished_lines(path) if self._path.exists() else {}
        self.cells = cells
        if self._lines.keys() - {cell.key for cell in cells}:
            self.cells = _as_begun(cells, self._lines, path)
        if foreign := self._lines.keys() - {cell.key for cell in self.cells}:
            raise InputError(
                f"{path} holds {len(foreign):,} rows that are not of this grid, or whose model "
                "file has changed; name another output, or delete that one"
            )

    def __contains__(self, key: str) -> bool:
        return key in self._lines

    def __len__(self) -> int:
        return len(self._lines)

    @contextmanager
    def appending(self) -> Iterator[Callable[[Row], None]]:
        """Yield a function that hands a row to the operating system before it returns."""
        write_atomically(self._path, self._content())
        with open(self._path, "ab") as file:

            def append(row: Row) -> None:
                frame = pl.DataFrame([row], SCHEMA)
                line = frame.with_columns(as_text(pl.col(pl.String))).write_csv(
                    include_header=False
                )
                self._lines[row["cell"]] = line.encode()
                file.write(line.encode())
                file.flush()

            yield append
        write_atomically(self._path, self._content())

    def frame(self) -> pl.DataFrame:
        """The rows in the grid's order."""
        return pl.read_csv(self._content(), schema=SCHEMA)

    def _content(self) -> bytes:
        return b"".join([_HEADER, b"\n", *(self._lines.get(c.key, b"") for c in self.cells)])


def _as_begun(cells: Sequence[Cell], stored: Container[str], path: StrPath) -> list[Cell]:
    """The cells, where a learner that has rows of version 1 goes on as it was then.

    One label in one file thus never stands for two different learners.
    """
    former = [replace(cell, learner=cell.learner.former or cell.learner) for cell in cells]
    begun = {old.learner.name for old in former if old.key in stored}
    kept = [
        old if old.learner.name in begun else new for old, new in zip(former, cells, strict=True)
    ]
    if len({cell.key for cell in kept}) < len(kept):
        raise InputError(
            f"{path} holds rows of version 1 that two of the grid's learners could go on with; "
            "give the newer learner a label of its own, or name another output"
        )
    changed = (old.learner for old, new in zip(kept, cells, strict=True) if old.key != new.key)
    for learner in {learner.name: learner for learner in changed}.values():
        then = ", ".join(f"{option}={value!r}" for option, value in learner.algorithm.version_1)
        print(
            f"{path} was begun before the defaults of {learner.algorithm.name} changed, so "
            f"{learner.name!r} goes on with {then}. For today's, name another output.",
            file=sys.stderr,
        )
    return kept


def _finished_lines(path: StrPath) -> dict[str, bytes]:
    """Leave out failed cells, and a last line that a kill cut short. Refuse any other file."""
    refusal = f"{path} exists and is not a sweep's output of version 1 or 2; name another"
    with opened(path, limit=MAX_TABLE_BYTES) as file:
        header = file.readline(len(_HEADER) + 2)
        if header and header.rstrip() != _HEADER:
            raise InputError(refusal)
        lines = [line for line in file if line.endswith(b"\n") and line.strip()]
    try:
        rows = pl.read_csv(b"".join([_HEADER, b"\n", *lines]), schema=SCHEMA)
    except pl.exceptions.PolarsError:
        raise InputError(refusal) from None
    if len(rows) != len(lines) or not set(rows["version"]) <= set(VERSIONS):
        raise InputError(refusal)
    finished = rows["policy_value"].is_not_null()
    return {key: line for key, line, ok in zip(rows["cell"], lines, finished, strict=True) if ok}
