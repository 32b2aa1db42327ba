"""The best first budget, where it may lie between the points of the rewards' lattice.

f(b) = b + max_π E u(return − b) is a maximum of concave functions, and so may have several peaks.
Shifting the whole grid by an offset gives f exactly at the shifted points. Both searches here are
branch and bound: they split the stretch whose ceiling is highest, until none is above the best.
"""

import heapq
import math
from dataclasses import replace

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.solve.budget_induction import BudgetInduction, Solution
from ocerl.risk.utilities import MeanVariance

_CURVATURE_ROUNDS = 40
"""A search by curvature that takes longer than this is slower than one by tangents."""


def best_first_budget(lattice: BudgetInduction) -> Solution:
    """The solution at the best of all real first budgets."""
    risk = lattice.problem.objective.risk
    found = _by_curvature(lattice, float(risk.c)) if isinstance(risk, MeanVariance) else None
    return found or _by_tangents(lattice)


def _tolerance(lattice: BudgetInduction, best: float) -> float:
    """How much higher than the best a ceiling must be to count."""
    return max(1e-11 * min(lattice.unit * (lattice.high - lattice.low + 1), 50), 1e-14 * abs(best))


def _by_curvature(lattice: BudgetInduction, c: float) -> Solution | None:
    """For mean-variance, f(b) + cb² is convex, so f lies under a parabola through any two points.

    The parabola is f itself where one policy stays optimal and u's cap does not bind. If the cap
    binds nearly always, the parabolas are loose, and this gives up.
    """
    best = lattice.solve()
    stretches: list[tuple[float, ...]] = []

    def add(left: float, at_left: float, right: float, at_right: float) -> None:
        length = right - left
        slope = (at_right - at_left) / length
        x = min(max(length / 2 + slope / (2 * c), 0), length)
        ceiling = at_left + min(x * (slope + c * (length - x)), length)  # f rises no faster than b
        heapq.heappush(stretches, (-ceiling, left + x, left, at_left, right, at_right))

    b, f = best.budgets.tolist(), best.values.tolist()
    for stretch in zip(b, f, b[1:], f[1:], strict=False):
        add(*stretch)
    for _ in range(_CURVATURE_ROUNDS):
        if not stretches or -stretches[0][0] <= best.value + _tolerance(lattice, best.value):
            return best
        _, peak, left, at_left, right, at_right = heapq.heappop(stretches)
        if left < peak < right:
            j = math.floor(peak / lattice.unit)
            found = replace(lattice, low=j, high=j, offset=peak - j * lattice.unit).solve()
            best = max(best, found, key=lambda solution: solution.value)
            add(left, at_left, peak, found.value)
            add(peak, found.value, right, at_right)
    return None


def _by_tangents(lattice: BudgetInduction) -> Solution:
    """Within a radius of a budget, any u lies under its tangent there.

    That makes each policy's objective linear in b and their maximum convex, so the two ends of
    the stretch bound it.
    """
    risk = lattice.problem.objective.risk

    def bounds(shifted: BudgetInduction, radius: float) -> tuple[Floats, Floats]:
        def u_and_tangents(t: Floats) -> Floats:
            u, rise = risk.u(t), risk.slope(t) * radius
            with np.errstate(invalid="ignore"):
                ends = np.stack([u + rise, u - rise])
            return np.vstack([u[None], np.where(np.isfinite(ends), ends, risk.u(t + radius))])

        middle, left, right = shifted.solve(u_and_tangents).values
        return middle, np.maximum(left - radius, right + radius)

    best, winner, tolerance = -math.inf, lattice, 0.0
    stretches = [(-math.inf, 0.0, lattice.unit / 2, lattice.low, lattice.high)]
    while stretches and -stretches[0][0] > best + tolerance:
        _, offset, radius, low, high = heapq.heappop(stretches)
        shifted = replace(lattice, offset=offset, low=low, high=high)
        values, ceilings = bounds(shifted, radius)
        if values.max() > best:
            best, j = float(values.max()), low + int(values.argmax())
            winner, tolerance = replace(shifted, low=j, high=j), _tolerance(lattice, best)
        alive = low + np.flatnonzero(ceilings > best + tolerance)
        if len(alive) and radius > tolerance:
            for side in (-radius / 2, radius / 2):
                half = (-ceilings.max(), offset + side, radius / 2, int(alive[0]), int(alive[-1]))
                heapq.heappush(stretches, half)
    return winner.solve()
