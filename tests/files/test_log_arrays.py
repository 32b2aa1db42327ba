"""Logs from arrays, and their count tables."""

from collections import Counter

import numpy as np
import pytest

from ocerl.base.errors import InputError
from ocerl.mdp.log import Log
from ocerl.mdp.step import UNKNOWN


def test_labels_and_last_states():
    arrays = [["stay", "go"]], [[0, 1.5]]
    log = Log.from_arrays([["b", "a", "c"]], *arrays)
    assert [log.states[s] for s in log.next_state] == ["a", "c"]
    assert [log.actions[a] for a in log.action] == ["stay", "go"]
    assert Log.from_arrays([["b", "a"]], *arrays).next_state.tolist() == [0, UNKNOWN]


def test_vector_states():
    points = np.random.default_rng(0).random((4, 3, 2))
    log = Log.from_arrays(points, np.zeros((4, 2), dtype=int), np.zeros((4, 2)))
    assert np.array_equal(log.states[log.state], points[:, :2].reshape(-1, 2))
    assert np.array_equal(log.states[log.next_state], points[:, 1:].reshape(-1, 2))
    assert log.episode.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        (([[0, 1]], [[0, 0]], [[0, np.nan]]), r"rewards\[0, 1\] is nan"),
        (([[[np.inf]]], [[0]], [[0]]), r"states\[0, 0, 0\] is inf"),
        (([[0]], [[0, 0]], [[0, 0]]), "have shapes"),
        (([[0], [0, 1]], [[0], [0]], [[0], [0]]), "differ in length"),
    ],
)
def test_bad_arrays(arrays, message):
    with pytest.raises(InputError, match=message):
        Log.from_arrays(*arrays)


@pytest.mark.parametrize("levels", [3, 10**9])
def test_counts_match_a_plain_tally(levels):
    rng, shape = np.random.default_rng(1), (4000, 3)
    rewards = rng.integers(levels, size=shape) / levels - 0.5
    log = Log.from_arrays(rng.integers(4, size=shape), rng.integers(2, size=shape), rewards)
    counts, found = log.counts(), {}
    for h, step in enumerate(counts.steps, 1):
        for row, outcome, n, reward in zip(*step.laws.entries, step.rewards, strict=True):
            found[h, *divmod(row, 2), step.next_state[outcome], reward] = n
    rows = zip(log.step, log.state, log.action, log.next_state, log.reward, strict=True)
    assert found == Counter(rows)
    assert np.array_equal(counts.start, np.bincount(log.state[::3]))
