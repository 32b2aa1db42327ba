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
from ocerl.algorithms.tabular.induction import COARSE_GRID, TabularRun, Ties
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


def soce_pvi_repaired(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    seed: int = 0,
    ties: Ties = "random",
    bonus_scale: float = 1.0,
    epsilon: float | None = None,
    random_rewards: bool = False,
) -> Fit:
    """Run the repaired Algorithm 2."""
    run = TabularRun("soce-pvi-repaired", data.counts(), risk, delta, seed, ties, bonus_scale)
    run.require_fixed_start()
    random_rewards = random_rewards or run.shows_random_rewards
    # The outcomes of random rewards are counted on the grid, so it must not depend on the log.
    grid = run.budget_grid(COARSE_GRID if random_rewards and epsilon is None else epsilon)
    (S, A, H, _), u = run.sizes, run.u
    outcomes = S * (grid.most + 1) if random_rewards else S
    M = outcomes * math.log(2) + math.log(2 * S * A * H / delta)

    def backup(h: int, V: Floats) -> Floats:
        P, N = run.estimate(h)
        b, N = grid.budgets(h)[:, None, None], N[..., None, :, :]
        r, ended = units(P.mean_reward, grid.unit), u(-grid.budgets(h + 1))
        floor, ceiling = u(-b), u(H - h + 1 - b)
        if random_rewards:
            estimate, span = grid.backup(h, P, V, ended), ceiling - floor
        else:
            after = b - grid.unit * r[..., None, :, :]
            estimate, span = grid.backup(h, P, V, ended, credits=r), u(H - h - after) - u(-after)
        bonus = span * np.sqrt(M / (2 * np.maximum(1, N)))
        Q: Floats = np.clip(estimate - bonus_scale * bonus, floor, ceiling)
        return np.where(N > 0, Q, floor)

    rewards = "rewards in [0, 1]" if random_rewards else "one fixed reward in [0, 1] for each pair"
    theorem = "oce-3.2-repaired-random" if random_rewards else "oce-3.2-repaired"
    guarantee = (
        f"With probability {1 - delta:g} the deployed policy is worth at least this ({theorem}), "
        f"given independent episodes, a fixed start, no states beyond these {S}, and {rewards}. "
        f"Rewards are rounded down to the budget step, epsilon = {grid.unit:g}."
    )
    return run.static(grid, backup, guarantee, valid=True)
