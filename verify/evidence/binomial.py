"""Binomial limits and tails, and the judgement that a bound held in enough informative trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import comb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import Interval, interval, rational
from ocerl.verify.claim import Finding

LEAST_TRIALS = 100
"""Fewer non-vacuous trials than this are no evidence for a bound."""

FLOAT_TOLERANCE = 1e-9
"""A float must exceed its bound by more than this to break it."""


def binomial_limits(hits: int, trials: int, *, confidence: float = 0.95) -> tuple[float, float]:
    """The two-sided exact (Clopper–Pearson) interval for a rate."""
    from scipy.special import betaincinv

    tail = (1 - confidence) / 2
    low = betaincinv(hits, trials - hits + 1, tail) if hits else 0
    high = 1 - betaincinv(trials - hits, hits + 1, tail) if hits < trials else 1
    return float(low), float(high)


def binomial_law(trials: int, p: Any) -> list[Fraction]:
    """P(X = k) for k = 0..trials, exactly, where X ~ Binomial(trials, p)."""
    p = rational(p)
    return [comb(trials, k) * p**k * (1 - p) ** (trials - k) for k in range(trials + 1)]


def binomial_mass(hits: int, trials: int, p: Any) -> Interval:
    """An interval that contains P(X = hits); quick for few hits in any number of trials."""
    return comb(trials, hits) * interval(p) ** hits * (1 - interval(p)) ** (trials - hits)


def chernoff_tail(trials: int, p: Any, *, beyond: Any) -> Interval:
    """exp(−trials · KL(q, p)) at the rate q = `beyond`, which lies strictly between 0 and 1.

    It is at least P(X/trials ≤ q) where q ≤ p, and at least P(X/trials ≥ q) where q ≥ p.
    """
    ops, p, q = intervals(), interval(p), interval(beyond)
    return ops.exp(-trials * (q * ops.log(q / p) + (1 - q) * ops.log((1 - q) / (1 - p))))


@dataclass(frozen=True)
class Tally:
    """How an inequality fared in the trials in which it could have failed. Tallies add."""

    trials: int = 0
    failures: int = 0
    closest: float = 0.0
    """The largest ratio of a value to its bound, among positive bounds."""

    def __add__(self, other: "Tally") -> "Tally":
        closest = max(self.closest, other.closest)
        return Tally(self.trials + other.trials, self.failures + other.failures, closest)

    def supports(self, delta: float) -> bool:
        """Whether there were enough trials, and the failure rate's upper limit is at most δ."""
        enough = self.trials >= LEAST_TRIALS
        return enough and binomial_limits(self.failures, self.trials)[1] <= delta

    def rejects(self, delta: float) -> bool:
        """Whether the failure rate's lower limit is above δ."""
        return binomial_limits(self.failures, self.trials)[0] > delta

    def __str__(self) -> str:
        low, high = binomial_limits(self.failures, self.trials)
        ratio = f"; largest ratio {self.closest:.3g}" if self.closest else ""
        return f"failed in {self.failures} of {self.trials} (rate {low:.3g} to {high:.3g}){ratio}"


def tally(values: ArrayLike, bound: ArrayLike, *, worst: ArrayLike = np.inf) -> Tally:
    """Count the trials with value > bound, among those whose bound is not vacuous.

    A bound is vacuous unless it is below `worst`, a value that a bad learner could really reach
    on that instance. A value that is NaN fails. The three arguments broadcast.
    """
    values, bound, worst = np.broadcast_arrays(values, bound, worst)
    values, bound = values[bound < worst], bound[bound < worst]
    visible = (bound > 0) & (values > FLOAT_TOLERANCE)
    ratios = values[visible] / bound[visible]
    failures = np.count_nonzero(~(values <= bound + FLOAT_TOLERANCE))
    return Tally(values.size, int(failures), float(ratios.max(initial=0)))


def judge(summary: str, tallies: Mapping[str, Tally], *, delta: float) -> Finding:
    """Find for a claim "with probability 1 − δ" only if every named tally supports it."""
    ok = bool(tallies) and all(each.supports(delta) for each in tallies.values())
    needed = (
        f"Each line needs {LEAST_TRIALS} non-vacuous trials, and a 95% interval for its failure "
        f"rate that ends below {delta:g}."
    )
    values = {name: str(each) for name, each in tallies.items()}
    rejected = any(each.rejects(delta) for each in tallies.values())
    return Finding(ok, f"{summary} {needed}", values, inconclusive=not (ok or rejected))


def agrees(hits: int, trials: int, *, at_least: Any, at_most: Any = 1) -> bool:
    """Whether a sampled rate fits a certified range; a true range is rejected once in 10⁹ runs."""
    low, high = binomial_limits(hits, trials, confidence=1 - 1e-9)
    return bool(high >= at_least and low <= at_most)
