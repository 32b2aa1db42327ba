"""Turning raw cells into numbers and categories, in one streaming pass where they are clean."""

import re

import polars as pl

from ocerl.base.errors import InputError
from ocerl.files.opening import decode
from ocerl.files.sources import SURPLUS, Cells, unreadable

POSITION = "position"
"""The column that holds each row's place in its source, empty rows included."""
_NUMBERS = ("step", "probability", "reward")
_MOSTLY_INTEGERS = {"episode": pl.Int64, "step": pl.Int32}
_SAMPLE_ROWS = 100


def parse(cells: Cells) -> pl.DataFrame:
    """The rows that are not empty. A number that cannot be read is null."""
    try:
        schema = cells.frame.collect_schema()
        raw = cells.frame.select(_simplified(name, dtype) for name, dtype in schema.items())
        types = _plain_types(raw)
        frame = _typed(_filled(raw, spaces_count=True), types)
        if not any(frame[name].has_nulls() for name in types):
            return frame
        numbers = [name for name in _NUMBERS if name in types]
        frame = _typed(_filled(raw, spaces_count=False), dict.fromkeys(numbers, pl.String))
        return frame.with_columns(_typed_numbers(frame.select(numbers), cells.separator))
    except pl.exceptions.PolarsError as error:
        if cells.separator:
            _refuse_broken_line(cells.name, cells.separator)
        raise unreadable(cells.name, error) from error


def _simplified(name: str, dtype: pl.DataType) -> pl.Expr:
    """A frame's column as numbers, flags, vectors or text. Integer lists are spelt as tuples."""
    column = pl.col(name)
    if isinstance(dtype, pl.List | pl.Array):
        if dtype.inner.is_float():
            return column
        return pl.format("({})", column.cast(pl.List(pl.String)).list.join(", ")).alias(name)
    plain = dtype.is_numeric() or dtype in (pl.Boolean, pl.Null, pl.Struct)
    return column if plain else column.cast(pl.String)


def _plain_types(cells: pl.LazyFrame) -> dict[str, type[pl.DataType]]:
    """Floats for numbers, and integers, which are faster, where the first rows have them."""
    sample = cells.head(_SAMPLE_ROWS).collect()
    types: dict[str, type[pl.DataType]] = {name: pl.Float64 for name in _NUMBERS if name in sample}
    for name, integer in _MOSTLY_INTEGERS.items():
        first = sample.get_column(name, default=pl.Series()).drop_nulls()
        exact = first.dtype == pl.String or first.dtype.is_integer()
        if exact and not first.cast(integer, strict=False).has_nulls():
            types[name] = integer
    return types


def _filled(cells: pl.LazyFrame, *, spaces_count: bool) -> pl.LazyFrame:
    """Number the rows, and drop the empty ones."""
    filled = {
        name: pl.col(name).is_not_null()
        if dtype != pl.String or (spaces_count and name != SURPLUS)
        else pl.col(name).str.contains(r"\S").fill_null(False)
        for name, dtype in cells.collect_schema().items()
    }
    rows = cells.with_row_index(POSITION).filter(pl.any_horizontal(filled.values()))
    return rows.with_columns(filled[SURPLUS]) if SURPLUS in filled else rows


def _typed(rows: pl.LazyFrame, types: dict[str, type[pl.DataType]]) -> pl.DataFrame:
    """Cast the named columns; any other text becomes categories."""
    casts = [pl.col(name).cast(dtype, strict=False) for name, dtype in types.items()]
    categories = pl.col(pl.String).exclude(list(types)).cast(pl.Categorical)
    return rows.with_columns(*casts, categories).collect(engine="streaming")


def _typed_numbers(typed: pl.DataFrame, separator: str | None) -> pl.DataFrame:
    """Numbers as people type them: spaced, with '−', as 1/3, or with a sure decimal comma.

    It is sure if it does not separate the cells, no number has a point, and some number cannot
    be read with thousands separators. Alone, 1,250 could be either number, and stays unread.
    """
    text = pl.all().str.strip_chars().str.replace("−", "-", literal=True)

    def anywhere(test: pl.Expr) -> bool:
        return any(typed.select(test.any()).row(0))

    if separator not in (None, ",") and not anywhere(text.str.contains(".", literal=True)):
        could_be_thousands = text.str.contains(r"^[-+]?[1-9]\d{0,2}(,\d{3})+$")
        if anywhere(text.str.contains(",") & ~could_be_thousands):
            text = text.str.replace(",", ".")
    parts = text.str.splitn("/", 2)
    above, below = parts.struct[0], parts.struct[1].fill_null("1")
    number = above.cast(pl.Float64, strict=False) / below.cast(pl.Float64, strict=False)
    return typed.lazy().select(number.name.keep()).collect(engine="streaming")


def _refuse_broken_line(path: str, separator: str) -> None:
    """Name the first line that is not UTF-8, or has a quotation mark inside a cell."""
    cell = f'(?:"(?:[^"]|"")*+"|[^"{separator}]*+)'
    sound = re.compile(f"{cell}(?:[{separator}]{cell})*+")
    with open(path, "rb") as file:
        for number, content in enumerate(file, 1):
            if content.isascii() and b'"' not in content:
                continue
            if not sound.fullmatch(decode(content, path, first_line=number).strip("\r\n")):
                raise InputError(
                    f"{path}, line {number}: a quotation mark is out of place; enclose the whole "
                    "cell in quotation marks, and double any inside it"
                )
