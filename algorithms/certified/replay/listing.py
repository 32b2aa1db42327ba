"""Turn a small sampled count table back into episodes, which replay better than a flow does."""

from typing import Any

import numpy as np

from ocerl.base.arrays import Ints
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log

_MOST_ROWS = 500_000


def can_list(counts: Counts) -> bool:
    """Whether `listed` applies. That is settled before any outcome is drawn."""
    small = counts.episodes * counts.horizon <= _MOST_ROWS
    return small and counts.markov_logger and not counts.batch and not counts.parts


def listed(counts: Counts, seed: int) -> Log:
    """Episodes that have this table, with the law that they would have had.

    The logger looked only at the step and the state. So given the table, the rows of each step
    and state continue the episodes that arrived there in a uniformly random matching.
    """
    episode = np.arange(counts.episodes)
    at: Ints = np.arange(len(counts.states)).repeat(counts.start.astype(np.int64))
    columns = []
    for h, step in enumerate(counts.steps, 1):
        row, outcome, count = step.laws.entries
        entry = np.arange(len(row)).repeat(count.astype(np.int64))
        # With the seed alone, all tables of one size would be matched by the same permutation.
        rng = np.random.default_rng([seed, h, int(entry @ np.arange(len(entry)))])
        shuffled = rng.permutation(len(at))
        episode = episode[shuffled[at[shuffled].argsort(kind="stable")]]
        state, action = np.divmod(row[entry], len(counts.actions))
        after = step.next_state[outcome[entry]]
        columns.append((episode, np.full(len(entry), h), state, action, step.rewards[entry], after))
        episode, at = episode[after >= 0], after[after >= 0]
    number, *rows = map(np.concatenate, zip(*columns, strict=True))
    order, names = (
        number.argsort(kind="stable"),
        ("step", "state", "action", "reward", "next_state"),
    )
    by_name: dict[str, Any] = {
        name: column[order] for name, column in zip(names, rows, strict=True)
    }
    return Log(**by_name, states=counts.states, actions=counts.actions, horizon=counts.horizon)
