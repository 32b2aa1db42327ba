"""Where a policy departs from the logged practice, and where more rows would help. Guides only."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ocerl.algorithms.certified.certificate import Usage
from ocerl.algorithms.certified.question import Question
from ocerl.base.arrays import Floats
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Mean

_MOST_CHANGES, _MOST_PLACES = 20, 5
_DEPARTURE = 0.1
"""The policy departs where an action's chance is this much above the logger's."""
_ENOUGH_ROWS = 500_000
"""What an action is worth is estimated from about this many rows at most."""


def logged_rows(data: Log | Counts, question: Question, actions: int) -> Floats:
    """[steps, S, actions]: the rows of each step, or with no horizon, of all steps as one."""
    if isinstance(data, Counts):
        rows = np.array([step.totals for step in data.steps])
        return np.pad(rows, ((0, 0), (0, 0), (0, actions - rows.shape[-1])))
    shape = (1 if question.endless else data.horizon, len(data.states), actions)
    step = 0 if question.endless else data.step - 1
    place = (step * shape[1] + data.state) * np.int64(actions) + data.action
    return np.bincount(place, minlength=np.prod(shape)).reshape(shape).astype(np.float64)


def changes(
    data: Log | Counts, question: Question, usage: Usage, rows: Floats, actions: Sequence[Hashable]
) -> list[dict[str, Any]]:
    """The states and actions where the policy departs, the most important first.

    A departure matters by how often it happens, times how far the action's value is from the
    logger's there. By the performance difference lemma, for the mean these add up to the gain.
    """
    rows = rows.sum(axis=0, keepdims=True) if question.stationary else rows
    reached = usage.visits.sum(axis=-1, keepdims=True)
    extra = usage.visits - reached * _shares(rows)
    departs = extra > _DEPARTURE * reached
    departs[..., -1] = False  # The last place is for no action at all.
    edge = np.zeros(extra.shape)
    edge[..., : len(data.actions)] = _advantages(data, question)
    # Where no value is known, an action counts as much as the others do on average.
    extra *= departs
    edge = np.where(rows > 0, edge, (abs(edge) * extra).sum() / (extra.sum() or 1))
    weight = abs((extra * edge).sum(axis=0)) + 1e-15 * extra.sum(axis=0)
    found = []
    for s, a in _largest(weight, _MOST_CHANGES):
        steps = np.flatnonzero(departs[:, s, a])
        logged = rows[0, s] if question.stationary else rows[steps, s].sum(axis=0)
        usual = a if logged[a] >= (1 - _DEPARTURE) * logged.max() else int(logged.argmax())
        found.append(
            {
                "state": str(data.states[s]),
                "action": _named(actions[a]),
                "steps": None if question.endless else (steps + 1).tolist(),
                "usual_action": _named(actions[usual]) if logged.any() else None,
                "logged_share": float(_shares(logged)[a]),
                "rows": int(logged[a]),
                "importance": float(weight[s, a] / weight.sum()),
            }
        )
    return found


def where_data_would_help(
    data: Log | Counts, usage: Usage, rows: Floats, actions: Sequence[Hashable]
) -> list[dict[str, Any]]:
    """The states and actions whose lack of rows costs the certificate most."""
    return [
        {
            "state": str(data.states[s]),
            "action": _named(actions[a]),
            "rows": int(rows[:, s, a].sum()),
            "share": float(usage.shortage[s, a] / usage.shortage.sum()),
        }
        for s, a in _largest(usage.shortage, _MOST_PLACES)
    ]


def _advantages(data: Log | Counts, question: Question) -> Floats:
    """[steps, S, A]: the risk of reward plus the logger's mean value, less the state's usual."""
    steps = question.steps(len(data.step) if isinstance(data, Log) else 0)
    if isinstance(data, Log) and len(data.step) > _ENOUGH_ROWS:
        some = data.episodes * _ENOUGH_ROWS // len(data.step) + 1
        data = data.take(np.sort(data.episode_order(question.seed)[:some]))
    pooled = isinstance(data, Log) and question.stationary
    counts = data.pooled_counts() if isinstance(data, Log) and pooled else data.counts()
    laws = [counts.empirical(h) for h in range(1, counts.horizon + 1)]
    V, found = question.terminal(len(counts.states)), []
    for h in range(steps, 0, -1):
        layer = 0 if pooled else h - 1
        shares, after = _shares(counts.steps[layer].totals), question.objective.discount * V
        if h == 1 or not question.endless:
            Q = np.where(shares > 0, laws[layer].backup(question.risk, after), 0)
            found.append((Q - (shares * Q).sum(axis=-1, keepdims=True)) * (shares > 0))
        V = (shares * laws[layer].backup(Mean(), after)).sum(axis=-1)
    return np.array(found[::-1])


def _shares(rows: Floats) -> Floats:
    return np.asarray(rows / np.maximum(rows.sum(axis=-1, keepdims=True), 1))


def _largest(table: Floats, most: int) -> list[tuple[int, int]]:
    """The places of the largest positive entries."""
    places = np.flatnonzero(table > 0)
    ranked = places[(-table.ravel()[places]).argsort(kind="stable")[:most]]
    return [divmod(place, table.shape[1]) for place in ranked.tolist()]


def _named(action: Hashable) -> str | None:
    return None if action is None else str(action)
