"""SOCE-PVI, repaired.

Problem: as for `soce_pvi`.
Algorithm: Algorithm 2, with a bonus that is the span of the next value at the budget b times the
radius of a total-variation ball, and with the bottom of the clip for an unvisited pair. With
`random_rewards`, or if the log shows them, the ball is over pairs of next state and reward.
Guarantee: with probability 1 − δ, b̂₁ + V̂₁ is at most the deployed policy's value, and the bound
oce-3.2-repaired holds at the grid's own ε, plus Hε if rewards lie off the grid.
Reference: docs/proofs/tabular.md.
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
