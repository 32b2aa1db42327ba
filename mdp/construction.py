"""Checking a user's arrays or list of outcomes, and turning them into steps."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ocerl.base.arrays import (
    Bools,
    Floats,
    Ints,
    floats,
    indexed,
    require_finite,
    require_probabilities,
    require_unit_totals,
)
from ocerl.base.errors import InputError
from ocerl.base.limits import MAX_OUTCOMES, checked_horizon, require_room
from ocerl.mdp.laws import DenseLaws, Laws
from ocerl.mdp.step import ENDED, Step


class Names(NamedTuple):
    """The labels of states and actions."""

    states: Sequence[Hashable]
    actions: Sequence[Hashable]

    def pair(self, row: int, h: int | None) -> str:
        """Name row s·A + a, at step h if the model changes with the step."""
        s, a = divmod(row, len(self.actions))
        return f"state {self.states[s]}, action {self.actions[a]}" + (f", step {h}" if h else "")


def steps_from_arrays(
    P: Any,
    R: ArrayLike,
    horizon: int | None,
    allowed: ArrayLike | None,
    states: Sequence[Hashable] | None,
    actions: Sequence[Hashable] | None,
) -> tuple[tuple[Step, ...], Names]:
    """See `MDP.from_arrays`."""
    H = 1 if horizon is None else checked_horizon(horizon)
    rewards = floats(R, "R")
    require_finite(rewards, indexed("R"))
    if hasattr(P, "tocoo"):
        shape = (P.shape[-1], P.shape[0] // P.shape[-1], P.shape[-1])
        fits = P.shape == (shape[0] * shape[1], shape[0])
    else:
        P = floats(P, "P")
        shape = P.shape
        fits = len(shape) >= 3 and shape[:-3] in ((), (horizon and H,)) and shape[-3] == shape[-1]
    if not (fits and all(shape)) or rewards.shape not in (shape, shape[:-1]):
        by_step = "" if horizon is None else f", or give both a leading axis of {H} steps"
        raise InputError(
            f"P has shape {P.shape} and R {rewards.shape}; give P[s, a, s'] with R[s, a] or "
            f"R[s, a, s']{by_step}"
        )
    S, A = shape[-3:-1]
    names = Names(range(S) if states is None else states, range(A) if actions is None else actions)
    mask = np.ones((S, A), dtype=bool) if allowed is None else np.array(allowed, dtype=bool)
    if tuple(len(set(map(str, labels))) for labels in names) != (S, A) or mask.shape != (S, A):
        raise InputError(f"give {S} distinct states, {A} distinct actions and allowed[{S}, {A}]")
    if len(shape) == 3:
        return (_array_step(P, rewards, mask, names, None),) * H, names
    steps = tuple(_array_step(P[h], rewards[h], mask, names, h + 1) for h in range(H))
    return steps, names


def _array_step(P: Any, R: Floats, allowed: Bools, names: Names, h: int | None) -> Step:
    S, A = allowed.shape
    if isinstance(P, np.ndarray):
        P = P.reshape(S * A, S)
        if R.ndim == 2 and allowed.all() and P.size <= max(4 * np.count_nonzero(P), 256):
            require_probabilities(P, lambda i: f"a probability of {names.pair(i[0], h)}")
            laws: Laws = DenseLaws(P)
            return _normalised(Step(laws, np.arange(S), np.zeros(S), R.copy(), allowed), names, h)
        row, successor = P.nonzero()
        p = P[row, successor]
    else:
        coo = P.tocoo()
        row, successor, p = coo.row, coo.col, coo.data.astype(np.float64)
    row, successor, p = (x[allowed.ravel()[row]] for x in (row, successor, p))
    reward = R.ravel()[row] if R.ndim == 2 else R.reshape(S * A, S)[row, successor]
    return _listed_step((row, successor, reward, p), allowed, allowed, names, h)


def steps_from_outcomes(
    columns: Sequence[ArrayLike], step: ArrayLike | None, horizon: int | None, names: Names
) -> tuple[Step, ...]:
    """See `MDP.from_outcomes`."""
    if horizon is None and step is not None:
        raise InputError("a model that changes with the step needs a horizon; give one")
    S, A = map(len, names)
    horizon = 1 if horizon is None else checked_horizon(horizon)
    state, action, successor = (np.asarray(column, dtype=np.int64) for column in columns[:3])
    p, reward = floats(columns[3], "probability"), floats(columns[4], "reward")
    at = np.ones_like(state) if step is None else np.asarray(step, dtype=np.int64)
    if not len(state) or {x.shape for x in (action, successor, p, reward, at)} != {state.shape}:
        raise InputError("the columns of outcomes must have one length, of at least 1")
    require_room(len(state), "the number of outcomes", "merge some", limit=MAX_OUTCOMES)
    ranges = {"state": (state, 0, S), "action": (action, 0, A), "next_state": (successor, ENDED, S)}
    for name, (column, least, end) in ranges.items():
        if column.min() < least or column.max() >= end:
            raise InputError(f"{name} must hold indices from {least} to {end - 1}")
    count = 1 if step is None else horizon
    require_room(count * S * A, "steps × states × actions", "merge states or actions")
    if at.min() < 1 or len(missing := np.setdiff1d(np.arange(1, count + 1), at)):
        fault = "steps count from 1" if at.min() < 1 else f"the model has no step {missing[0]}"
        raise InputError(f"{fault}; give outcomes for each step up to the horizon, {horizon}")
    row, order = state * A + action, at.argsort(kind="stable")
    groups = np.split(order, np.searchsorted(at[order], np.arange(2, count + 2)))[:count]
    allowed = [np.bincount(row[g], minlength=S * A).reshape(S, A) > 0 for g in groups]
    steps = tuple(
        _listed_step(
            (row[g], successor[g], reward[g], p[g]),
            allowed[i],
            allowed[min(i + 1, count - 1)],
            names,
            None if step is None else i + 1,
        )
        for i, g in enumerate(groups)
    )
    return steps * (horizon // count)


def _listed_step(
    outcomes: tuple[Ints, Ints, Floats, Floats],
    allowed: Bools,
    allowed_next: Bools,
    names: Names,
    h: int | None,
) -> Step:
    """Reaching a terminal state ends the episode, and so does each of its own rows."""
    row, successor, reward, p = outcomes
    require_probabilities(p, lambda i: f"a probability of {names.pair(row[i[0]], h)}")
    require_finite(reward, lambda i: f"a reward of {names.pair(row[i[0]], h)}")
    successor = np.where(allowed_next.any(axis=1).take(successor), successor, ENDED)
    idle = np.flatnonzero(~allowed.any(axis=1).repeat(allowed.shape[1]))
    step = Step.from_entries(
        np.append(row, idle),
        np.append(successor, np.full(len(idle), ENDED)),
        np.append(reward, np.zeros(len(idle))),
        np.append(p, np.ones(len(idle))),
        allowed=allowed,
    )
    return _normalised(step, names, h)


def _normalised(step: Step, names: Names, h: int | None) -> Step:
    totals = np.where(step.allowed.ravel(), step.laws.totals, 1)
    require_unit_totals(totals, lambda i: f"the probabilities of {names.pair(i[0], h)}")
    return replace(step, laws=step.laws.normalised())
