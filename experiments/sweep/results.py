"""A sweep's CSV file. Each row is appended as it arrives; at the end they are put in order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import polars as pl

from ocerl.base.errors import InputError
from ocerl.experiments.sweep.cell import Row
from ocerl.files.atomic import StrPath, writable, write_atomically
from ocerl.files.labels import as_text
from ocerl.files.opening import opened
from ocerl.files.sources import MAX_TABLE_BYTES, is_parquet

VERSION = 1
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


class Results:
    """The finished rows of one grid, as lines of CSV under the keys of their cells."""

    def __init__(self, path: StrPath, keys: Sequence[str]) -> None:
        if is_parquet(path):
            raise InputError(f"a sweep writes CSV, row by row; end {path} in .csv")
        self._path, self._keys = writable(path), keys
        self._lines = _finished_lines(path) if self._path.exists() else {}
        if foreign := self._lines.keys() - set(keys):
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
                frame = pl.DataFrame([{"version": VERSION, **row}], SCHEMA)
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
        return b"".join([_HEADER, b"\n", *(self._lines.get(key, b"") for key in self._keys)])


def _finished_lines(path: StrPath) -> dict[str, bytes]:
    """Leave out failed cells, and a last line that a kill cut short. Refuse any other file."""
    refusal = f"{path} exists and is not a sweep's output of version {VERSION}; name another"
    with opened(path, limit=MAX_TABLE_BYTES) as file:
        header = file.readline(len(_HEADER) + 2)
        if header and header.rstrip() != _HEADER:
            raise InputError(refusal)
        lines = [line for line in file if line.endswith(b"\n") and line.strip()]
    try:
        rows = pl.read_csv(b"".join([_HEADER, b"\n", *lines]), schema=SCHEMA)
    except pl.exceptions.PolarsError:
        raise InputError(refusal) from None
    if len(rows) != len(lines) or rows["version"].ne_missing(VERSION).any():
        raise InputError(refusal)
    finished = rows["policy_value"].is_not_null()
    return {key: line for key, line, ok in zip(rows["cell"], lines, finished, strict=True) if ok}
