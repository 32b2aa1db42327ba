"""A table's columns as labels, numbers and flags, with errors that name the user's row."""

import warnings
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from ocerl.base.arrays import Bools, Floats, Ints
from ocerl.base.errors import InputError
from ocerl.files import labels
from ocerl.files.parsing import POSITION, parse
from ocerl.files.sources import SURPLUS, Layout, open_cells

BLANK = -1
"""The index of a label that was left out."""

_SMALL_KEYS = 2**24
"""Codes and integer labels below this index an array, which is faster than hashing."""
_FLAGS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1", "1.0"], 1),
    **dict.fromkeys(["false", "f", "no", "n", "0", "0.0"], 0),
}


class Table:
    """The rows of a source that are not empty. A "row" here is an index among those."""

    def __init__(self, source: Any, layout: Layout, columns: Mapping[str, str] | None) -> None:
        self._cells = open_cells(source, layout, columns or {})
        self._frame, self.name = parse(self._cells), self._cells.name
        if self._frame.is_empty():
            raise InputError(f"{self.name} has a header but no rows")
        if SURPLUS in self:
            self.refuse(
                self._frame[SURPLUS].to_numpy(),
                lambda row: (
                    "it has more cells than the header has names; put quotes around a cell "
                    f"that holds {self._cells.separator!r}, and write numbers like 1234.5"
                ),
            )

    def __contains__(self, column: str) -> bool:
        return column in self._frame

    def __len__(self) -> int:
        return self._frame.height

    def row_name(self, row: int) -> str:
        """The row as the user finds it: in a file, the number that a spreadsheet shows."""
        return self._cells.row_name(self._frame[POSITION][int(row)])

    def quote(self, row: int, column: str) -> str:
        """A cell as it was typed."""
        cells = (
            self._cells.frame.slice(self._frame[POSITION][int(row)], 1).collect().row(0, named=True)
        )
        if cells[column] is not None and str(cells[column]).strip():
            return repr(cells[column])[:80]
        others = ", ".join(str(cell) for cell in cells.values() if cell is not None)
        return f"blank, beside {others[:80]!r}"

    def refuse(self, faulty: Bools, problem: Callable[[int], str]) -> None:
        """Raise an error about the first faulty row, if there is one."""
        if faulty.any():
            row, others = int(faulty.argmax()), np.count_nonzero(faulty) - 1
            more = f" (and {others:,} more)" if others else ""
            raise InputError(f"{self.name}, {self.row_name(row)}{more}: {problem(row)}")

    def refuse_cells(self, faulty: Bools, column: str, wanted: str) -> None:
        """Raise an error that quotes the first faulty cell and says what belongs there."""
        self.refuse(faulty, lambda row: f"{column} is {self.quote(row, column)}; {wanted}")

    def numbers(self, column: str) -> Floats:
        """A column of finite numbers."""
        numbers = self._frame[column].to_numpy()
        wanted = "write a finite number, like -1234.5"
        if self._cells.separator not in (None, ","):
            wanted += ", with no thousands separator and one decimal mark throughout"
        self.refuse_cells(~np.isfinite(numbers), column, wanted)
        return numbers

    def steps(self) -> Ints:
        """The column of steps, counted from 0 or from 1 as written."""
        steps = self.numbers("step")
        whole = steps.clip(0, 2**30).astype(np.int32, copy=False)
        wanted = "number the steps 0, 1, 2, ... or 1, 2, 3, ..."
        self.refuse_cells(whole != steps, "step", wanted)
        if whole.min() > 1:
            self.refuse_cells(whole == whole.min(), "step", f"no step is lower; {wanted}")
        return whole

    def sort_by_episode(self) -> tuple[Ints, Ints]:
        """Put the rows in order of episode and step; return a key of the episode, and the step."""
        cells, step = self._frame["episode"], self.steps()
        numbered = cells.dtype == pl.Int64 and not cells.has_nulls()
        episode = cells.to_numpy() if numbered else self.labels("episode")[1][0]
        same, later = episode[1:] == episode[:-1], episode[1:] > episode[:-1]
        if (later | (same & (step[1:] >= step[:-1]))).all():
            return episode, step
        keys = pl.DataFrame({"episode": episode, "step": step})
        order = keys.select(pl.arg_sort_by("episode", "step", maintain_order=True)).to_series()
        for name in self._frame.columns:  # One at a time, so that the table is never held twice.
            self._frame = self._frame.with_columns(self._frame[name].rechunk().gather(order))
        return episode[order.to_numpy()], step[order.to_numpy()]

    def flags(self, column: str) -> Bools:
        """A column of true and false. A blank cell, or the whole column left out, is false."""
        if column not in self:
            return np.zeros(len(self), dtype=np.bool_)
        distinct, text = self._distinct(column)
        meaning = text.str.to_lowercase().fill_null("false").replace_strict(_FLAGS, default=2)
        flags = self._look_up(column, distinct, meaning.cast(pl.Int8), blank=0)
        self.refuse_cells(flags == 2, column, "write true or false, or 1 or 0")
        return flags.astype(np.bool_)

    def labels(self, *columns: str, missing: Collection[str] = ()) -> tuple[pl.Series, list[Ints]]:
        """The labels that the columns share, and each column as indices into them.

        Only columns after the first may have blank cells. There, a word for `missing` is blank
        too, unless the first column has it as a label.
        """
        distinct, texts = map(list, zip(*map(self._distinct, columns), strict=True))
        absent = [word for word in missing if word not in texts[0]]
        texts[1:] = [text.set(text.is_in(absent).fill_null(False), None) for text in texts[1:]]
        if not texts[0].str.ends_with(".0").any():
            # pandas writes a column of integers that has gaps as 1.0, 2.0, ...
            texts[1:] = [
                text.str.strip_suffix(".0") if text.str.contains(r"^-?\d+\.0$").all() else text
                for text in texts[1:]
            ]
        names = labels.in_order(pl.concat(texts))
        rank = pl.int_range(len(names), dtype=pl.Int32, eager=True)
        indices = [
            self._look_up(column, keys, text.replace_strict(names, rank, default=None), blank=BLANK)
            for column, keys, text in zip(columns, distinct, texts, strict=True)
        ]
        self.refuse_cells(indices[0] == BLANK, columns[0], "fill it in")
        return labels.natural(names), indices

    def warn_of_look_alikes(self, names: Iterable[object], kind: str) -> None:
        """Labels are kept as typed, but two that nearly agree may be a slip."""
        if pair := labels.look_alikes(names):
            warnings.warn(
                f"{self.name}: {str(pair[0])!r} and {str(pair[1])!r} count as two {kind}s; "
                "if they are one, spell them alike",
                stacklevel=3,
            )

    def holds_vectors(self, column: str) -> bool:
        """Whether each cell of the column is a list of numbers."""
        return isinstance(self._frame.schema[column], pl.List | pl.Array)

    def vectors(self, *columns: str) -> tuple[Floats, list[Ints]]:
        """As `labels`, for columns of vectors: the distinct ones are the rows of a matrix."""
        for name in columns:
            if not self.holds_vectors(name):
                self.refuse_cells(self._frame[name].is_not_null().to_numpy(), name, "give a vector")
        lists = [self._frame[name].cast(pl.List(pl.Float64), strict=False) for name in columns]
        width = lists[0].list.len().fill_null(0)[0] or 1
        for name, cells in zip(columns, lists, strict=True):
            finite = cells.list.eval(pl.element().is_finite().fill_null(False)).list.all()
            sound = (finite & (cells.list.len() == width)).fill_null(name != columns[0])
            wanted = "give every state as many finite numbers as the first"
            self.refuse_cells(~sound.to_numpy(), name, wanted)
        every = pl.concat(lists)
        matrix = np.ascontiguousarray(every.drop_nulls().list.to_array(width).to_numpy()) + 0.0
        # Rows sort far faster as strings of bytes than with np.unique's axis argument.
        distinct, inverse = np.unique(matrix.view(f"V{8 * width}").ravel(), return_inverse=True)
        index = np.full(len(every), BLANK, dtype=np.int32)
        index[every.is_not_null().to_numpy()] = inverse
        return distinct.view(np.float64).reshape(-1, width), np.split(index, len(columns))

    def _distinct(self, column: str) -> tuple[pl.Series, pl.Series]:
        """A column's distinct cells, and the text of each."""
        if self._frame.schema[column].is_nested():
            raise InputError(f"{self.name}: each {column} must be one label, not a list of values")
        distinct = self._frame[column].unique().drop_nulls()
        return distinct, labels.tidy(distinct)

    def _look_up(self, column: str, distinct: pl.Series, meaning: pl.Series, *, blank: int) -> Ints:
        """The meaning of every cell, from the meaning of each distinct one."""
        cells, keys = self._frame[column].to_physical(), distinct.to_physical().to_numpy()
        if keys.dtype.kind in "iu" and len(keys) and keys.min() >= 0 and keys.max() < _SMALL_KEYS:
            table = pl.zeros(int(keys.max()) + 1, meaning.dtype, eager=True)
            found = table.scatter(keys, meaning).gather(cells)
        else:
            found = cells.replace_strict(distinct.to_physical(), meaning, default=None)
        return found.cast(meaning.dtype).fill_null(blank).to_numpy()
