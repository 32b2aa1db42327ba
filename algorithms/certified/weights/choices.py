"""What a policy would have done at each row of a log, given that episode's rows before it."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ocerl.algorithms.certified.given import LoggedPolicy
from ocerl.algorithms.certified.question import Question
from ocerl.base.arrays import Floats, Ints, distribution
from ocerl.base.errors import InputError
from ocerl.base.labels import LabelIndex, label
from ocerl.base.progress import progress
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.log_states import RuleStates
from ocerl.mdp.policy import MarkovPolicy, Policy
from ocerl.mdp.step import UNKNOWN


class Choices(NamedTuple):
    """An entry for each action that the policy may take at each row."""

    row: Ints
    action: Ints
    """An index into the log's actions. One past their end is an action that the log lacks."""
    chance: Floats


def is_table(policy: Any) -> bool:
    """Whether a policy lists its states, unlike a function or a linear learner's policy."""
    return isinstance(policy, Policy) and not hasattr(policy, "begin_many")


def choices(policy: Any, log: Log) -> Choices:
    """The choices of a table, a rule, a linear learner's policy or a function of the state."""
    if is_table(policy):
        return _of_table(policy, in_own_states(policy, log))
    if isinstance(policy, Policy):
        return _of_features(policy, log)
    return _of_function(policy, log.cases, log.step.tolist(), log.actions)


def in_own_states(policy: Policy, log: Log) -> Log:
    """The log, with each row's state made from its columns as the policy would make it."""
    states: Any = policy.states
    if isinstance(states, RuleStates):
        state = states.of_rows(log.state_columns, len(log.step))
    elif log.tabular:
        return log
    else:
        labels = map(getattr(states, "label_of", label), log.cases)
        distinct, state = np.unique(list(map(str, labels)), return_inverse=True)
        states = distinct.tolist()
    after = np.roll(state, -1)
    after[log.last_rows] = UNKNOWN
    return replace(log, states=states, state=state, next_state=after, covariates={})


def tabulated(policy: Any, data: Log | Counts, question: Question) -> Policy:
    """A function, or a linear learner's policy, as a table over the states of a tabular log."""
    if is_table(policy):
        return policy  # type: ignore[no-any-return]
    steps = 1 if question.endless else data.horizon
    tables: list[Any]
    if isinstance(policy, Policy):
        episodes = _side_by_side(policy, data)
        if episodes.budgets is not None:
            raise InputError(
                "a policy on features that tracks a budget can only be certified by weights; give "
                "the log a propensity column, or pass policy.on(mdp)"
            )
        index, points = LabelIndex(data.actions), np.asarray(data.states)
        tables = [index.find_all(episodes.act(points).tolist()) for _ in range(steps)]
    else:
        if question.endless and _takes_step(policy):
            raise InputError("with no horizon, pass a function of the state alone, not the step")
        state, cases = _examples(data)
        tables = [
            _table(policy, state, cases, h, data)
            for h in range(1, 1 + (steps if _takes_step(policy) else 1))
        ]
        tables *= steps // len(tables)
        if all(np.isin(table, (0, 1)).all() for table in tables):
            tables = [np.where(table.any(axis=1), table.argmax(axis=1), -1) for table in tables]
    return MarkovPolicy(
        table=tuple(tables), states=data.states, actions=data.actions, endless=question.endless
    )


def _of_table(policy: Policy, log: Log) -> Choices:
    logged, found = LoggedPolicy(policy, log), []
    budget = logged.first_budget(np.zeros(log.episodes, dtype=np.int64)).copy()
    for h, rows in enumerate(log.rows_by_step, 1):
        episode = log.episode[rows]
        entry, action, chance = logged.choices(h, 0 * rows, budget[episode], log.state[rows])
        found.append((rows[entry], np.minimum(action, len(log.actions)), chance))
        budget[episode] -= logged.spent(h, log.reward[rows])
    return Choices(*map(np.concatenate, zip(*found, strict=True)))


def _of_features(policy: Policy, log: Log) -> Choices:
    episodes, states = _side_by_side(policy, log), np.asarray(log.states)
    action = np.zeros(len(log.step), dtype=np.int64)
    for h in range(int(log.step.max())):
        rows = log.first_rows + np.minimum(h, log.lengths - 1)  # An episode that is over idles.
        named, chosen = np.unique(episodes.act(states[log.state[rows]]), return_inverse=True)
        live = h < log.lengths
        action[rows[live]] = LabelIndex(log.actions).find_all(named.tolist())[chosen[live]]
        episodes.observe(log.reward[rows])
    action[action < 0] = len(log.actions)
    return Choices(np.arange(len(action)), action, np.ones(len(action)))


def _side_by_side(policy: Any, data: Log | Counts) -> Any:
    steps = "no horizon" if getattr(data, "endless", False) else data.horizon
    if policy.horizon != steps:
        raise InputError(f"the policy has {policy.horizon} steps and the log {steps}; match them")
    return policy.begin_many()


def _of_function(
    function: Callable[..., Any], cases: Iterable[Any], steps: Sequence[int], actions: Any
) -> Choices:
    if not callable(function):
        raise InputError(
            f"cannot certify a {type(function).__name__}; pass a policy, or a function from a "
            "state to an action, such as lambda state: model.predict([state])"
        )
    index, takes_step = LabelIndex(actions), _takes_step(function)

    @cache
    def position(action: int | str) -> int:
        if (found := index.find(action)) is None:
            raise InputError(
                f"the policy chose {action!r:.80}, which is no action of the log; return one of "
                f"{', '.join(map(str, actions[:10]))}, or a dict from actions to their chances"
            )
        return found

    entries: list[tuple[int, int, float]] = []
    asked = progress(zip(cases, steps, strict=True), "Asking the policy", len(steps))
    for row, (case, h) in enumerate(asked):
        answer = function(case, step=h) if takes_step else function(case)
        if isinstance(answer, Mapping):
            law = distribution(list(answer.values()), "the policy's chances").tolist()
            entries += [(row, position(label(a)), p) for a, p in zip(answer, law, strict=True) if p]
        else:
            entries.append((row, position(label(answer)), 1.0))
    return Choices(*map(np.array, zip(*entries, strict=True)))


def _takes_step(function: Any) -> bool:
    try:
        return "step" in inspect.signature(function).parameters
    except (TypeError, ValueError):  # Some built-in functions do not show their signature.
        return False


def _examples(data: Log | Counts) -> tuple[Ints, list[Any]]:
    """The states that have rows, with a case of each. A state of bins has all its cases."""
    if isinstance(data, Counts):
        visits = sum(step.totals.reshape(-1, *step.totals.shape[-2:]) for step in data.steps)
        state = np.flatnonzero(np.any(visits, axis=(0, 2)))
        return state, [data.states[s] for s in state.tolist()]
    part = data if data.bins else data.only(np.unique(data.state, return_index=True)[1])
    return part.state, list(part.cases)


def _table(function: Any, state: Ints, cases: list[Any], h: int, data: Log | Counts) -> Floats:
    """[S, A]: a function's chances at step h. It is asked twice, to show if it draws at random."""
    asked = _of_function(function, cases * 2, [h] * (2 * len(cases)), data.actions)
    laws, state = np.zeros((2 * len(cases), len(data.actions))), np.tile(state, 2)
    np.add.at(laws, (asked.row, asked.action), asked.chance)
    table = np.zeros((len(data.states), len(data.actions)))
    table[state] = laws
    if (differs := (table[state] != laws).any(axis=1)).any():
        raise InputError(
            f"the policy gave different answers in the state {data.states[state[differs][0]]}, and "
            "without propensities it must have one. If it draws at random, return a dict from "
            "actions to their chances; if it looks within a bin, add its cuts to the bins' edges"
        )
    return table
