"""Opening a user's file: a regular one, within a limit on its size, and if text, in UTF-8."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from ocerl.base.errors import InputError, LimitError
from ocerl.files.atomic import StrPath, expanded


@contextmanager
def opened(path: StrPath, *, limit: int) -> Iterator[BinaryIO]:
    """Open a regular file of at most `limit` bytes."""
    path = expanded(path)
    try:
        size = Path(path).stat().st_size
        if not Path(path).is_file():
            raise InputError(f"cannot read {path}: it is not a regular file; give a file name")
        if size > limit:
            raise LimitError(
                f"{path} holds {size / 1e6:,.0f} MB, and the limit for this kind of file is "
                f"{limit / 1e6:,.0f} MB; use a part of it"
            )
        with open(path, "rb") as file:
            yield file
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: StrPath, *, limit: int) -> str:
    """The whole of a text file."""
    with opened(path, limit=limit) as file:
        return decode(file.read(), path)


def decode(content: bytes, name: StrPath, *, first_line: int = 1) -> str:
    """UTF-8 text, with or without a byte-order mark."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = first_line + content.count(b"\n", 0, error.start)
        raise InputError(
            f"{name}, line {line}: this is not UTF-8 text; save it as UTF-8 "
            "(a spreadsheet calls that 'CSV UTF-8'), uncompressed"
        ) from error
