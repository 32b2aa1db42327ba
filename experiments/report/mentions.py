"""The claims that a text names."""

import re
from collections.abc import Container, Iterator

_ID = re.compile(r"(\b[a-z]+(?:-[A-Za-z0-9]+(?:\.\d+)?)+)")


def pieces(text: str, ids: Container[str]) -> Iterator[tuple[str, bool]]:
    """Cut a text around the ids in it, and say of each piece whether it is one."""
    plain = ""
    for piece in _ID.split(text):
        if piece in ids:
            yield from ((plain, False), (piece, True))
        plain = "" if piece in ids else plain + piece
    yield plain, False
