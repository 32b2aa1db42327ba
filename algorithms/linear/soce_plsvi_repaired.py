"""SOCE-PLSVI, repaired.

Problem: as for `soce_plsvi`.
Algorithm: V̂(s', b − r(s, a)) is not linear in φ, so the regression is at the budget b' after the
reward, with a bonus for the true range of its targets. Q̂(b) reads it at b' = b − r_lo, for a lower
bound r_lo on the reward, and the deployed policy takes r_lo off its budget too. Where the features
do not list the states, each step regresses on its own share of the episodes.
Guarantee: with probability 1 − δ, b̂₁ + V̂₁ is at most the deployed policy's value, and the bound
oce-5.2-repaired holds.
Reference: docs/proofs/linear.md.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.q_function import QFunction
from ocerl.algorithms.linear.run import LinearFit
from ocerl.algorithms.linear.soce_plsvi import BudgetQ
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.tabular.induction import COARSE_GRID, FINE_GRID, Ties
from ocerl.base.arrays import Floats, Ints
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear_regression import widths
from ocerl.mdp.log import Log
from ocerl.mdp.solve.budgets import BudgetGrid, units
from ocerl.risk.utilities import Risk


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
