import numpy as np
import pytest

import ocerl
from ocerl.instances import random_mdp


@pytest.mark.parametrize("successors", [None, 2])
@pytest.mark.parametrize("trials", [None, 3])
def test_parts_are_whole_episodes_and_add_up(successors, trials):
    mdp = random_mdp(S=30, A=2, horizon=3, successors=successors)
    table = ocerl.Counts.sample(mdp, episodes=1001, trials=trials, parts=(0.3, 0.2, 0.5))
    assert [part.episodes for part in table.parts] == [300, 200, 501]
    assert np.array_equal(sum(part.start for part in table.parts), table.start)
    for h in (1, 2, 3):
        weights = sum(part.step(h).laws.weights for part in table.parts)
        assert np.array_equal(weights, table.step(h).laws.weights)
    for part in (table, *table.parts):
        step = part.step(1)
        arrivals = step.laws.times(np.eye(30)[step.next_state]).sum(axis=-2)
        assert np.array_equal(arrivals, part.visits(2).sum(axis=-1))
        assert np.all(part.visits(3).sum(axis=(-1, -2)) == part.episodes)


def test_parts_are_independent():
    mdp = random_mdp(S=2, A=2, horizon=2)
    halves = ocerl.Counts.sample(mdp, episodes=20, trials=20_000, parts=2).parts
    first, second = (half.visits(2)[:, 0, 0] for half in halves)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    assert first.var() == pytest.approx(first.mean() * (1 - first.mean() / 10), rel=0.05)


@pytest.mark.parametrize("episodes", [1, 10**18 - 1])
def test_no_episode_is_lost_to_rounding(episodes):
    table = ocerl.Counts.sample(random_mdp(S=2, A=2, horizon=2), episodes=episodes, parts=7)
    assert sum(part.episodes for part in table.parts) == episodes


def test_bad_parts_and_steps_are_refused():
    mdp = random_mdp(S=2, A=2, horizon=2)
    for parts in (0, 1.5, (0.5, 0.6), (-1, 2), ()):
        with pytest.raises(ocerl.InputError, match="parts"):
            ocerl.Counts.sample(mdp, episodes=10, parts=parts)
    table = ocerl.Counts.sample(mdp, episodes=10)
    with pytest.raises(ocerl.InputError, match="parts=2"):
        table.counts(parts=2)
    for h in (0, -1, 3, 1.5):
        with pytest.raises(ocerl.InputError, match="no step"):
            table.visits(h)


def test_a_model_with_no_horizon_is_sampled_only_once_it_has_one():
    mdp = ocerl.MDP.from_arrays([[[1.0]]], [[1.0]], horizon=None, start=0)
    assert mdp.endless and mdp.step(10**9) is mdp.step(1)
    with pytest.raises(ocerl.InputError, match="with_horizon"):
        ocerl.Counts.sample(mdp, episodes=10)
    assert ocerl.Counts.sample(mdp.with_horizon(3), episodes=10).horizon == 3
