"""The exact value of any policy."""

from collections import deque
from typing import Any, Self

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.base.errors import InputError
from ocerl.mdp.model import MDP, require_model
from ocerl.mdp.policy import BudgetPolicy, Policy
from ocerl.mdp.returns import return_law
from ocerl.mdp.row_risk import row_risk
from ocerl.mdp.solve.budgets import BudgetGrid, spent_units
from ocerl.mdp.solve.coverage import occupancy
from ocerl.mdp.solve.induction import backward_induction, checked_objective
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Mean, Risk


class Value(float):
    """A float that is the exact value, or else the lower end of a range up to `upper`."""

    upper: float

    def __new__(cls, value: float, upper: float | None = None) -> Self:
        self = super().__new__(cls, value)
        apart = upper is not None and upper - value > 1e-9 * abs(value) + 1e-12
        self.upper = float(upper if upper is not None and apart else value)
        return self

    @property
    def value(self) -> float:
        """The plain float."""
        return float(self)

    @property
    def exact(self) -> bool:
        """Whether the lower and the upper value agree."""
        return self.upper == self


def evaluate(mdp: MDP, policy: Policy, risk: Risk | str, *, objective: str) -> Any:
    """The value of a policy as deployed: a `Value`, or for a batch an array of lower values.

    The static value is the risk of the total return. The dynamic one applies the risk to the
    reward plus the next value at each step, and averages over a random policy's actions.
    """
    require_model(mdp)
    risk, objective = parse_risk(risk), checked_objective(objective)
    if not isinstance(policy, Policy):
        raise InputError(
            f"cannot evaluate a {type(policy).__name__}; pass a tabular policy, such as "
            "fit.policy, plan(...).policy or MarkovPolicy.from_actions(mdp, actions)"
        )
    policy = policy.on(mdp)
    if objective == "static" and (isinstance(policy, BudgetPolicy) or not risk.time_consistent):
        low, high = return_law(mdp, policy).oce(risk)
    else:
        if not all(step.allowed.all() for step in set(mdp.steps)):
            occupancy(mdp, policy)  # refuses an action that its state lacks, if it is reached
        if isinstance(policy, BudgetPolicy):
            V = _with_budget(mdp, policy, risk)
        else:
            V = _markov(mdp, policy, risk, over_actions=risk if objective == "static" else Mean())
        low = high = risk.solve(V, mdp.start)[0]
    return low if policy.batch else Value(float(low), float(high))


def _taken(Q: Floats, actions: Any) -> Floats:
    return np.take_along_axis(Q, actions[..., None].astype(np.intp), axis=-1)[..., 0]


def _markov(mdp: MDP, policy: Policy, risk: Risk, *, over_actions: Risk) -> Floats:
    def follow(h: int, Q: Floats) -> tuple[Floats, None]:
        table = policy.table[h - 1]
        return _taken(Q, table) if policy.deterministic else over_actions.solve(Q, table)[0], None

    terminal = np.zeros((*policy.batch, len(mdp.states)))
    stages = backward_induction(
        mdp.horizon, terminal, lambda h, V: mdp.step(h).backup(risk, V), follow
    )
    return deque(stages, maxlen=1)[0].V


def _with_budget(mdp: MDP, policy: BudgetPolicy, risk: Risk) -> Floats:
    """The dynamic recursion on pairs of state and budget."""
    H, S, j = mdp.horizon, len(mdp.states), policy.first_budget()
    paid = (
        spent_units(mdp.rewards, policy.unit)
        if policy.credits is None
        else np.append(policy.credits, 0)
    )
    grid = BudgetGrid(policy.unit, int(j.min()), int(j.max()), int(paid.min()), int(paid.max()))
    grid.require_room(H, j.size * max(step.laws.weights.size for step in set(mdp.steps)))

    def backup(h: int, V: Floats) -> Floats:
        step = mdp.step(h)

        def combine(targets: Floats) -> Floats:
            values = targets.swapaxes(-1, -2) + step.extra
            return row_risk(risk, step.laws, values).swapaxes(-1, -2)

        credits = None if policy.credits is None else policy.credits[h - 1]
        ended = np.zeros(grid.size(h + 1))
        return step.base + grid.backup(h, step, V, ended, credits=credits, combine=combine)

    def follow(h: int, Q: Floats) -> tuple[Floats, None]:
        trial, index, state = np.ogrid[: j.size, : grid.size(h), :S]
        actions = policy.at(h, trial, grid.first(h) + index, state)
        return _taken(Q, actions.reshape(Q.shape[:-1])), None

    terminal = np.zeros((*policy.batch, grid.size(H + 1), S))
    V = deque(backward_induction(H, terminal, backup, follow), maxlen=1)[0].V
    return np.take_along_axis(V, (j - grid.low)[..., None, None], axis=-2)[..., 0, :]
