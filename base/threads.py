"""Independent steps of a large log, on several cores. numpy releases the interpreter's lock."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_THREADS = 1_000_000
_MOST_THREADS = 4
"""Each thread holds a step's temporaries, so more would cost memory."""


def each(function: Callable[[Item], Result], items: Iterable[Item], *, rows: int) -> list[Result]:
    """Apply the function to each item, in threads if they hold enough `rows` in all."""
    if rows < _WORTH_THREADS:
        return [function(item) for item in items]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as pool:
        return list(pool.map(function, items))
