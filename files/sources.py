"""Opening whatever holds a table: a file, a folder, standard input, a data frame or a dict."""

import csv
import gzip
import io
import sys
import zlib
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import IO, Any

import polars as pl

from ocerl.base.errors import InputError, LimitError
from ocerl.files import frames, sheets
from ocerl.files.atomic import StrPath, expanded
from ocerl.files.cells import Cells, unreadable
from ocerl.files.header import ColumnNames, Header, Layout
from ocerl.files.opening import decode, opened

MAX_TABLE_BYTES = 2 * 10**9
MAX_WORKBOOK_BYTES = 100 * 10**6
STANDARD_INPUT = "-"


def open_cells(source: Any, layout: Layout, columns: ColumnNames, encoding: str | None) -> Cells:
    """The raw cells of a source. `columns` maps our names to its own."""
    header = Header(layout, columns)
    if isinstance(source, Cells):
        return source
    name = expanded(source) if isinstance(source, str | PathLike) else "the data frame"
    try:
        if isinstance(source, str | PathLike):
            return _file_cells(name, header, encoding)
        if isinstance(source, Mapping):
            return frames.dict_cells(source, "the dict", header)
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return frames.polars_cells(source.lazy(), name, header)
        if hasattr(source, "iloc") and hasattr(source, "columns"):
            return frames.pandas_cells(source, name, header)
    except (pl.exceptions.PolarsError, csv.Error) as error:
        raise unreadable(name, error) from error
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}") from error
    raise InputError(
        f"cannot read a {layout.kind} from a {type(source).__name__}; give the path of a CSV, "
        "Parquet or .xlsx file, a polars or pandas data frame, or a dict of columns"
    )


def is_parquet(path: StrPath) -> bool:
    """Whether the name of the file says Parquet."""
    return Path(expanded(path)).suffix.lower() in (".parquet", ".pq")


def _file_cells(name: str, header: Header, encoding: str | None) -> Cells:
    """The end of the name says what a file is. Without a known one, it is delimited text."""
    path = Path(name).absolute()
    if name == STANDARD_INPUT:
        return _stream_cells(sys.stdin.buffer, "standard input", header, encoding)
    if path.is_fifo():
        with path.open("rb") as pipe:
            return _stream_cells(pipe, name, header, encoding)
    if path.is_dir():
        if not any(map(is_parquet, path.rglob("*"))):
            raise InputError(
                f"{name} is a folder, but has no Parquet parts and is no Minari dataset; give "
                "a file, or a folder of either kind"
            )
        parts = pl.scan_parquet(path, glob=False, hidden_file_prefix=[".", "_"])
        return frames.polars_cells(parts, name, header)
    suffix = path.suffix.lower()
    with opened(name, limit=MAX_WORKBOOK_BYTES if suffix == ".xlsx" else MAX_TABLE_BYTES) as file:
        if is_parquet(path):
            return frames.polars_cells(pl.scan_parquet(path, glob=False), name, header)
        if suffix == ".xlsx":
            return sheets.workbook_cells(file.read(), name, header)
        if suffix == ".gz":
            return _stream_cells(gzip.GzipFile(fileobj=file), name, header, encoding)
        if encoding:
            return _stream_cells(file, name, header, encoding)
        return sheets.text_cells(str(path), file.read(sheets.HEADER_WITHIN_BYTES), name, header)


def _stream_cells(
    stream: IO[bytes] | io.BufferedIOBase, name: str, header: Header, encoding: str | None
) -> Cells:
    """Delimited text that can be read only once, or that polars cannot decode."""
    try:
        content = stream.read(MAX_TABLE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise unreadable(name, error) from error
    if len(content) > MAX_TABLE_BYTES:
        raise LimitError(f"{name} holds more than {MAX_TABLE_BYTES / 1e6:,.0f} MB; use a part")
    if encoding:
        content = decode(content, name, encoding=encoding).encode()
    return sheets.text_cells(content, content[: sheets.HEADER_WITHIN_BYTES], name, header)
