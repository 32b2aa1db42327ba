"""Measuring how far a theorem's bonus and bound can shrink before its evidence fails."""

from bisect import bisect_left

from ocerl.verify.claim import Effort, Evidence, Power
from ocerl.verify.result import attempt

FACTORS = tuple(float(f"{digit}e-{exponent}") for exponent in range(1, 7) for digit in (5, 2, 1))
"""The factors that are tried: 0.5, 0.2, 0.1, 0.05 and so on, down to one in a million."""
SEEDS = 3
"""A factor counts as rejected only if it is from this many seeds, so that it is no accident."""


def measure(evidence: Evidence) -> Power:
    """Measure each factor that the evidence records. It takes what shrinks further to fail too."""

    def largest(name: str) -> float:
        def rejected(factor: float) -> bool:
            efforts = map(Effort, range(SEEDS))
            return all(attempt(evidence, each, **{name: factor}).rejects for each in efforts)

        return (*FACTORS, 0)[bisect_left(FACTORS, True, key=rejected)]

    return Power(**{name: largest(name) for name in evidence.power.factors})
