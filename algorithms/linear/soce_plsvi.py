"""SOCE-PLSVI as printed: Algorithm 4 of the OCE paper.

Problem: maximise the OCE of the total return of a linear MDP, from K logged episodes.
Algorithm: for each budget b, a ridge regression of V̂(s', b − r), less a bonus. Budgets lie on a
grid of step `epsilon`, to which the rewards are rounded down.
Guarantee: Theorem 5.2, which is refuted; see `soce_plsvi_repaired`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.q_function import QFunction, settled
from ocerl.algorithms.linear.run import Cover, LinearFit
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.tabular.induction import COARSE_GRID, FINE_GRID, Ties
from ocerl.base.arrays import Floats, Ints
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear_regression import widths
from ocerl.mdp.log import Log
from ocerl.mdp.solve.budgets import BudgetGrid, units
from ocerl.risk.utilities import Risk

C = 21.579526
"""The large root of Theorem 5.2's condition 8 log(64c²) + 34 ≤ c²/4, rounded up."""
_STEEP = -1e6
"""With targets below this, their rounding can swamp the small ones, so it is checked."""

_COVER = Cover("No guarantee: Theorem 5.2 of the OCE paper is refuted (`ocerl verify oce-5.2`).")


def soce_plsvi(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    features: Features | None = None,
    seed: int = 0,
    ties: Ties = "random",
    bonus_scale: float = 1.0,
    ridge: float | None = None,
    epsilon: float | None = None,
) -> LinearFit:
    """Run Algorithm 4."""
    risk.require_oce("soce-plsvi")
    run = start("soce-plsvi", data, risk, features, delta, seed, ties, bonus_scale, ridge)
    d, H, K, u = run.dimension, run.data.horizon, run.data.episodes, run.u
    grid, zeta = run.budget_grid(epsilon), math.log(2 * d * H * K / delta)
    bonus = bonus_scale * C * d * u(H - np.arange(1, H + 1)) * math.sqrt(zeta)
    steep = u(-H) < _STEEP

    def backup(h: int, V: Floats) -> QFunction:
        regression, b, ended = run.regression(h), grid.budgets(h), u(-grid.budgets(h + 1))

        def regress(low: int, high: int) -> Floats:
            part, reach = replace(grid, low=low, high=high - 1), slice(low, high + grid.most)
            sums = part.backup(
                1, regression.step, V[..., reach, :], ended[reach], combine=regression.sums
            )
            sums = sums.reshape(*sums.shape[:-2], -1).mT
            w = regression.solve(sums)
            return np.stack([w, regression.rounding(sums, abs(sums), w)] if steep else [w])

        w, *rounding = regression.by_blocks(regress, len(b))
        return BudgetQ(regression.whitener, w, bonus[h - 1], u(-b), u(H - h + 1 - b), *rounding)

    return run.fit(backup, bonus, _COVER, grid)


@dataclass(frozen=True, eq=False)
class BudgetQ(QFunction):
    """Lines 6 to 8 of the box."""

    w: Floats
    """[*batch, d, budgets]"""
    bonus: float
    floor: Floats
    ceiling: Floats
    rounding: Floats | None = None

    @property
    def columns(self) -> int:
        return len(self.floor)

    def __call__(self, phi: Floats) -> Floats:
        z = phi @ self.whitener
        Q = z @ self.w
        Q -= self.bonus * widths(z)[..., None]
        if self.rounding is not None:
            error, size = abs(z) @ self.rounding, 1 + abs(Q.clip(self.floor, self.ceiling))
            low, high = (x.clip(self.floor, self.ceiling) / size for x in (Q - error, Q + error))
            return (size * settled(low, high)).mT
        return np.minimum(np.maximum(Q, self.floor, out=Q), self.ceiling, out=Q).mT


def soce_plsvi_repaired(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    features: Features | None = None,
    seed: int = 0,
    ties: Ties = "random",
    bonus_scale: float = 1.0,
    ridge: float | None = None,
    epsilon: float | None = None,
) -> LinearFit:
    """Run the repaired Algorithm 4. Each r_lo loses up to `epsilon`, even on a lattice."""
    risk.require_oce("soce-plsvi-repaired")
    settings = (delta, seed, ties, bonus_scale, ridge)
    run = start("soce-plsvi-repaired", data, risk, features, *settings, shares=True)
    usual = FINE_GRID if run.listed else COARSE_GRID
    H, u, grid = run.data.horizon, run.u, run.budget_grid(usual if epsilon is None else epsilon)
    bias, M = math.sqrt(run.dimension * run.ridge), u(-np.arange(1, H + 1)) - u(-H)
    bonus = bonus_scale * M * (bias + run.noise(functions=grid.size(H + 1)))

    def backup(h: int, V: Floats) -> QFunction:
        regression, after = run.regression(h), grid.budgets(h + 1)
        floor = u(-after)

        def regress(low: int, high: int) -> Floats:
            gain = V[..., low:high, :] - floor[low:high, None]
            return regression.regress(regression.step.at_next_state(gain).mT)

        W, w = regression.whitener, regression.by_blocks(regress, len(after))
        gain = BudgetQ(W, w, bonus[h - 1], np.zeros(len(after)), u(H - h - after) - floor)
        theta = regression.solve(regression.rewards)
        return CreditedQ(W, gain, floor, theta, bonus_scale * bias, grid)

    return run.fit(backup, bonus, run.certificate("oce-5.2-repaired"), grid)


@dataclass(frozen=True, eq=False)
class CreditedQ(QFunction):
    """Q̂(b) = Y(b − r_lo), where Y(b') = u(−b') + `gain`(b')."""

    gain: BudgetQ
    floor: Floats
    theta: Floats
    reward_bonus: float
    grid: BudgetGrid

    @property
    def columns(self) -> int:
        return len(self.floor)

    def credits(self, phi: Floats) -> Ints:
        z = phi @ self.whitener
        r_lo = (z @ self.theta)[..., 0] - self.reward_bonus * widths(z)
        return units(r_lo.clip(0, 1), self.grid.unit)

    def __call__(self, phi: Floats) -> Floats:
        Y, shift = self.gain(phi).mT + self.floor, self.grid.most - self.credits(phi)
        windows = sliding_window_view(Y, self.columns - self.grid.most, axis=-1)
        return windows[*np.indices(shift.shape, sparse=True), shift].mT
