"""The cells of delimited text and of workbooks, where a title may stand above the header."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from ocerl.base.errors import InputError
from ocerl.files.cells import NUMBERS, SURPLUS, Cells, titled, unreadable
from ocerl.files.header import Header
from ocerl.files.opening import decode

HEADER_WITHIN_LINES = 100
HEADER_WITHIN_BYTES = 100_000
SEPARATORS = ",;\t|"


def text_cells(text: bytes | str, top: bytes, name: str, header: Header) -> Cells:
    """The cells of UTF-8 text, or of the file at the path `text`. `top` is how it begins."""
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
    rows = [(number, cells) for number, _, cells in candidates]
    number, separator, names = candidates[_find_header(rows, name, header)]
    positions = header.positions(names, name)
    named = 1 + max(position for position, cell in enumerate(names) if cell.strip())
    named = max(named, 1 + max(positions.values()))
    frame = pl.scan_csv(
        text,
        glob=False,
        separator=separator,
        eol_char=line_end.decode(),
        has_header=False,
        skip_lines=number + 1,
        schema={str(position): pl.String for position in range(named + 1)},
        missing_columns="insert",
        extra_columns="ignore",
        truncate_ragged_lines=True,
    ).select(pl.nth(i).alias(ours) for ours, i in {**positions, SURPLUS: named}.items())
    titles = titled(names, positions)
    cells = Cells(frame, name, lambda row: f"row {row + number + 2}", titles, text, separator)
    if separator == "," and line_end == b"\n":
        numbers = {ours: i for ours, i in positions.items() if ours in NUMBERS and ours != "step"}
        _refuse_split_numbers(cells, numbers, header_line=number, width=len(names))
    return cells


def workbook_cells(content: bytes, name: str, header: Header) -> Cells:
    """The cells of the one sheet of an .xlsx workbook that has the columns."""
    from fastexcel import FastExcelError

    def read(**options: object) -> object:
        whole = {"drop_empty_rows": False, "drop_empty_cols": False, "raise_if_empty": False}
        try:
            return pl.read_excel(content, **whole, **options)  # type: ignore[call-overload]
        except FastExcelError as error:
            raise unreadable(name, error) from error

    top = {"skip_rows": 0, "n_rows": HEADER_WITHIN_LINES}
    tops = read(sheet_id=0, has_header=False, infer_schema_length=0, read_options=top)
    assert isinstance(tops, dict)
    sheets = {sheet: top.fill_null("").rows() for sheet, top in tops.items() if top.width}
    if not sheets:
        raise InputError(f"{name} is empty")
    fitting = [sheet for sheet, rows in sheets.items() if any(map(header.fits, rows))]
    if len(fitting) > 1:
        raise InputError(
            f"{name}: the sheets {fitting[0]!r} and {fitting[1]!r} both hold a "
            f"{header.layout.kind}; join them, or save the one that you mean"
        )
    sheet = max(fitting or sheets, key=lambda sheet: max(map(header.matches, sheets[sheet])))
    number = _find_header(list(enumerate(sheets[sheet])), name, header)
    names = sheets[sheet][number]
    positions = header.positions(names, name)
    # Read again by type, since a number that is read as text keeps only nine decimals.
    frame = read(sheet_name=sheet, infer_schema_length=None, read_options={"header_row": number})
    assert isinstance(frame, pl.DataFrame)
    chosen = frame.lazy().select(pl.nth(i).alias(ours) for ours, i in positions.items())
    return Cells(chosen, name, lambda row: f"row {row + number + 2}", titled(names, positions))


def refuse_broken_line(cells: Cells) -> None:
    """Name the first line of delimited text that is not UTF-8, or has a stray quotation mark."""
    if cells.text is None:
        return
    cell = f'(?:"(?:[^"]|"")*+"|[^"{cells.separator}]*+)'
    sound = re.compile(f"{cell}(?:[{cells.separator}]{cell})*+")
    text = cells.text
    with io.BytesIO(text) if isinstance(text, bytes) else Path(text).open("rb") as file:
        for number, line in enumerate(file, 1):
            if line.isascii() and b'"' not in line:
                continue
            if not sound.fullmatch(decode(line, cells.name, first_line=number).strip("\r\n")):
                raise InputError(
                    f"{cells.name}, line {number}: a quotation mark is out of place; enclose the "
                    "whole cell in quotation marks, and double any inside it"
                )


def _find_header(rows: Sequence[tuple[int, Sequence[str]]], name: str, header: Header) -> int:
    """Which of the numbered rows is the header: the first that has every column that is needed.

    Failing that, it is the one with the most. What stands above it must not look like data.
    """
    fitting = (i for i, (_, cells) in enumerate(rows) if header.fits(cells))
    if (found := next(fitting, None)) is None:
        return max(range(len(rows)), key=lambda i: header.matches(rows[i][1]))
    header_number, names = rows[found]
    for number, cells in rows[:found]:
        filled = [cell.strip() for cell in cells if cell.strip()]
        numeric = any(re.fullmatch(r"[-+]?[\d.,]+", cell) for cell in filled)
        if number < header_number and numeric and len(filled) >= max(header.matches(names) - 1, 3):
            raise InputError(
                f"{name}, row {number + 1}: this looks like data, but stands above the header in "
                f"row {header_number + 1}; put one header first, with the same columns for all rows"
            )
    return found


def _refuse_split_numbers(
    cells: Cells, numbers: Mapping[str, int], *, header_line: int, width: int
) -> None:
    """Refuse an unquoted 1,250 or 0,5 that has pushed only a blank cell past the header's end.

    If every row ends in a spare comma, only a group of three digits is suspect.
    """
    if not numbers or max(numbers.values()) == width - 1 or cells.text is None:
        return
    cell, line = '(?:"(?:[^"]|"")*"|[^",]*),', pl.col("line")
    lines = pl.scan_lines(cells.text, name="line", glob=False)
    body = lines.with_row_index("number", offset=1).slice(header_line + 1)
    try:
        if not lines.select(line.str.ends_with(",").any()).collect(engine="streaming").item():
            return
        too_long = line.str.contains(f"^(?:{cell}){{{width}}}")
        long = body.filter(line.str.ends_with(",")).filter(too_long).collect(engine="streaming")
        rows = body.select(line.str.contains(r"[^,\s]").sum()).collect(engine="streaming").item()
    except pl.exceptions.PolarsError:
        return  # Reading the cells meets the same fault, and names its line.
    digits = r"\d+" if long.height < rows else r"\d{3}"
    for ours, position in numbers.items():
        pattern = rf"^(?:{cell}){{{position}}}\s*([-+−]?\d+,{digits}(?:\.\d+)?),"
        for number, typed in long.with_columns(line.str.extract(pattern)).drop_nulls()[:1].rows():
            raise InputError(
                f"{cells.name}, line {number}: it has more cells than the header has names, so "
                f"{ours} may be {typed}; write numbers like 1234.5, with no comma"
            )


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True))
