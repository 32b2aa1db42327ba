"""Writing a file so that a reader, or a crash, never finds half of it."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ocerl.base.errors import InputError

StrPath = str | os.PathLike[str]


def expanded(path: StrPath) -> str:
    """The name of a file, with the home folder in place of a leading ~."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a {type(path).__name__} is not the name of a file; give a path")
    return os.path.expanduser(path)


def writable(path: StrPath) -> Path:
    """The file that `path` names, if it may be written. Ask before any long work."""
    target = Path(os.path.realpath(expanded(path)))
    if not os.path.isdir(target.parent):
        raise InputError(f"cannot write {path}: there is no folder {target.parent}; make it first")
    if os.path.exists(target) and not os.path.isfile(target):
        raise InputError(f"cannot write {path}: it is not a regular file; give a file name")
    # Renaming needs leave of the folder alone, and so would replace a protected file.
    for part, kind in ((target.parent, "its folder"), (target, "it")):
        if os.path.exists(part) and not os.access(part, os.W_OK):
            raise InputError(f"cannot write {path}: {kind} is read-only; give another name")
    return target


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` if the block ends without error."""
    target = writable(path)
    scratch = target.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        scratch.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, scratch)
            yield scratch
            with scratch.open("r+b") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error


def write_atomically(path: StrPath, content: str | bytes) -> None:
    """Write text, as UTF-8, or bytes to `path`: all of it, or nothing."""
    with replacing(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)
