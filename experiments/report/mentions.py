"""The claims that a text names."""

import re
from collections.abc import Container, Iterator

_ID = re.compile(r"(\b[A-Za-z][A-Za-z0-9]*(?:-[A-Za-z0-9]+(?:\.\d+)*)+)")
"""An id with no hyphen is never taken for one, since it may be an ordinary word."""


def pieces(text: str, ids: Container[str]) -> Iterator[tuple[str, bool]]:
    """Cut a text around the ids in it, and say of each piece whether it is one."""
    plain = ""
    for piece in _ID.split(text):
        if piece in ids and _ID.fullmatch(piece):
            yield from ((plain, False), (piece, True))
            plain = ""
        else:
            plain += piece
    yield plain, False
