"""Backward induction on states and budgets: V_h(s, b) = max_π E u(rest of the return − b).

Budgets are in the terms of step 1, so a reward r at step h takes γ^(h−1)·r off b.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ocerl.base.arrays import MINUS_INFINITY, Floats, Ints
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import BudgetPolicy
from ocerl.mdp.solve.budgets import BudgetGrid, spent_units, units
from ocerl.mdp.solve.induction import backward_induction, greedy
from ocerl.mdp.solve.nested import optimal_values
from ocerl.mdp.solve.objective import Objective
from ocerl.mdp.step import Step
from ocerl.risk.utilities import CVaR, Mean

UtilityFunction = Callable[[Floats], Floats]


class NearStep(NamedTuple):
    """A step in which the k-th outcome with a far reward pays nothing and leads to state S + k."""

    step: Step
    far_reward: Floats
    far_next_state: Ints
    rewards: Floats
    """The distinct rewards that are not far, with 0."""


@dataclass(frozen=True, eq=False)
class StaticProblem:
    """A model and a static objective. Rewards larger than `reach` in size are called far.

    Far rewards get no room on the grid. What follows one is counted as a sure amount, the best
    mean, which by Jensen's inequality can only raise the optimum.
    """

    mdp: MDP
    objective: Objective
    reach: float = math.inf

    @property
    def horizon(self) -> float:
        """H, which is infinite if the model has none."""
        return math.inf if self.mdp.endless else self.mdp.horizon

    @cached_property
    def near(self) -> dict[Step, NearStep]:
        """Each of the model's steps, with its far rewards set apart."""
        return {step: _near_step(step, self.reach) for step in set(self.mdp.steps)}

    @cached_property
    def rewards(self) -> Floats:
        """The distinct rewards that are not far, with 0, in ascending order."""
        return self.mdp.rewards[abs(self.mdp.rewards) <= self.reach]

    @cached_property
    def far(self) -> Floats:
        """The far rewards and terminal values."""
        amounts = np.append(self.mdp.rewards, self.objective.terminal(1))
        return amounts[abs(amounts) > self.reach]

    @cached_property
    def near_objective(self) -> Objective:
        """The objective without its far terminal values."""
        terminal = self.objective.terminal(1)
        return replace(self.objective, terminal_value=terminal * (abs(terminal) <= self.reach))

    @cached_property
    def returns(self) -> tuple[float, float]:
        """The least and the most that an episode can return if it meets nothing far."""
        return self.near_objective.remaining(self.horizon, self.rewards)

    @cached_property
    def width(self) -> int:
        """The entries that the induction holds for each budget."""
        return max(max(near.step.laws.shape) for near in self.near.values())

    @cached_property
    def _for_the_mean(self) -> tuple[Floats, list[Ints]]:
        return optimal_values(self.mdp, replace(self.objective, risk=Mean()))

    def best_mean(self, h: int) -> Floats:
        """[S]: the largest mean of the return from step h on, in the terms of step 1."""
        if h > self.horizon:
            return self.objective.weight(h) * self.objective.terminal(len(self.mdp.states))
        values: Floats = self._for_the_mean[0][0 if self.mdp.endless else h - 1]
        return self.objective.weight(h) * values

    def mean_actions(self, h: int) -> Ints:
        """[1, S]: the actions that attain `best_mean`."""
        return self._for_the_mean[1][0 if self.mdp.endless else h - 1][None]


def _near_step(step: Step, reach: float) -> NearStep:
    rewards = np.unique(np.concatenate([[0], step.base.ravel(), step.extra]))
    if abs(rewards).max() <= reach:
        return NearStep(step, np.zeros(0), np.zeros(0, dtype=np.int64), rewards)
    row, outcome, weight = step.laws.entries
    far, successor = abs(step.rewards) > reach, step.next_state[outcome].astype(np.int64)
    pairs, k = np.unique(step.rewards[far] + 1j * successor[far], return_inverse=True)
    successor[far] = len(step.base) + k
    near = Step.from_entries(row, successor, step.rewards * ~far, weight, allowed=step.allowed)
    return NearStep(near, pairs.real, pairs.imag.astype(np.int64), rewards[abs(rewards) <= reach])


@dataclass(frozen=True, eq=False)
class BudgetSolution:
    """What one induction found."""

    induction: "BudgetInduction"
    values: Floats
    """[..., first budgets]: b + max_π E u(return − b)."""
    tables: list[Ints]
    """For each step, the actions [..., budgets, S] that attain it."""

    @property
    def value(self) -> float:
        """The best of `values`."""
        return float(self.values.max())

    @property
    def budgets(self) -> Floats:
        """The first budgets."""
        return self.induction.budgets(1)


@dataclass(frozen=True, eq=False)
class BudgetInduction:
    """A problem on the budgets offset + unit·j, where j starts between `low` and `high`."""

    problem: StaticProblem
    unit: float
    low: int
    high: int
    offset: float = 0.0
    resolution: float | None = None

    @classmethod
    def over_all_returns(cls, problem: StaticProblem, unit: float) -> Self:
        """The best first budget lies among the possible returns (Lemma A.1 of the OCE paper)."""
        low, high = problem.returns
        return cls(problem, unit, int(units(low, unit)), -int(units(-high, unit)))

    @cached_property
    def steps(self) -> int:
        """The steps that track a budget. They end once a discount puts all rewards under a unit.

        The return after them is counted as its best mean, and the policy plays for that.
        """
        problem, largest = self.problem, abs(self.problem.rewards).max()
        objective = problem.objective
        terminal = objective.discount**problem.horizon * abs(objective.terminal(1)).max()
        if objective.discount == 1 or terminal >= self.unit * (1 - 1e-9):
            return problem.mdp.horizon
        needed = objective.steps_until(self.unit / (largest or self.unit)) + 1
        return int(min(needed, problem.horizon))

    @cached_property
    def windows(self) -> tuple[Ints, Ints]:
        """The lowest and the highest j that matter, at each step up to `steps` + 1.

        They are those that can be reached. For CVaR, V is 0 below the least that can still be
        earned and linear above the most, so the budgets beyond those are left out.
        """
        problem, objective = self.problem, self.problem.objective
        extremes = {step: near.rewards[[0, -1]] for step, near in problem.near.items()}
        paid = np.array([extremes[step] for step in problem.mdp.steps[: self.steps]])
        paid = paid * objective.discount ** np.arange(self.steps)[:, None]
        least, most = np.append(0, units(paid[:, 0], self.unit)), -units(-paid[:, 1], self.unit)
        least, most = least.cumsum(), np.append(0, most).cumsum()
        low, high = self.low - most, self.high - least
        if not isinstance(objective.risk, CVaR):
            return low, high
        rest = np.array(objective.remaining(problem.horizon - self.steps, problem.mdp.rewards))
        rest *= objective.weight(self.steps + 1)
        below, above = units([min(rest[0], 0), -max(rest[1], 0)], self.unit)
        worst, best = least[-1] - least + below, most[-1] - most - above
        ends = np.stack([low, high])
        if not (problem.far < 0).any():
            ends = np.maximum(ends, worst)
        if not (problem.far > 0).any():
            ends = np.minimum(ends, best)
        return ends[0], ends[1]

    def budgets(self, h: int) -> Floats:
        """The budgets of step h."""
        low, high = (end[h - 1] for end in self.windows)
        return np.asarray(self.offset + self.unit * np.arange(low, high + 1))

    @cached_property
    def sizes(self) -> Floats:
        """The number of budgets at each step, as floats, whose sum cannot overflow."""
        low, high = self.windows
        return np.asarray(high - low + 1.0)

    @property
    def work(self) -> float:
        """Budgets × states × actions, summed over the steps."""
        return float(self.sizes[:-1].sum() * self.problem.width)

    def spent(self, h: int, rewards: Floats, *, up: bool = False) -> Ints:
        """The rewards of step h in whole units: as a deployed policy takes them, or rounded up."""
        weight = self.problem.objective.weight(h)
        if up:
            return -units(-weight * rewards, self.unit)
        return spent_units(rewards, self.unit, weight=weight, resolution=self.resolution)

    def rounding(self, *, up: bool = False) -> tuple[float, float]:
        """The most by which rounding can raise a return, and the most by which it can lower one."""
        problem = self.problem

        def errors(step: Step, h: int) -> Floats:
            rewards = problem.near[step].rewards
            error = (
                self.unit * self.spent(h, rewards, up=up) - problem.objective.weight(h) * rewards
            )
            return np.array([error.max(), -error.min()])

        if problem.objective.discount == 1:
            each = {step: errors(step, 1) for step in problem.near}
            by_step = [each[step] for step in problem.mdp.steps]
        else:
            by_step = [errors(problem.mdp.step(h), h) for h in range(1, self.steps + 1)]
        raised, lowered = np.sum(by_step, axis=0).tolist()
        return raised, lowered

    @property
    def tail_risk(self) -> float:
        """How far the return after `steps` can fall short of its best mean."""
        problem, h = self.problem, self.steps + 1
        if h > problem.horizon:
            return 0.0
        worst = problem.near_objective.remaining(problem.horizon - self.steps, problem.rewards)[0]
        return float(problem.best_mean(h).max() - problem.objective.weight(h) * worst)

    def solve(self, u: UtilityFunction | None = None, *, up: bool = False) -> BudgetSolution:
        """Run the induction. `u` replaces the risk's utility, and may add leading axes."""
        problem, mdp = self.problem, self.problem.mdp
        utility, (low, high) = u or problem.objective.risk.u, self.windows

        def sure(amounts: Floats, budgets: Floats) -> Floats:
            """[..., budgets, amounts], with the budgets adjacent in memory."""
            return np.maximum(utility(amounts[:, None] - budgets), MINUS_INFINITY).swapaxes(-1, -2)

        def backup(h: int, V: Floats) -> Iterator[tuple[slice, Floats]]:
            step, far_reward, far_next_state, _ = problem.near[mdp.step(h)]
            paid, extra = self.spent(h, step.base, up=up), self.spent(h, step.extra, up=up)
            least, most = int(min(paid.min(), extra.min(), 0)), int(max(paid.max(), extra.max(), 0))
            grid = BudgetGrid(
                self.unit, int(low[h - 1]), int(high[h - 1]), least, most, self.offset
            )
            V, after = self._widened(V, h + 1, grid.first(2), grid.size(2)), grid.budgets(2)
            if len(far_reward):
                later = np.append(problem.best_mean(h + 1), 0)[far_next_state]
                far = sure(problem.objective.weight(h) * far_reward + later, after)
                V = np.concatenate([V, far], axis=-1)
            return grid.backup_in_parts(step, V, sure(np.zeros(1), after)[..., 0], paid, extra)

        def choose(h: int, parts: Iterator[tuple[slice, Floats]]) -> tuple[Floats, Ints]:
            chosen = [greedy(Q, mdp.step(h).allowed[states]) for states, Q in parts]
            V, actions = (np.concatenate(x, axis=-1) for x in zip(*chosen, strict=True))
            return V, actions

        amounts, state = np.unique(problem.best_mean(self.steps + 1), return_inverse=True)
        terminal = sure(amounts, self.budgets(self.steps + 1))[..., state]
        tables = []
        for stage in backward_induction(self.steps, terminal, backup, choose):
            tables.append(stage.choice)
        return BudgetSolution(self, self.budgets(1) + stage.V @ mdp.start, tables[::-1])

    def _widened(self, V: Floats, h: int, first: int, size: int) -> Floats:
        """V of step h on `size` budgets from j = `first`. Only CVaR's lie beyond the window."""
        skipped, known = first - self.windows[0][h - 1], V.shape[-2]
        if skipped >= 0 and skipped + size <= known:
            return V[..., skipped : skipped + size, :]
        places = skipped + np.arange(size)
        beyond = self.problem.objective.risk.u(-self.unit * (places - known + 1).clip(0))
        wide: Floats = V.swapaxes(-1, -2).take(places, axis=-1, mode="clip") + beyond
        return wide.swapaxes(-1, -2)

    def policy(self, solution: BudgetSolution) -> BudgetPolicy:
        """The policy of a solution, from its best first budget."""
        problem, mdp, tables = self.problem, self.problem.mdp, solution.tables
        if (problem.far < 0).any():  # a far penalty leaves a budget past the table's last row
            tables = [np.vstack([x, problem.mean_actions(h)]) for h, x in enumerate(tables, 1)]
        last = self.steps + 1 if mdp.endless else mdp.horizon
        later = [problem.mean_actions(h) for h in range(self.steps + 1, last + 1)]
        for table in tables:  # so that the policy need not copy them
            table.flags.writeable = False
        return BudgetPolicy(
            table=(*tables, *later),
            states=mdp.states,
            actions=mdp.actions,
            risk=problem.objective.risk,
            objective="static",
            discount=problem.objective.discount,
            endless=mdp.endless,
            unit=self.unit,
            offset=self.offset,
            resolution=self.resolution,
            first=(*self.windows[0][:-1].tolist(), *[0] * len(later)),
            initial=int(self.windows[0][0] + solution.values.argmax()),
        )
