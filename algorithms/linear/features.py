"""Matching a user's features to the states and actions of a log."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from ocerl.base.arrays import Floats, Ints, floats
from ocerl.base.errors import InputError
from ocerl.base.limits import require_room
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear import checked_features
from ocerl.mdp.log import Log
from ocerl.mdp.model import Labels

FeatureMap = Callable[[Any], ArrayLike]
"""From an array of n states to their features, [n, A, d]."""
Features = ArrayLike | FeatureMap
"""A table [S, A, d], which lists every state, or a function, which need not."""
Data = TypeVar("Data", bound=Log | Counts)

MAX_DIMENSION = 5_000


def sizes_of(phi: FeatureMap, states: Any) -> tuple[int, int]:
    """A and d, from the first of the states."""
    try:
        first = phi(np.asarray(states[:1]))
    except TypeError as error:
        raise InputError(
            f"the feature function failed ({error}); it must take one array of n states, and "
            "give [n, actions, d]"
        ) from error
    _, A, d = three_axes(first).shape
    return A, d


def features_at(phi: FeatureMap, states: Any, actions: int, dimension: int) -> Floats:
    """φ(states), checked."""

    def name(s: int) -> str:
        return np.array2string(np.asarray(states[s]), threshold=8).replace("\n", "")

    if not len(states):
        return np.zeros((0, actions, dimension))
    features = checked_features(phi(states), len(states), actions, name)
    if features.shape[2] != dimension:
        raise InputError(
            f"the feature function gave d = {dimension} and then {features.shape[2]}; give one d"
        )
    return features


def tabulated(data: Data, features: Features) -> tuple[Data, Floats]:
    """The data, and checked features [S, A, d] for its states."""
    if not callable(features):
        _require_listed(data)
    table = three_axes(features(np.asarray(data.states)) if callable(features) else features)
    if isinstance(data, Log):
        log = data if callable(features) else _with_all_states(data, len(table))
        data = cast(Data, with_all_actions(log, table.shape[1]))
    sizes = len(data.states), len(data.actions)
    return data, checked_features(table, *sizes, data.states.__getitem__)


def one_hot(data: Log | Counts) -> Floats:
    """The features of the tabular case."""
    _require_listed(data)
    S, A = len(data.states), len(data.actions)
    require_room(S * A, "d, for one-hot features,", "pass features=", limit=MAX_DIMENSION)
    return np.eye(S * A).reshape(S, A, -1)


def three_axes(features: ArrayLike) -> Floats:
    """The features as an array [states, actions, d] of a dimension that is within the limit."""
    table = floats(features, "the features")
    if table.ndim != 3 or not table.size:
        raise InputError(f"the features have shape {table.shape}; give [states, actions, d]")
    require_room(table.shape[2], "the dimension d", "use fewer features", limit=MAX_DIMENSION)
    return table


def with_all_actions(log: Log, size: int) -> Log:
    """The log with the actions 0..size − 1, if its own are some of those numbers."""
    numbers = _numbers(log.actions, size, "actions")
    return log if numbers is None else replace(log, action=numbers[log.action], actions=range(size))


def _require_listed(data: Log | Counts) -> None:
    if isinstance(data, Log) and not data.tabular:
        raise InputError(
            "the log's states are continuous; pass features=, a function of them. If you have "
            "feature vectors, log each [actions, d] array as a state, and pass lambda s: s"
        )


def _with_all_states(log: Log, size: int) -> Log:
    """The log with the states 0..size − 1, if its own are some of those numbers."""
    numbers = _numbers(log.states, size, "states")
    if numbers is None:
        return log
    after = np.where(log.next_state < 0, log.next_state, numbers.take(log.next_state, mode="clip"))
    return replace(log, state=numbers[log.state], next_state=after, states=range(size))


def _numbers(labels: Labels, size: int, kind: str) -> Ints | None:
    """The labels as indices, where a log misses some of those that the features list."""
    if len(labels) > size or not all(str(label).isdecimal() for label in labels):
        return None
    numbers = np.array([int(str(label)) for label in labels])
    if len(labels) == size and (np.diff(numbers) < 0).any():
        raise InputError(
            f"the log's {kind} are numbers out of order, so it is unclear which features are "
            "whose; sort the labels"
        )
    return numbers if len(labels) < size and numbers.max() < size else None
