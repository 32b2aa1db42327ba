"""Models from inputs as people hold them: each gives the clean input's value, or a refusal."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import coo_array, csr_array, csr_matrix

import ocerl
from ocerl import MDP, InputError

RNG = np.random.default_rng(0)
P, R = RNG.dirichlet(np.ones(3), size=(3, 2)), RNG.random((3, 2))
BY_NEXT = RNG.random((3, 2, 3))
ALLOWED = np.array([[True, False], [True, True], [False, True]])
COLUMNS = {
    "state": [0, 0, 1],
    "action": [0, 0, 0],
    "next_state": [0, 1, -1],
    "probability": [0.5, 0.5, 1],
    "reward": [1, 0, 2],
}


def values(mdp):
    return ocerl.plan(mdp, "cvar:0.5", objective="dynamic").values


def arrays(P=P, R=R, start=0, **options):
    return MDP.from_arrays(P, R, horizon=3, start=start, **options)


def listed(**changes):
    options = {"horizon": 2, "start": "a", "states": ["a", "b"], "actions": ["x"]}
    return MDP.from_outcomes(**COLUMNS | options | changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"next_state": [0, 0.9999999999999999, -1]}, r"next_state\[1\] is 0.9999999999999999"),
        ({"next_state": [0, np.nan, -1]}, r"next_state\[1\] is nan"),
        ({"next_state": np.array([0, 2**32, -1])}, r"next_state\[1\] is 4294967296"),
        ({"next_state": [0, 1, -2]}, "from -1 to 1"),
        ({"action": [0, -1, 0]}, r"action\[1\]"),
        ({"state": ["a", "a", "b"]}, "state must be .* numbers"),
        ({"step": [1, 1.5, 2]}, r"step\[1\] is 1.5"),
        ({"step": [0, 0, 1]}, r"step\[0\] is 0"),
        ({"step": [1, 1, 3]}, "no step 2"),
        ({"step": [1, 1, 2], "horizon": None}, "needs a horizon"),
        ({"reward": [1, 0]}, "one length"),
        ({key: [column] for key, column in COLUMNS.items()}, "flat"),
        ({"reward": np.ma.array([1, 0, 2], mask=[0, 1, 0])}, "reward has masked"),
        ({"state": np.ma.array([0, 0, 1], mask=[0, 1, 0])}, "state has masked"),
        ({"reward": np.array([1j, 0, 2])}, "complex"),
        ({"states": ["a", "a"]}, "distinct"),
        ({"states": [1, 1.0]}, "distinct"),
        ({"states": ["a", np.nan]}, "missing"),
        ({"states": {"a", "b"}}, "in order"),
        ({"states": 2}, "as a list"),
        ({"start": {"a": "half"}}, "chance of the start"),
        ({"start": np.ma.array([1, 0], mask=[1, 0])}, "masked"),
        ({"start": [1]}, "start has 1 entries"),
    ],
)
def test_bad_outcomes_are_refused_by_place(change, message):
    with pytest.raises(InputError, match=message):
        listed(**change)


def test_whole_floats_are_indices():
    assert np.array_equal(values(listed(next_state=[0.0, 1.0, -1.0])), values(listed()))


def test_steps_past_the_horizon_are_counted():
    assert listed(step=[1, 1, 2], horizon=1).rows_left_out == 1
    assert listed(step=[1, 1, 2]).rows_left_out == listed().rows_left_out == 0


def test_the_last_step_keeps_where_it_leads():
    last = listed(step=[1, 1, 2], next_state=[1, 1, 0]).step(2)
    assert last.backup(ocerl.Mean(), np.array([10.0, 0]))[1, 0] == 12


def test_a_model_keeps_its_own_labels_and_start():
    states, start, allowed = ["a", "b", "c"], np.array([1.0, 0, 0]), ALLOWED.copy()
    mdp = arrays(states=states, start=start, allowed=allowed)
    states.reverse()
    start[:], allowed[:] = 1 / 3, True
    assert (mdp.states, mdp.start.tolist()) == (["a", "b", "c"], [1, 0, 0])
    assert np.array_equal(mdp.step(1).allowed, ALLOWED)


@pytest.mark.parametrize(
    ("states", "start"),
    [
        ([1, 2, 3], 2.0),
        ([1.0, 2.0, 3.0], np.int64(2)),
        (["1.0", "2.0", "3.0"], 2),
        ([(0, 0), (0, 1), (1, 1)], (0, 1)),
        ([(0, 0), (0, 1), (1, 1)], np.array([0, 1])),
        (np.array([[0, 0], [0, 1], [1, 1]]), (0.0, True)),
        ([(0, 0, 1), (1, 0, 0), (0, 1, 0)], (1, 0, 0)),
        ([1, 2, 3], {2: 0.5, "2": 0.5}),
        ([1, 2, 3], (0, 1, 0)),
        ([1, 2, 3], np.array(2)),
    ],
)
def test_a_start_is_found_however_it_is_spelt(states, start):
    assert arrays(states=states, start=start).start.tolist() == [0, 1, 0]


def test_a_series_of_starts_goes_by_its_index():
    pd = pytest.importorskip("pandas")
    shares = pd.Series(["c", "c", "c", "a", "a", "b"]).value_counts(normalize=True)
    assert arrays(states="abc", start=shares).start == pytest.approx([2 / 6, 1 / 6, 3 / 6])
    assert arrays(states="abc", start=pd.Series([0, 1, 0])).start.tolist() == [0, 1, 0]


def test_the_added_start_state_has_a_name_of_its_own():
    assert len(set(arrays(states=["start", "b", "c"], start="b").with_start_step().states)) == 4


@pytest.mark.parametrize("rewards", [R, BY_NEXT])
def test_an_action_is_forbidden_by_minus_infinity_or_a_mask(rewards):
    expected = values(arrays(R=rewards, allowed=ALLOWED))
    hidden, kernel = np.zeros(rewards.shape, dtype=bool), np.where(ALLOWED[..., None], P, np.nan)
    hidden[~ALLOWED] = True
    for mdp in (
        arrays(kernel, np.where(hidden, -np.inf, rewards)),
        arrays(kernel, np.where(hidden, np.nan, rewards), allowed=ALLOWED),
        arrays(R=np.ma.array(rewards + 9 * hidden, mask=hidden)),
        arrays(R=list(np.ma.array(rewards + 9 * hidden, mask=hidden))),
    ):
        assert np.array_equal(values(mdp), expected)


def test_an_action_may_be_forbidden_at_one_step():
    rewards = np.tile([0.0, 1], (3, 3, 1))
    rewards[1, :, 1] = -np.inf
    assert values(arrays(np.stack([P] * 3), rewards))[0] == pytest.approx(2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"R": np.where([[1], [0], [0]], -np.inf, R)}, "every reward of state 0"),
        ({"R": np.where([1, 0, 0], -np.inf, BY_NEXT)}, r"R\[0, 0, 0\] is -inf"),
        ({"P": np.ma.masked_greater(P, 0.5)}, "sum of the probabilities"),
        ({"allowed": ALLOWED * 0.5}, r"allowed\[0, 0\] is 0.5"),
        ({"P": [csr_array(P[:, 0]), csr_array(P[:2, 1])]}, "matrix for each action"),
        ({"P": csr_array(P.reshape(6, 3)[:5])}, "sparse P"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        arrays(**change)


@pytest.mark.parametrize("sparse", [csr_array, csr_matrix, coo_array])
def test_one_sparse_matrix_for_each_action(sparse):
    kernels, rewards = ([sparse(table[:, a]) for a in range(2)] for table in (P, BY_NEXT))
    assert values(arrays(kernels)) == pytest.approx(values(arrays()))
    assert values(arrays(kernels, rewards)) == pytest.approx(values(arrays(R=BY_NEXT)))


@pytest.fixture
def gym():
    return pytest.importorskip("gymnasium")


def test_a_wrapper_that_changes_the_environment_is_named(gym):
    lake = gym.make("FrozenLake-v1")
    clipped = gym.wrappers.RecordEpisodeStatistics(gym.wrappers.ClipReward(lake, -1, 0.5))
    for env, horizon, message in (
        (clipped, 20, "ClipReward"),
        (lake, 400, "TimeLimit .* horizon=100"),
        (lake, None, "TimeLimit"),
        (gym.wrappers.TimeLimit(lake, 5), 6, "horizon=5"),
    ):
        with pytest.raises(InputError, match=message):
            MDP.from_gymnasium(env, horizon=horizon)
    for env, horizon, value in ((lake, 100, 0.7442), (lake.unwrapped, 400, 0.8235)):
        best = ocerl.plan(MDP.from_gymnasium(env, horizon=horizon), "mean", objective="static")
        assert best.value == pytest.approx(value, abs=1e-4)


def test_a_table_that_leaves_out_part_of_the_environment_is_refused(gym):
    taxi = pytest.importorskip("gymnasium.envs.toy_text.taxi").TaxiEnv()
    taxi.fickle_passenger = True
    with pytest.raises(InputError, match="fickle"):
        MDP.from_gymnasium(taxi, horizon=5)


def test_tuple_spaces_list_tables_and_spaces_that_start_at_one(gym):
    Discrete, Tuple = gym.spaces.Discrete, gym.spaces.Tuple

    def moves(here, there):
        return [[(1.0, here, 1, False)], [(1.0, there, 2, False)]]

    pairs = Tuple([Discrete(2)] * 2)
    for table, space, start in (
        ({(0, 0): moves((0, 0), (1, 1))}, pairs, (0, 0)),
        ([moves(0, 1), []], Discrete(2), 0),
        ({1: moves(1, 2)}, Discrete(2, start=1), 1),
    ):
        env = SimpleNamespace(P=table, observation_space=space, action_space=Discrete(2))
        best = ocerl.plan(
            MDP.from_gymnasium(env, horizon=3, start=start), "mean", objective="static"
        )
        assert (best.value, best.policy.begin().act(start)) == (4, 0)
    for table, message in (([moves(0, 0)], "not in its observation"), ([[[(1, 0)]]], "tuples")):
        with pytest.raises(InputError, match=message):
            MDP.from_gymnasium(
                SimpleNamespace(P=table, observation_space=pairs), horizon=1, start=0
            )
