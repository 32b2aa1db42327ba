"""The least number of episodes at which some conditions hold."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import sympy as sp
from mpmath import mp

from ocerl.bounds.calculator.numeric import DIGITS, Evaluator
from ocerl.bounds.calculator.setting import Setting
from ocerl.bounds.symbols import K
from ocerl.risk.arithmetic import multiprecision

EXACT_BITS = 140
"""Below 2 to this power, about 10⁴², the answer is exact; above, it is rounded up."""
_ROUNDED_BITS = 48
_LARGEST_EXPONENT = 2**64


def holds_at(setting: Setting, *conditions: sp.Basic) -> Callable[[Any], bool]:
    """A test of all the conditions at a given K. What does not vary with K is computed once."""
    if K in setting.values:
        setting = Setting(setting.risk, {**setting.values, K: K})
    fixed = {node: setting.number(node) for x in conditions for node in setting.known_parts(x)}

    def test(count: Any) -> bool:
        evaluator = Evaluator(setting.risk, {**setting.values, K: count}, multiprecision())
        evaluator.memory.update(fixed)
        with mp.workdps(DIGITS):
            return all(evaluator(each) for each in conditions if each is not sp.true)

    return test


def least(reached: Callable[[Any], bool]) -> tuple[Any, Any]:
    """The last count found to fall short and the first found to reach; (0, None) if none does."""
    if reached(1):
        return 0, 1
    top = 1
    while not reached(mp.ldexp(1, top)):
        top *= 4
        if top > _LARGEST_EXPONENT:
            return 0, None
    exponent = _bisect(lambda n: reached(mp.ldexp(1, n)), top // 4, top)
    bits = exponent if exponent <= EXACT_BITS else _ROUNDED_BITS
    shift = exponent - bits
    with mp.workdps(DIGITS):
        leading = _bisect(lambda n: reached(mp.ldexp(n, shift)), 2 ** (bits - 1), 2**bits)
    if exponent < 1024:
        return leading - 1 << shift, leading << shift
    return mp.ldexp(leading - 1, shift), mp.ldexp(leading, shift)


def _bisect(reached: Callable[[int], bool], short: int, enough: int) -> int:
    """The least integer that reaches. The standard library's bisection stops at 2⁶³."""
    while enough - short > 1:
        middle = (short + enough) // 2
        short, enough = (short, middle) if reached(middle) else (middle, enough)
    return enough
