"""The static optimum max_b {b + max_π E u(return − b)}: which grid to use, and what it proves.

On the rewards' own lattice the optimum is exact. On any other grid, rounding the rewards down
gives a policy and a lower value, and rounding them up gives an upper value.
"""

import math
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from ocerl.base.errors import InputError, LimitError
from ocerl.base.limits import MAX_CELLS, MAX_HORIZON, require_room
from ocerl.base.progress import working
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import BudgetPolicy
from ocerl.mdp.returns import static_value
from ocerl.mdp.solve.budget_induction import BudgetInduction, StaticProblem
from ocerl.mdp.solve.budgets import MAX_WORK, units
from ocerl.mdp.solve.first_budget import best_first_budget
from ocerl.mdp.solve.objective import Objective
from ocerl.mdp.solve.value import Value

_GRID_WORK = 500_000_000
"""Without a lattice, the grid is as fine as this many budgets × states × actions in all allow."""
_FEWEST_LEVELS, _MOST_LEVELS = 4, 10_000
"""Such a grid cuts the range of the rewards into this many steps."""
_SEARCH_COST = 20
"""The search between a lattice's points costs up to about this many inductions."""
_GAP = 30
"""Rewards that are this many times the size of all smaller ones may be kept off the grid."""
_FEW_PATHS = 100_000


class Bracket(NamedTuple):
    """The optimum is between `lower` and `upper`, and the policy is worth at least `lower`."""

    lower: float
    upper: float
    policy: BudgetPolicy


def plan_static(mdp: MDP, objective: Objective, epsilon: float | None) -> Bracket:
    """Solve for a risk that needs a budget, on a grid of step `epsilon` if that is given.

    One huge reward would stretch the grid until the others vanish. So grids for the smaller
    rewards alone are tried first, and a wider one only if it can narrow the range.
    """
    if epsilon is not None and not (isinstance(epsilon, Real) and 0 < epsilon < math.inf):
        raise InputError(f"epsilon must be a positive number, not {epsilon!r}")
    best: Bracket | None = None
    with working("Planning"):
        for reach in [*_reaches(mdp, objective), math.inf]:
            try:
                induction = _choose_grid(StaticProblem(mdp, objective, reach), epsilon)
            except LimitError:
                if best is None and reach == math.inf:
                    raise
                continue
            if best is None:
                best = _bracket(induction)
            elif best.upper - best.lower > sum(induction.rounding()):
                found = _bracket(induction)
                upper = min(best.upper, found.upper)
                best = max(best, found, key=lambda each: each.lower)._replace(upper=upper)
            if Value(best.lower, best.upper).exact:
                break
    assert best is not None
    return best


def _reaches(mdp: MDP, objective: Objective) -> list[float]:
    """The sizes of reward that are followed by a gap: the last three, in ascending order."""
    amounts = [x.ravel() for step in set(mdp.steps) for x in (step.base, step.extra)]
    sizes = np.sort(abs(np.concatenate([*amounts, objective.terminal(1)])))
    sizes = sizes[sizes > 0]
    gaps = np.flatnonzero(sizes[1:] >= _GAP * sizes[:-1])
    # Among many real numbers, the smallest few are often far apart by chance.
    return [float(sizes[i]) for i in gaps[gaps + 1 >= len(sizes) / 100][-3:]]


def _choose_grid(problem: StaticProblem, epsilon: float | None) -> BudgetInduction:
    """The user's grid, or the rewards' lattice if there is room, or else an affordable one."""
    objective, (worst, best) = problem.near_objective, problem.returns
    steps = min(problem.horizon, 1 / (1 - objective.discount + 1e-12))
    span = max(float(np.ptp(problem.rewards)), (best - worst) / steps) or 1.0

    def with_levels(levels: float) -> BudgetInduction:
        levels = int(np.clip(levels, _FEWEST_LEVELS, _MOST_LEVELS))
        return BudgetInduction.over_all_returns(problem, span / levels)

    if epsilon is not None:
        chosen = BudgetInduction.over_all_returns(problem, epsilon)
        if not _fits(chosen):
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
            # A discount refines the lattice at every step, far past what a rounded grid needs.
            cheap = objective.peaks_at_a_return and objective.discount == 1
            if _spare_room(lattice) >= (
                1 if cheap or unit * _FEWEST_LEVELS >= span else _SEARCH_COST
            ):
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
    floor = coarse.solve().value - coarse.rounding()[0] - _tail_risk(coarse)
    raised = coarse.solve(up=True)
    ceilings = raised.values + coarse.unit + coarse.rounding(up=True)[1]
    low, high = raised.budgets[ceilings >= min(floor, ceilings.max())][[0, -1]]
    return low, high + coarse.unit


def _spare_room(induction: BudgetInduction) -> float:
    """How many times over the grid fits the limits."""
    if induction.steps > MAX_HORIZON:
        return 0
    return min(
        MAX_CELLS / (induction.sizes.max() * induction.problem.width), MAX_WORK / induction.work
    )


def _fits(induction: BudgetInduction) -> bool:
    return _spare_room(induction) >= 1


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
    require_room(coarsest.work, f"{table} over all steps", remedy, limit=MAX_WORK)
    require_room(coarsest.sizes.max() * coarsest.problem.width, table, remedy)


def _bracket(induction: BudgetInduction) -> Bracket:
    """Solve on one grid, and account for all that it leaves out."""
    problem, objective, mdp = induction.problem, induction.problem.objective, induction.problem.mdp
    raised, lowered = induction.rounding()
    terminal = objective.weight(induction.steps + 1) * problem.near_objective.terminal(1)
    on_lattice = (
        raised + lowered <= 1e-9 * induction.unit * induction.steps
        and induction.steps == problem.horizon
        and (units(terminal, induction.unit) == -units(-terminal, induction.unit)).all()
    )
    if on_lattice:
        if objective.discount == 1:
            induction = replace(induction, resolution=induction.unit)
        solution = (
            induction.solve() if objective.peaks_at_a_return else best_first_budget(induction)
        )
        upper = solution.value + lowered
    else:
        # Rounding down lowers the best first budget too, by up to a unit for each step.
        solution = replace(induction, low=induction.low - induction.steps).solve()
        # Between grid points the objective rises no faster than b.
        upper = induction.solve(up=True).value + induction.unit + induction.rounding(up=True)[1]
    policy = solution.induction.policy(solution)
    lower = max(solution.value - raised - _tail_risk(induction), problem.returns[0])
    if len(problem.far):
        lower, upper = -math.inf, max(upper, _beyond_the_grid(problem))
    if not Value(lower, upper).exact or len(problem.far):
        upper = min(upper, float(problem.best_mean(1) @ mdp.start))  # no OCE is above the mean
        if len(problem.far) or _has_few_paths(mdp):
            lower = max(lower, float(static_value(mdp, policy, objective)[0]))
    return Bracket(lower, max(lower, upper), policy)


def _tail_risk(induction: BudgetInduction) -> float:
    """How far the return after the last step with a budget can fall short of its best mean."""
    problem, h = induction.problem, induction.steps + 1
    if h > problem.horizon:
        return 0.0
    worst = problem.near_objective.remaining(problem.horizon - induction.steps, problem.rewards)[0]
    return float(problem.best_mean(h).max() - problem.objective.weight(h) * worst)


def _beyond_the_grid(problem: StaticProblem) -> float:
    """A ceiling for the first budgets that only a far reward makes possible.

    With m the best mean, Jensen's inequality gives b + u(m − b), which peaks at b = m.
    """
    objective, far, (worst, best) = problem.objective, problem.far, problem.returns
    below, above = worst, best
    if objective.peaks_at_a_return and (far.min() > 0 or far.max() < 0) and not problem.mdp.endless:
        nearest = objective.weight(problem.mdp.horizon + 1) * abs(far).min()
        below, above = min(worst, best - nearest), max(best, worst + nearest)
    mean = float(problem.best_mean(1) @ problem.mdp.start)
    ends = [min(below, mean)] * bool(far.min() < 0) + [max(above, mean)] * bool(far.max() > 0)
    return max(float(b + objective.risk.u(np.float64(mean - b))) for b in ends)


def _has_few_paths(mdp: MDP) -> bool:
    """Whether a policy's exact value is quick to find, in place of its rounded-down one."""
    if mdp.endless:
        return False
    branches = max(np.bincount(step.laws.entries.row).max() for step in set(mdp.steps))
    paths = math.log(np.count_nonzero(mdp.start)) + mdp.horizon * math.log(max(branches, 1.1))
    return paths <= math.log(_FEW_PATHS)
