"""Arrays of floats whose exponents cannot overflow, for sums over long horizons.

A product of 10,000 slopes leaves the range of floats, and mpmath is too slow for that many terms.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from mpmath import mp

from ocerl.base.arrays import Floats
from ocerl.risk.arithmetic import Arithmetic

_ZERO_EXPONENT = -1e305
_BLOCK = 1000
"""This many mantissas multiply without underflow."""


def _shifted(mantissa: Floats, exponent: Floats) -> Floats:
    return np.ldexp(mantissa, np.clip(exponent, -2000, 2000).astype(np.int32))


class Wide:
    """mantissa·2^exponent, elementwise. It rounds as floats do."""

    def __init__(self, mantissa: Any, exponent: Any = 0.0) -> None:
        self.mantissa, carry = np.frexp(mantissa)
        self.exponent = np.where(self.mantissa == 0, _ZERO_EXPONENT, exponent + carry)

    @staticmethod
    def of(value: Any) -> Wide:
        """Convert an array of floats or any kind of number."""
        if isinstance(value, Wide):
            return value
        if isinstance(value, np.ndarray | np.number):
            return Wide(value.astype(float))
        mantissa, exponent = mp.frexp(mp.convert(value))
        return Wide(float(mantissa), float(exponent))

    def floats(self) -> Floats:
        """The nearest floats, infinite where too large."""
        return _shifted(self.mantissa, self.exponent)

    def __add__(self, other: Any) -> Wide:
        other = Wide.of(other)
        top = np.maximum(self.exponent, other.exponent)
        first, second = (_shifted(each.mantissa, each.exponent - top) for each in (self, other))
        return Wide(first + second, top)

    def __mul__(self, other: Any) -> Wide:
        other = Wide.of(other)
        return Wide(self.mantissa * other.mantissa, self.exponent + other.exponent)

    def __truediv__(self, other: Any) -> Wide:
        other = Wide.of(other)
        return Wide(self.mantissa / other.mantissa, self.exponent - other.exponent)

    def __pow__(self, power: Any) -> Wide:
        power = Wide.of(power).floats()
        if np.abs(power).max() > _BLOCK:
            large: Wide = (self.log() * power).exp()
            return large
        whole, fraction = np.divmod(np.where(self.mantissa == 0, 0, self.exponent) * power, 1)
        return Wide(self.mantissa**power * np.exp2(fraction), whole)

    def __neg__(self) -> Wide:
        return Wide(-self.mantissa, self.exponent)

    def __sub__(self, other: Any) -> Wide:
        return self + -Wide.of(other)

    def __rsub__(self, other: Any) -> Wide:
        return self.__neg__().__add__(other)

    def __rtruediv__(self, other: Any) -> Wide:
        return Wide.of(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def exp(self) -> Wide:
        """e to this power."""
        whole, rest = np.divmod(self.floats(), math.log(2))
        return Wide(np.exp(rest), whole)

    def expm1(self) -> Wide:
        """exp less 1, accurate near 0."""
        return (self - 700).if_positive(self.exp(), np.expm1(self.floats()))

    def log(self) -> Wide:
        """The natural logarithm."""
        return Wide(np.log(2 * self.mantissa) + (self.exponent - 1) * math.log(2))

    def if_positive(self, then: Any, otherwise: Any) -> Wide:
        """`then` where this is positive, and `otherwise` elsewhere."""
        then, otherwise, positive = Wide.of(then), Wide.of(otherwise), self.mantissa > 0
        return Wide(
            np.where(positive, then.mantissa, otherwise.mantissa),
            np.where(positive, then.exponent, otherwise.exponent),
        )

    def earlier_products(self) -> Wide:
        """For each entry, the product of those before it."""
        mantissa = np.concatenate([[1], self.mantissa[:-1]])
        exponent = np.concatenate([[0], self.exponent[:-1]])
        for start in range(0, len(mantissa), _BLOCK):
            np.cumprod(mantissa[start : start + _BLOCK], out=mantissa[start : start + _BLOCK])
            if (end := start + _BLOCK) < len(mantissa):
                mantissa[end], carry = math.frexp(mantissa[end] * mantissa[end - 1])
                exponent[end] += carry
        return Wide(mantissa, np.cumsum(exponent))

    def sum(self) -> Any:
        """The sum of the entries, as an mpmath number."""
        top = self.exponent.max()
        if not top < -_ZERO_EXPONENT:
            return mp.inf
        return mp.ldexp(float(_shifted(self.mantissa, self.exponent - top).sum()), int(top))


WIDE = Arithmetic(
    number=Wide.of,
    exp=lambda x: Wide.of(x).exp(),
    expm1=lambda x: Wide.of(x).expm1(),
    log=lambda x: Wide.of(x).log(),
    minimum=lambda x, y: (Wide.of(x) - y).if_positive(y, x),
    maximum=lambda x, y: (Wide.of(x) - y).if_positive(x, y),
    if_positive=lambda t, then, otherwise: Wide.of(t).if_positive(then, otherwise),
)
