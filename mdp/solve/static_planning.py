"""The static optimum max_b {b + max_π E u(return − b)}, or a range that holds it.

On the rewards' own lattice the optimum is exact. On any other grid, rounding the rewards down
gives a policy and a lower value, and rounding them up gives an upper value.
"""

import math
from dataclasses import replace
from numbers import Real
from typing import NamedTuple

import numpy as np

from ocerl.base.errors import InputError, LimitError
from ocerl.base.progress import working
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import BudgetPolicy
from ocerl.mdp.returns import static_value
from ocerl.mdp.solve.budget_induction import BudgetInduction, StaticProblem
from ocerl.mdp.solve.budgets import units
from ocerl.mdp.solve.first_budget import best_first_budget
from ocerl.mdp.solve.grid_choice import choose_grid
from ocerl.mdp.solve.objective import Objective
from ocerl.mdp.solve.value import Value

_GAP = 30
"""Rewards that are this many times the size of all smaller ones may be kept off the grid."""
_FEW_PATHS = 100_000
"""With no more paths than this, a policy's exact value is quick to find."""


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
                induction = choose_grid(StaticProblem(mdp, objective, reach), epsilon)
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
    """The sizes of reward that are followed by a gap, in ascending order."""
    amounts = [x.ravel() for step in set(mdp.steps) for x in (step.base, step.extra)]
    sizes = np.sort(abs(np.concatenate([*amounts, objective.terminal(1)])))
    sizes = sizes[sizes > 0]
    # Among many real numbers, the smallest few are often rather far apart by chance.
    wide = np.where(np.arange(1, len(sizes)) >= len(sizes) / 100, _GAP, _GAP**3)
    return [float(size) for size in sizes[:-1][sizes[1:] >= wide * sizes[:-1]]]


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
    lower = max(solution.value - raised - induction.tail_risk, problem.returns[0])
    if len(problem.far):
        lower, upper = -math.inf, max(upper, _beyond_the_grid(problem))
    if not Value(lower, upper).exact or len(problem.far):
        upper = min(upper, float(problem.best_mean(1) @ mdp.start))  # no OCE is above the mean
        if len(problem.far) or _has_few_paths(mdp):
            lower = max(lower, float(static_value(mdp, policy, objective)[0]))
    return Bracket(lower, max(lower, upper), policy)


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
    if mdp.endless:
        return False
    branches = max(np.bincount(step.laws.entries.row).max() for step in set(mdp.steps))
    paths = math.log(np.count_nonzero(mdp.start)) + mdp.horizon * math.log(max(branches, 1.1))
    return paths <= math.log(_FEW_PATHS)
