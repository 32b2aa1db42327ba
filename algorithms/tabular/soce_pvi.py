"""SOCE-PVI as printed: Algorithm 2 of the OCE paper.

Problem: maximise the OCE of the total return of a tabular model, from K logged episodes.
Algorithm: value iteration on states and budgets in the empirical model, less a bonus. Budgets
lie on a grid of step `epsilon`, to which r̂ is rounded down. By equation 3, an unvisited pair has
P̂ = r̂ = 0; `unvisited_floor` gives it the bottom of the clip, a reading kinder to the paper.
Guarantee: Theorem 3.2, which is refuted; see `soce_pvi_repaired`.
"""

import math

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.tabular.induction import TabularRun, Ties
from ocerl.base.arrays import Floats
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.solve.budgets import units
from ocerl.risk.utilities import Risk

_GUARANTEE = "No guarantee: Theorem 3.2 of the OCE paper is refuted (`ocerl verify oce-3.2`)."


def soce_pvi(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    seed: int = 0,
    ties: Ties = "random",
    bonus_scale: float = 1.0,
    epsilon: float | None = None,
    unvisited_floor: bool = False,
) -> Fit:
    """Run Algorithm 2."""
    run = TabularRun("soce-pvi", data.counts(), risk, delta, seed, ties, bonus_scale)
    (S, A, H, K), u, grid = run.sizes, run.u, run.budget_grid(epsilon)
    L = math.log(S * A * H * K / delta)

    def backup(h: int, V: Floats) -> Floats:
        P, N = run.estimate(h)
        b, N = grid.budgets(h)[:, None, None], N[..., None, :, :]
        ended = u(-grid.budgets(h + 1))
        estimate = grid.backup(h, P, V, ended, credits=units(P.mean_reward, grid.unit))
        bonus = u(H - h) * np.sqrt(2 * L / np.maximum(1, N))
        Q: Floats = np.clip(estimate - bonus_scale * bonus, u(-b), u(H - h + 1 - b))
        return np.where(N > 0, Q, u(-b)) if unvisited_floor else Q

    return run.static(grid, backup, _GUARANTEE, valid=False)
