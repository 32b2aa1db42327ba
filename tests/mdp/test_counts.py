import numpy as np
import pytest
from scipy.stats import chisquare

import ocerl
from ocerl.instances import random_mdp


def drawn_in_parts(mdp, **options):
    return ocerl.Counts.sample(mdp, **options)


def split_afterwards(mdp, *, parts, **options):
    return ocerl.Counts.sample(mdp, **options).counts(parts=parts)


both_ways = pytest.mark.parametrize("sample", [drawn_in_parts, split_afterwards])


@both_ways
@pytest.mark.parametrize("successors", [None, 2])
@pytest.mark.parametrize("trials", [None, 3])
def test_parts_are_whole_episodes_and_add_up(sample, successors, trials):
    mdp = random_mdp(S=30, A=2, horizon=3, successors=successors)
    table = sample(mdp, episodes=1001, trials=trials, parts=(0.3, 0.2, 0.5))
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


@both_ways
def test_parts_are_independent(sample):
    mdp = random_mdp(S=2, A=2, horizon=2)
    halves = sample(mdp, episodes=20, trials=20_000, parts=2).parts
    first, second = (half.visits(2)[:, 0, 0] for half in halves)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.03
    assert first.var() == pytest.approx(first.mean() * (1 - first.mean() / 10), rel=0.05)


def test_a_later_split_has_the_law_of_separate_episodes():
    """Two episodes that may end early: the pair of their tables has the product law."""
    columns = [0, 0, 0, 1, 1], [0] * 5, [0, 1, -1, 0, 1], [0.5, 0.3, 0.2, 0.6, 0.4], [0] * 5
    mdp = ocerl.MDP.from_outcomes(*columns, horizon=3, start=[0.5, 0.5], states="ab", actions="x")
    parts = split_afterwards(mdp, episodes=2, trials=40_000, parts=2).parts
    paths = [sum(3**h * part.visits(h + 1)[..., 0] @ [1, 2] for h in range(3)) for part in parts]
    moves = np.array([[1, 0, 0], [0.2, 0.5, 0.3], [0, 0.6, 0.4]])
    law = np.einsum("i,ij,jk->kji", [0, 0.5, 0.5], moves, moves).ravel()
    expected = 40_000 * np.outer(law, law).ravel()
    seen = np.bincount((27 * paths[0] + paths[1]).astype(int), minlength=27**2)
    assert not seen[expected == 0].any()
    assert chisquare(seen[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_a_later_split_is_exact_as_far_as_floats_count():
    mdp = random_mdp(S=3, A=2, horizon=3)
    for part in split_afterwards(mdp, episodes=2**53, parts=2).parts:
        assert part.visits(3).sum() == 2**52
    assert not ocerl.Counts.sample(mdp, episodes=2**54).divisible


@pytest.mark.parametrize("episodes", [1, 10**18 - 1])
def test_no_episode_is_lost_to_rounding(episodes):
    table = ocerl.Counts.sample(random_mdp(S=2, A=2, horizon=2), episodes=episodes, parts=7)
    assert sum(part.episodes for part in table.parts) == episodes


def test_bad_parts_and_steps_are_refused():
    mdp = random_mdp(S=2, A=2, horizon=2)
    for parts in (0, 1.5, (0.5, 0.6), (-1, 2), ()):
        with pytest.raises(ocerl.InputError, match="parts"):
            ocerl.Counts.sample(mdp, episodes=10, parts=parts)
    table = ocerl.Log.sample(mdp, episodes=10).counts()
    assert not table.divisible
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
