"""The raw cells of a CSV file, a Parquet file or a data frame, under our column names."""

import csv
import difflib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ocerl.base.errors import InputError, LimitError
from ocerl.files.atomic import StrPath, expanded
from ocerl.files.opening import decode, opened

MAX_TABLE_BYTES = 2 * 10**9
MAX_ROWS = 10**8
HEADER_WITHIN_LINES = 100
HEADER_WITHIN_BYTES = 100_000
SEPARATORS = ",;\t|"
SURPLUS = "surplus"
"""The column that catches a cell to the right of the header's last name."""
_NEAR = 0.75
"""How alike two names are, by difflib's ratio, when one may be meant for the other."""


@dataclass(frozen=True)
class Layout:
    """The columns of one kind of table, and the other names that they go by."""

    kind: str
    required: tuple[str, ...]
    optional: tuple[str, ...]
    aliases: Mapping[str, str] = field(default_factory=dict)
    decisive: tuple[str, ...] = ()
    """Optional columns whose absence nothing else would show. A near miss of one is refused."""


@dataclass(frozen=True)
class Cells:
    """Unparsed columns, what to call their source, and what its owner calls each position."""

    frame: pl.LazyFrame
    name: str
    row_name: Callable[[int], str]
    separator: str | None = None


def open_cells(source: Any, layout: Layout, columns: Mapping[str, str]) -> Cells:
    """Open a path, a data frame or a dict of arrays. `columns` maps our names to the source's."""
    header = _Header(layout, columns)
    if isinstance(source, Cells):
        return source
    name = expanded(source) if isinstance(source, str | PathLike) else "the data frame"
    try:
        if isinstance(source, str | PathLike):
            return _file_cells(name, header)
        if isinstance(source, Mapping):
            source = pl.DataFrame(source, strict=False)
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return _frame_cells(source.lazy(), name, header)
        if hasattr(source, "iloc"):
            return _pandas_cells(source, name, header)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise unreadable(name, error) from error
    raise InputError(
        f"cannot read a {layout.kind} from a {type(source).__name__}; "
        "give the path of a CSV or Parquet file, or a polars or pandas data frame"
    )


def unreadable(name: str, error: Exception) -> InputError:
    """The error for a source that its library refuses."""
    return InputError(f"{name} cannot be read as a table: {str(error).splitlines()[0]}")


def is_parquet(path: StrPath) -> bool:
    """Whether the name of the file says Parquet. Any other table is delimited text."""
    return Path(expanded(path)).suffix.lower() in (".parquet", ".pq")


def check_rows(rows: int, name: str) -> None:
    """Refuse a table that is past the limit on rows."""
    if rows > MAX_ROWS:
        raise LimitError(f"{name} has {rows:,} rows and the limit is {MAX_ROWS:,}; use a part")


def _plain(name: object) -> str:
    """A column's name without case, spaces or punctuation: 'Next State' is 'nextstate'."""
    return re.sub(r"[\W_]", "", str(name).casefold())


class _Header:
    """Finds a layout's columns among the names that a source has."""

    def __init__(self, layout: Layout, columns: Mapping[str, str]) -> None:
        known = layout.required + layout.optional
        for ours in columns:
            if ours not in known:
                raise InputError(
                    f"a {layout.kind} has no column {ours!r}; on the left of each pair put "
                    f"one of {', '.join(known)}, and on the right your name for it"
                )
        spellings = {**{name: name for name in known}, **layout.aliases}
        self.layout = layout
        self.wanted = {**{name: name for name in layout.required}, **columns}
        self.meaning = {
            _plain(name): ours for name, ours in spellings.items() if ours not in columns
        }
        self.meaning |= {_plain(theirs): ours for ours, theirs in columns.items()}

    def matches(self, names: Sequence[object]) -> int:
        """How many of our columns are among `names`."""
        return len({self.meaning[key] for key in map(_plain, names) if key in self.meaning})

    def positions(self, names: Sequence[object], source: str) -> dict[str, int]:
        """Where each of our columns stands among `names`."""
        found: dict[str, int] = {}
        for position, name in enumerate(names):
            ours = self.meaning.get(_plain(name))
            if ours in found:
                raise InputError(
                    f"{source}: the columns {names[found[ours]]!r} and {name!r} both mean "
                    f"{ours}; remove or rename one"
                )
            if ours is not None:
                found[ours] = position
        if missing := [ours for ours in self.wanted if ours not in found]:
            raise InputError(
                f"{source} has no column {', '.join(repr(self.wanted[ours]) for ours in missing)}"
                f"; its header reads {', '.join(map(str, names))[:200]!r}. A {self.layout.kind} "
                f"needs {', '.join(self.layout.required)}. If yours has another name, pass "
                f"--column {missing[0]}=NAME (in Python, columns={{{missing[0]!r}: NAME}})"
            )
        self._refuse_near_misses(names, found, source)
        return found

    def _refuse_near_misses(
        self, names: Sequence[object], found: Mapping[str, int], source: str
    ) -> None:
        lacking = set(self.layout.decisive) - set(found)
        spellings = [key for key, ours in self.meaning.items() if ours in lacking]
        for position, name in enumerate(names):
            close = difflib.get_close_matches(_plain(name), spellings, cutoff=_NEAR)
            if close and position not in found.values():
                ours = self.meaning[close[0]]
                raise InputError(
                    f"{source}: does the column {name!r} mean {ours}? If so, pass --column "
                    f"{ours}={name} (in Python, columns=); if not, remove or rename it"
                )


def _frame_cells(frame: pl.LazyFrame, name: str, header: _Header) -> Cells:
    positions = header.positions(frame.collect_schema().names(), name)
    frame = frame.select(pl.nth(position).alias(ours) for ours, position in positions.items())
    check_rows(frame.select(pl.len()).collect().item(), name)
    return Cells(frame, name, lambda position: f"row {position} (counting from 0)")


def _pandas_cells(source: Any, name: str, header: _Header) -> Cells:
    check_rows(len(source), name)
    flat = source.reset_index(
        level=[level for level in source.index.names if _is_new(level, source)]
    )
    positions = header.positions(list(flat.columns), name)
    columns = {ours: _series(flat.iloc[:, position]) for ours, position in positions.items()}
    return Cells(pl.LazyFrame(columns), name, lambda position: f"index {source.index[position]}")


def _series(column: Any) -> pl.Series:
    """A pandas column. Where pyarrow is absent, or has no type for it, it goes cell by cell."""
    try:
        return pl.Series(pl.from_pandas(column))
    except (ImportError, TypeError, ValueError):
        cells = column.to_numpy(dtype=object, na_value=None)
    vectors = all(cell is None or isinstance(cell, list | tuple | np.ndarray) for cell in cells)
    plain: Callable[[Any], Any] = (lambda cell: np.asarray(cell).tolist()) if vectors else str
    return pl.Series([None if cell is None else plain(cell) for cell in cells], strict=False)


def _is_new(level: object, source: Any) -> bool:
    """Whether a level of a pandas index holds a named column that the frame itself lacks."""
    return level is not None and level not in source.columns


def _file_cells(path: str, header: _Header) -> Cells:
    with opened(path, limit=MAX_TABLE_BYTES) as file:
        top = file.read(HEADER_WITHIN_BYTES)
    if is_parquet(path):
        return _frame_cells(pl.scan_parquet(Path(path).absolute(), glob=False), path, header)
    return _text_cells(path, top, header)


def _text_cells(name: str, top: bytes, header: _Header) -> Cells:
    """The header is the line, under the separator, that names the most of our columns."""
    line_end = b"\n" if b"\n" in top else b"\r"
    if len(top) == HEADER_WITHIN_BYTES:
        top = top[: top.rfind(line_end)]  # The last line may stop in the middle of a character.
    lines = decode(top, name).split(line_end.decode())[:HEADER_WITHIN_LINES]
    candidates = [
        (number, separator, _split(line, separator))
        for number, line in enumerate(lines)
        for separator in SEPARATORS
        if line.strip()
    ]
    if not candidates:
        raise InputError(f"{name} is empty")
    number, separator, names = max(candidates, key=lambda candidate: header.matches(candidate[2]))
    positions = header.positions(names, name)
    positions[SURPLUS] = 1 + max(position for position, text in enumerate(names) if text.strip())
    frame = pl.scan_csv(
        Path(name).absolute(),
        glob=False,
        separator=separator,
        eol_char=line_end.decode(),
        has_header=False,
        skip_lines=number + 1,
        schema={str(position): pl.String for position in range(positions[SURPLUS] + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    ).select(pl.nth(position).alias(ours) for ours, position in positions.items())
    return Cells(frame, name, lambda position: f"row {position + number + 2}", separator)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True))
