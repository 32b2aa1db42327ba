"""The OCE in rational and in interval arithmetic, for certificates.

A float among the inputs stands for the decimal that it spells, so 0.1 is 1/10.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import Any

from ocerl.base.errors import InputError
from ocerl.risk.arithmetic import RATIONALS, intervals
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk

Interval = Any
"""An `mpmath.iv.mpf`."""


def rational(x: Any) -> Fraction:
    """The fraction that a number spells."""
    try:
        return Fraction(x if isinstance(x, int | Fraction) else str(x))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{x!r} is not a rational number; give a finite one") from None


def interval(x: Any) -> Interval:
    """An interval that contains x."""
    return intervals().number(x if hasattr(x, "_mpi_") or hasattr(x, "_mpf_") else rational(x))


def endpoints(x: Any) -> tuple[Fraction, Fraction]:
    """The ends of an interval as fractions; a rational number is both of its own."""
    from mpmath.libmp import finf, fnan, fninf, to_rational

    if not hasattr(x, "_mpi_"):
        return rational(x), rational(x)
    if {finf, fninf, fnan} & set(x._mpi_):
        raise InputError(f"the interval {x} is not finite; give one with finite ends")
    low, high = (Fraction(*map(int, to_rational(end))) for end in x._mpi_)
    return low, high


def certainly_less(x: Any, y: Any) -> bool:
    """Whether every point of x is below every point of y; each is rational or an interval."""
    return endpoints(x)[1] < endpoints(y)[0]


def exact_oce(risk: Risk | str, values: Sequence[Any], probabilities: Sequence[Any]) -> Fraction:
    """Compute the OCE of one law as a fraction, with no rounding.

    Args:
        risk: The mean, CVaR or mean-variance, or its spelling.
        values: The values, as integers, fractions, floats or text like "1/3". A float stands for
            the decimal that it spells, so 0.1 is 1/10.
        probabilities: The chance of each value, likewise. They must sum to exactly 1.

    Returns:
        The OCE.

    Raises:
        InputError: The risk has no rational value, or the probabilities are not a law.

    Examples:
        >>> import ocerl
        >>> ocerl.exact_oce("cvar:0.3", range(1, 8), ["1/7"] * 7)
        Fraction(11, 7)
    """
    risk = parse_risk(risk)
    law = sorted((rational(x), p) for x, p in _support(values, probabilities))
    masses = list(accumulate(p for _, p in law))
    if isinstance(risk, Mean):
        b = Fraction(0)
    elif isinstance(risk, CVaR):
        b = next(x for (x, _), mass in zip(law, masses, strict=True) if mass >= risk.alpha)
    elif isinstance(risk, MeanVariance):
        moments = accumulate(x * p for x, p in law)
        b = min(((1 - m) / (2 * risk.c) + s) / m for m, s in zip(masses, moments, strict=True))
    else:
        raise InputError(f"{risk} has no rational closed form; use oce_enclosure")
    return Fraction(b + sum(p * risk.u(x - b, RATIONALS) for x, p in law))


def oce_enclosure(
    risk: Risk | str, values: Sequence[Any], probabilities: Sequence[Any]
) -> Interval:
    """Compute a narrow interval that is certain to contain the OCE of one law.

    Args:
        risk: Any risk measure, or its spelling. Your own utility must be given as text.
        values: The values, as in `exact_oce`, or as mpmath intervals.
        probabilities: The chance of each value. They must sum to exactly 1.

    Returns:
        An `mpmath.iv.mpf` with the ends `.a` and `.b`. It contains the OCE of every choice of
        values from their intervals.

    Raises:
        InputError: The utility is a Python function, or the probabilities are not a law.

    Examples:
        >>> import ocerl
        >>> enclosure = ocerl.oce_enclosure("entropic:-1", [0, 1], [0.5, 0.5])
        >>> 0.37988 < enclosure.a <= enclosure.b < 0.37989
        True
    """
    risk, ops = parse_risk(risk), intervals()
    law = _support(values, probabilities)
    if isinstance(risk, Entropic):
        beta = interval(risk.beta)
        return ops.log(sum(interval(p) * ops.exp(beta * interval(x)) for x, p in law)) / beta
    # Every OCE is monotone, so the lower and the upper ends bound it.
    solve = exact_oce if isinstance(risk, Mean | CVaR | MeanVariance) else _by_concavity
    weights = [p for _, p in law]
    lows, highs = zip(*(endpoints(x) for x, _ in law), strict=True)
    low = interval(solve(risk, lows, weights))
    high = low if lows == highs else interval(solve(risk, highs, weights))
    return low.ctx.mpf([low.a, high.b])


def _support(values: Sequence[Any], probabilities: Sequence[Any]) -> list[tuple[Any, Fraction]]:
    weights = [rational(p) for p in probabilities]
    if len(values) != len(weights) or sum(weights) != 1 or min(weights) < 0:
        raise InputError(
            "exact arithmetic needs one probability for each value, none negative, that sum to "
            f"exactly 1; these {len(weights)} sum to {sum(weights)}"
        )
    return [(x, p) for x, p in zip(values, weights, strict=True) if p]


def _by_concavity(risk: Risk, values: Sequence[Fraction], weights: Sequence[Fraction]) -> Interval:
    """Bisect for the summit b, then bound the objective by its tangents on either side of b."""
    from mpmath.libmp import ComplexResult

    ops = intervals()
    law = [(interval(x), interval(p)) for x, p in zip(values, weights, strict=True)]

    def slope(b: Fraction) -> Interval:
        at = interval(b)
        try:
            return 1 - sum(p * risk.slope(x - at, ops) for x, p in law)
        except ComplexResult:  # Outside the utility's domain, the objective is −∞.
            return interval(-1)

    low, high = min(values), max(values)
    for _ in range(100):
        middle = (low + high) / 2
        low, high = (middle, high) if slope(middle).a >= 0 else (low, middle)
    # The objective does not fall before `low`, and its slope is at most 1 up to `high`.
    at = interval(low)
    height = at + sum(p * risk.u(x - at, ops) for x, p in law)
    later = ops.maximum(slope(high), 0) * interval(max(values) - high)
    return height.ctx.mpf([height.a, (height + interval(high - low) + later).b])
