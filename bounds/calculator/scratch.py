"""Arithmetic that writes into its large intermediate arrays, which halves the time of a grid.

An array counts as scratch if it is large and writeable. `protected` marks one that must survive.
"""

from __future__ import annotations

import operator
from functools import reduce
from itertools import groupby
from typing import Any

import numpy as np

_LARGE = 1 << 16
_OPERATORS = {
    np.add: operator.add,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.power: operator.pow,
}


def is_scratch(x: Any) -> bool:
    """Whether the next operation may overwrite x."""
    return isinstance(x, np.ndarray) and x.size >= _LARGE and x.flags.writeable


def protected(x: Any) -> Any:
    """x, or a view of it that cannot be overwritten."""
    return np.broadcast_to(x, x.shape) if is_scratch(x) else x


def apply(function: Any, *operands: Any) -> Any:
    """Call a numpy function, or its counterpart in another arithmetic."""
    for x in filter(is_scratch, operands):
        if x.shape == np.broadcast(*operands).shape:
            if function is np.power and np.ndim(operands[1]) == 0 and operands[1] == 0.5:
                return np.sqrt(x, out=x)
            return function(*operands, out=x)
    return _OPERATORS.get(function, function)(*operands)


def combine(function: Any, operands: Any) -> Any:
    """Fold the operands of each shape, then the results from the smallest on."""

    def rank(x: Any) -> tuple[int, tuple[int, ...]]:
        return getattr(x, "size", 1), getattr(x, "shape", ())

    def fold(items: Any) -> Any:
        return reduce(lambda x, y: apply(function, x, y), items)

    return fold([fold(group) for _, group in groupby(sorted(operands, key=rank), rank)])
