"""Choosing the static planner's grid of budgets, or refusing a job that no grid can hold."""

import math
from dataclasses import replace

import numpy as np

from ocerl.base.errors import LimitError
from ocerl.base.limits import MAX_CELLS, MAX_HORIZON, require_room
from ocerl.mdp.solve.budget_induction import BudgetInduction, StaticProblem
from ocerl.mdp.solve.budgets import MAX_GRID_WORK, units

_GRID_WORK = 500_000_000
"""Without a lattice, the grid is as fine as this many budgets × states × actions in all allow."""
_FEWEST_LEVELS, _MOST_LEVELS = 4, 10_000
"""Such a grid cuts the range of the rewards into this many steps."""
_SEARCH_COST = 20
"""The search between a lattice's points costs up to about this many inductions."""


def choose_grid(problem: StaticProblem, epsilon: float | None) -> BudgetInduction:
    """The user's grid, or the rewards' lattice if there is room, or else an affordable one."""
    objective, (worst, best) = problem.near_objective, problem.returns
    steps = min(problem.horizon, 1 / (1 - objective.discount + 1e-12))
    span = max(float(np.ptp(problem.rewards)), (best - worst) / steps) or 1.0

    def with_levels(levels: float) -> BudgetInduction:
        levels = int(np.clip(levels, _FEWEST_LEVELS, _MOST_LEVELS))
        return BudgetInduction.over_all_returns(problem, span / levels)

    if epsilon is not None:
        chosen = BudgetInduction.over_all_returns(problem, epsilon)
        if _spare_room(chosen) < 1:
            _require_room(with_levels(_FEWEST_LEVELS))
            enough = span / (_FEWEST_LEVELS * _spare_room(with_levels(_FEWEST_LEVELS)))
            raise LimitError(
                f"epsilon = {epsilon:g} is too fine for this model; pass about {2 * enough:.1g} "
                "or more, or leave it out"
            )
        return chosen
    if not problem.mdp.endless:
        finest = span * problem.width / MAX_CELLS
        if unit := objective.lattice(problem.rewards, problem.mdp.horizon, finest=finest):
            lattice = BudgetInduction.over_all_returns(problem, unit)
            # A fine lattice must leave room for the search between its points. One that a discount
            # has refined is held to the same, since a far coarser grid is nearly as good.
            plain = objective.peaks_at_a_return and objective.discount == 1
            needed = 1 if plain or unit * _FEWEST_LEVELS >= span else _SEARCH_COST
            if _spare_room(lattice) >= needed:
                return lattice
    _require_room(coarse := with_levels(_FEWEST_LEVELS))
    for _ in range(2):  # the work is nearly proportional to the levels
        coarse = with_levels(span / coarse.unit * _GRID_WORK / coarse.work)
    levels = span / coarse.unit
    if round(levels) == _MOST_LEVELS or levels < 8 * _FEWEST_LEVELS:
        return coarse
    low, high = _promising(with_levels(levels / 8))

    def focused(grid: BudgetInduction) -> BudgetInduction:
        return replace(grid, low=int(units(low, grid.unit)), high=-int(units(-high, grid.unit)))

    return focused(with_levels(levels * _GRID_WORK / focused(coarse).work))


def _promising(coarse: BudgetInduction) -> tuple[float, float]:
    """The range of first budgets that a coarse grid cannot rule out."""
    floor = coarse.solve().value - coarse.rounding()[0] - coarse.tail_risk
    raised = coarse.solve(up=True)
    ceilings = raised.values + coarse.unit + coarse.rounding(up=True)[1]
    low, high = raised.budgets[ceilings >= min(floor, ceilings.max())][[0, -1]]
    return low, high + coarse.unit


def _spare_room(induction: BudgetInduction) -> float:
    """How many times over the grid fits the limits."""
    if induction.steps > MAX_HORIZON:
        return 0
    return min(
        MAX_CELLS / (induction.sizes.max() * induction.problem.width),
        MAX_GRID_WORK / induction.work,
    )


def _require_room(coarsest: BudgetInduction) -> None:
    """Refuse a job that not even the coarsest grid can hold."""
    others = "or use the dynamic objective, the mean or the entropic risk"
    if coarsest.steps < coarsest.problem.horizon:
        remedy = f"use a smaller discount, {others}"
        require_room(coarsest.steps, "the steps that matter", remedy, limit=MAX_HORIZON)
    else:  # the budgets grow with the horizon, so the work grows with its square
        longest = int(0.9 * coarsest.steps * math.sqrt(_spare_room(coarsest)))
        remedy = f"shorten the horizon to {longest:,}, {others}"
    table = "even on the coarsest grid, budgets × states × actions"
    require_room(coarsest.work, f"{table} over all steps", remedy, limit=MAX_GRID_WORK)
    require_room(coarsest.sizes.max() * coarsest.problem.width, table, remedy)
