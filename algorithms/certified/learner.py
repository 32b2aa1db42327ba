"""The certified learner: value iteration on the worst laws that the log leaves plausible.

Problem. From independent episodes of an unknown logging policy, find a policy and a number such
that, with probability at least 1 − δ, the policy as deployed is worth at least that number.

Algorithm. Build a confidence set for the law of (next state, reward) of each step, state and
action seen, with a cell for all outcomes never seen. For h = H..1, back the lower values up
through the worst law of each set. Choose by an estimate that is shrunk where rows are few,
among the actions that do not give up a tight certificate.

Guarantee. Theorem 2 of docs/proofs/certified.md, at every K, for every risk and both objectives.
The sets hold for all policies at once, so `certify` may be given a policy from the same log.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from ocerl.algorithms.certified.confidence.advice import Gain, LoggedPolicy
from ocerl.algorithms.certified.confidence.backup import (
    NO_BUDGET,
    ActionValues,
    RobustBackup,
    Values,
    budget_grid,
)
from ocerl.algorithms.certified.confidence.model import ConfidenceModel
from ocerl.algorithms.certified.confidence.shrinkage import rarity, shrunk
from ocerl.algorithms.certified.summary import CertifiedFit
from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.policy import NO_CHOICE, BudgetPolicy, MarkovPolicy, Policy
from ocerl.mdp.solve.budgets import BudgetGrid, spent_units
from ocerl.mdp.solve.induction import ObjectiveName, backward_induction, checked_objective, greedy
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Mean, Risk

# These trade the certificate's size for the policy's quality. The guarantee holds at any setting.
_LEEWAY = 30
"""An action may give up this many times the gap between the safest one's two values."""
_CAUTION = 0.02
"""What a unit of lower value is worth in the estimate."""
_RARE_CAUTION = 0.06
"""Added for a seldom logged action, which may hide a disaster."""
_BUDGET_CAUTION = 0.2
"""The weight of the lower value in the choice of the first budget."""
_ROUNDING = 1e-14


def certified(
    data: Log | Counts,
    risk: Risk,
    *,
    objective: ObjectiveName,
    delta: float,
    seed: int,
    reward_range: tuple[float, float] | None,
    stationary: bool = False,
    epsilon: float | None = None,
) -> CertifiedFit:
    """Learn a policy and certify it.

    `stationary` pools the steps, which must share one law. `epsilon` sets the step of the static
    objective's budget grid, which is otherwise the rewards' own lattice where they have one.
    """
    counts, rng = data.counts(), np.random.default_rng(seed)
    model = ConfidenceModel.from_counts(
        counts, delta=delta, reward_range=reward_range, stationary=stationary
    )
    nested = objective == "dynamic" or risk.time_consistent
    grid = NO_BUDGET if nested else budget_grid(model, risk, epsilon)
    backup = RobustBackup(model, risk, grid, nested)
    logged = sum(counts.visits(h) for h in range(1, model.horizon + 1))
    logged = np.reshape(logged, model.steps[0].visits.shape)

    def choose(h: int, Q: ActionValues) -> tuple[Values, tuple[Ints, Gain]]:
        rows = model.steps[h].visits[:, :, None]
        seen = rows > 0
        best, safest = greedy(Q.lower, seen)
        loss, doubt = best[..., None] - Q.lower, _at(Q.estimate, safest) - best
        near = seen & (loss <= np.maximum(_LEEWAY * doubt, _ROUNDING * abs(best))[..., None])
        estimate = shrunk(Q, rows)
        score = estimate - (_CAUTION + _RARE_CAUTION * rarity(rows)) * loss
        lower = _at(Q.lower, greedy(score, near)[1])[..., None]
        equal = seen & (abs(Q.lower - lower) <= _ROUNDING * abs(lower))
        action = greedy(Q.estimate, equal, rng)[1]
        V = Values(_at(Q.lower, action), _at(estimate, action))
        # A state with no rows at this step takes the action most often logged in it.
        visits, habit = greedy(logged * counts.step(h).allowed)
        habit = np.where(visits > 0, habit, NO_CHOICE)[..., None]
        advice = Gain.largest(seen * (Q.if_known - V.lower[..., None]))
        return V, (np.where(seen.any(axis=-1), action, habit), advice)

    start, choices, q = _induct(backup, choose)
    first_budget = greedy(start.estimate + _BUDGET_CAUTION * start.lower)[1]
    actions, gains = zip(*choices, strict=True)
    policy = _policy(backup, objective, actions, first_budget, logged)
    plain = partial(_plain_estimates, backup, policy, objective)
    return CertifiedFit.of(
        data, backup, objective, delta, policy, start.lower, plain, first_budget, gains, q
    )


def certify(
    log: Log | Counts,
    policy: Policy,
    risk: Risk | str,
    *,
    objective: str,
    reward_range: tuple[float, float],
    delta: float = 0.05,
    stationary: bool = False,
) -> CertifiedFit:
    """Bound a given policy's value from below, with probability 1 − δ.

    States and actions are matched by label. The policy may be random, and may come from this
    very log: all the certificates of one log, range, δ and `stationary` hold together.
    """
    risk, objective = parse_risk(risk), checked_objective(objective)
    if not isinstance(log, Log | Counts):
        raise InputError(f"cannot certify from a {type(log).__name__}; pass ocerl.read_log(...)")
    model = ConfidenceModel.from_counts(
        log.counts(), delta=delta, reward_range=reward_range, stationary=stationary
    )
    given, nested = LoggedPolicy(policy, model), objective == "dynamic" or risk.time_consistent
    if isinstance(policy, BudgetPolicy):
        grid, own = _own_grid(model, policy), np.ravel(policy.first_budget())
    else:
        grid, own = NO_BUDGET if nested else budget_grid(model, risk), None
    backup = RobustBackup(model, risk, grid, nested)
    start, gains, q = _follow(backup, given, objective)
    first = start.lower.argmax(axis=-1) if own is None else own - grid.low
    return CertifiedFit.of(
        log, backup, objective, delta, policy, start.lower, start.estimate.copy, first, gains, q
    )


def _follow(
    backup: RobustBackup, given: LoggedPolicy, objective: ObjectiveName
) -> tuple[Values, list[Gain], tuple[Floats, ...]]:
    """Back up a fixed policy's lower value and its plain estimate."""
    model, grid = backup.model, backup.grid
    over_actions = backup.risk if backup.nested and objective == "static" else Mean()

    def follow(h: int, Q: ActionValues) -> tuple[Values, Gain]:
        chances = given.chances(h, grid)
        worst, best = (backup.sure(total, h) for total in (model.floor(h), model.ceiling(h)))
        lower, estimate = map(given.widened, (Q.lower, Q.estimate), worst)
        seen = model.steps[h].visits[:, :, None] > 0
        hope = given.widened(np.where(seen, Q.if_known, best.lower[:, None]), best.lower)
        V = Values(*(over_actions.solve(x, chances)[0] for x in (lower, estimate)))
        return V, Gain.largest(chances * (hope - lower))

    return _induct(backup, follow)


def _plain_estimates(backup: RobustBackup, policy: Policy, objective: ObjectiveName) -> Floats:
    """The learner's own estimates are shrunk, so the summary's takes a pass of its own."""
    return _follow(backup, LoggedPolicy(policy, backup.model), objective)[0].estimate


def _induct(
    backup: RobustBackup, choose: Callable[[int, ActionValues], tuple[Values, Any]]
) -> tuple[Values, list[Any], tuple[Floats, ...]]:
    """The values at the start, each step's choice, and without a budget each step's lower Q."""
    counts, choices, q = backup.model.counts, [], []
    for stage in backward_induction(counts.horizon, backup.terminal(), backup, choose):
        choices.append(stage.choice)
        if backup.grid is NO_BUDGET:
            q.append(stage.Q.lower.reshape(*counts.batch, len(counts.states), -1).copy())
    return backup.start(stage.V), choices[::-1], tuple(q[::-1])


def _at(values: Floats, choice: Ints) -> Floats:
    return np.take_along_axis(values, choice[..., None], axis=-1)[..., 0]


def _policy(
    backup: RobustBackup,
    objective: ObjectiveName,
    actions: Sequence[Ints],
    first: Ints,
    logged: Floats,
) -> Policy:
    """In a state that it never saw, the policy prefers the actions that were logged most."""
    counts, grid = backup.model.counts, backup.grid
    budgets = () if backup.nested else (-1,)
    shape = (*counts.batch, *budgets, len(counts.states))
    common: dict[str, Any] = {
        "table": tuple(table.swapaxes(1, 2).reshape(shape) for table in actions),
        "states": counts.states,
        "actions": counts.actions,
        "risk": backup.risk,
        "objective": objective,
        "fallback": tuple((-logged.sum(axis=(0, 1))).argsort(kind="stable").tolist()),
    }
    if backup.nested:
        return MarkovPolicy(**common)
    initial = (grid.low + first.astype(np.int64)).reshape(counts.batch)[()]
    firsts = tuple(grid.first(h) for h in range(1, counts.horizon + 1))
    return BudgetPolicy(**common, unit=grid.unit, first=firsts, initial=initial)


def _own_grid(model: ConfidenceModel, policy: BudgetPolicy) -> BudgetGrid:
    """The budgets that the policy can come to hold."""
    if policy.credits is not None:
        raise InputError(
            "this policy's budget follows estimated rewards and not those paid, so it cannot be "
            "certified; pass a policy from plan or from the certified learner"
        )
    least, most = spent_units(model.rewards[[0, -1]], policy.unit).tolist()
    j = policy.first_budget()
    if model.banded:  # any larger reward is possible, so reach the low end of each of its tables
        falls = (-((first - int(j.min())) // h) for h, first in enumerate(policy.first[1:], 1))
        most = max([most, *falls])
    return BudgetGrid(policy.unit, int(j.min()), int(j.max()), least, most, policy.offset)
