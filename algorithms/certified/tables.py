"""From a learner's choices to the policy that is deployed."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ocerl.algorithms.certified.question import Question
from ocerl.base.arrays import Floats, Ints
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.policy import NO_CHOICE, BudgetPolicy, MarkovPolicy, Policy
from ocerl.mdp.solve.induction import greedy
from ocerl.risk.utilities import Mean


class Habits:
    """What the logger usually did, which a policy falls back on where it has no rows."""

    def __init__(self, counts: Counts) -> None:
        self._counts = counts
        visits = np.sum([step.totals for step in counts.steps], axis=0)
        self._visits = visits.reshape(-1, *visits.shape[-2:])

    def filled(self, h: int, actions: Ints, rows: Floats) -> Ints:
        """Actions [trials, S, budgets], where a state without `rows` takes its most logged one."""
        step = self._counts.step(min(h, self._counts.horizon))
        visits, habit = greedy(self._visits * step.allowed)
        return np.where(
            rows.any(axis=-1), actions, np.where(visits > 0, habit, NO_CHOICE)[..., None]
        )

    def policy(self, tables: Sequence[Ints], question: Question, **budget: Any) -> Policy:
        """The policy of filled choices. With the fields of a `BudgetPolicy`, it tracks a budget."""
        counts, objective = self._counts, question.objective
        laid_out = [table.swapaxes(1, 2) if budget else table[:, :, 0] for table in tables]
        if budget:
            budget["initial"] = budget["initial"].astype(np.int64).reshape(counts.batch)[()]
        return (BudgetPolicy if budget else MarkovPolicy)(
            table=tuple(table.reshape(*counts.batch, *table.shape[1:]) for table in laid_out),
            states=counts.states,
            actions=counts.actions,
            risk=objective.risk,
            objective=objective.name,
            discount=objective.discount,
            fallback=tuple((-self._visits.sum(axis=(0, 1))).argsort(kind="stable").tolist()),
            **budget,
        )


def completed(policy: Policy, data: Log | Counts) -> Policy:
    """The policy, with the most logged action in each state that it had no choice for."""
    if all(table.min() > NO_CHOICE for table in policy.table):
        return policy
    if isinstance(data, Counts):
        visits = np.sum([step.totals for step in data.steps], axis=0)
    else:
        S, A = len(data.states), len(data.actions)
        visits = np.bincount(data.state * np.int64(A) + data.action, minlength=S * A).reshape(S, A)
    most, habit = greedy(visits)
    habit = np.where(most > 0, habit, NO_CHOICE)
    habit = habit[..., None, :] if isinstance(policy, BudgetPolicy) else habit
    return replace(policy, table=tuple(np.where(t == NO_CHOICE, habit, t) for t in policy.table))


def chosen(values: Floats, choice: Ints) -> Floats:
    """The entry of each choice, along the last axis."""
    return np.take_along_axis(values, choice[..., None], axis=-1)[..., 0]


def for_ever(policy: Policy, planned: Callable[[Question], Policy], question: Question) -> Policy:
    """A policy with no horizon, from one that was planned until later steps hardly count.

    If the objective is the same at every step, so is the policy. Otherwise it keeps the plan's
    earlier steps, which do not yet feel its end, and then acts as `planned` does for the mean.
    """
    if question.objective.stationary:
        return replace(policy, table=policy.table[:1], endless=True)
    kept = policy.table[: (2 * len(policy.table) + 2) // 3]
    mean = planned(replace(question, objective=replace(question.objective, risk=Mean()))).table[0]
    if not isinstance(policy, BudgetPolicy):
        return replace(policy, table=(*kept, mean), endless=True)
    first = (*policy.first[: len(kept)], 0)
    return replace(policy, table=(*kept, mean[None]), first=first, endless=True)
