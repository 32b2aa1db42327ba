"""Optimal policies and values on a known model."""

from dataclasses import dataclass, field

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.model import MDP, require_model
from ocerl.mdp.policy import MarkovPolicy, Policy
from ocerl.mdp.solve.evaluation import Value
from ocerl.mdp.solve.induction import ObjectiveName, backward_induction, checked_objective, greedy
from ocerl.mdp.solve.static_planning import plan_static
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Mean, Risk


@dataclass(frozen=True)
class Plan:
    """The optimum is in [value, upper], and the policy is worth at least `value`."""

    value: float
    upper: float
    policy: Policy
    values: Floats | None = field(default=None, repr=False)
    """V[h − 1, s] for h = 1..H + 1, where the optimal policy is Markov."""

    @property
    def exact(self) -> bool:
        """Whether `value` is the optimum itself."""
        return self.value == self.upper


def plan(mdp: MDP, risk: Risk | str, *, objective: str, epsilon: float | None = None) -> Plan:
    """Solve a model. Ties go to the first action.

    The static optimum is exact for the mean and the entropic risk, and for other risks when the
    rewards share a lattice that fits in memory. Otherwise rewards are rounded down and up to a
    grid, whose step `epsilon` sets.
    """
    require_model(mdp)
    risk, checked = parse_risk(risk), checked_objective(objective)
    if checked == "dynamic" or risk.time_consistent:
        return _plan_markov(mdp, risk, checked)
    low, high, policy = plan_static(mdp, risk, epsilon)
    if high > low:  # by Jensen's inequality, no OCE is above the mean
        high = min(high, _plan_markov(mdp, Mean(), checked).value)
    return Plan(low, Value(low, high).upper, policy)


def _plan_markov(mdp: MDP, risk: Risk, objective: ObjectiveName) -> Plan:
    values, actions = np.zeros((mdp.horizon + 1, len(mdp.states))), []
    for stage in backward_induction(
        mdp.horizon,
        values[-1],
        lambda h, V: mdp.step(h).backup(risk, V),
        lambda h, Q: greedy(Q, mdp.step(h).allowed),
    ):
        values[stage.h - 1] = stage.V
        actions.append(stage.choice)
    value = float(risk.solve(values[0], mdp.start)[0])
    policy = MarkovPolicy(
        table=tuple(reversed(actions)),
        states=mdp.states,
        actions=mdp.actions,
        risk=risk,
        objective=objective,
    )
    return Plan(value, value, policy, values)
