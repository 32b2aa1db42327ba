"""Model files, through `ocerl solve`."""

import pytest

from ocerl import InputError, read_model
from ocerl.files.models import read_terminal_value

HEADER = "state,action,next_state,probability,reward"
COIN = f"{HEADER}\ns,A,win,0.5,1\ns,A,lose,0.5,0\ns,B,lose,1,0.4\n"
LOOPS = f"{HEADER},terminated\n0,a,0,0.25,0,0\n0,a,0,0.25,0,0\n0,a,1,0.5,1,1\n1,a,1,1,1,0\n"
BY_STEP = f"{HEADER},step\ns,a,t,1,1,0\nt,a,s,1,10,1\nt,b,s,1,20,1\ns,a,s,1,300,2\n"


def lottery(*outcomes):
    return HEADER + "".join(f"\ns,a,end,{p},{reward}" for reward, p in outcomes)


@pytest.mark.parametrize("objective", ["static", "dynamic"])
@pytest.mark.parametrize(
    ("model", "risk", "value"),
    [
        (COIN, "cvar:0.5", 0.4),
        (COIN, "mean", 0.5),
        (lottery(*((k, "1/7") for k in range(1, 8))), "cvar:0.3", 11 / 7),
        (lottery((0, 0.1), (1, 0.9)), "cvar:0.25", 0.6),
        (lottery((40, 0.5), (41, 0.5)), "entropic:-20", 40.034657),
        (lottery((1, 0.6000000238418579), (0, 0.4000000059604645), (9, 0)), "mean", 0.6),
    ],
)
def test_one_step(model, risk, value, objective, saved, run):
    result = run(
        "solve", saved(model), f"-H 1 --start s --risk {risk} --objective {objective} --json"
    )
    assert result["value"] == pytest.approx(value, abs=1e-6)


@pytest.mark.parametrize("flag", ["terminated", "Done"])
@pytest.mark.parametrize(("risk", "value"), [("mean", 7 / 8), ("cvar:0.25", 0.5)])
def test_repeated_rows_and_termination(risk, value, flag, saved, run):
    path = saved(LOOPS.replace("terminated", flag))
    result = run("solve", path, f"-H 3 --start 0 --risk {risk} --objective static --json")
    assert result["value"] == pytest.approx(value)


def test_the_summary_names_the_tail_and_the_terminal_states(saved, run):
    text = run("solve", saved(COIN), "-H 2 --start s --risk cvar:0.05 --objective static")
    assert "mean of the worst 5%" in text
    assert "have no rows: lose, win" in text


def test_a_random_start_is_covered_by_the_risk(saved, run):
    options = "-H 1 --start s=0.75 --start win=0.25 --risk cvar:0.5 --objective dynamic --json"
    assert run("solve", saved(COIN), options)["value"] == pytest.approx(0.2)


def test_without_a_lattice_the_value_is_a_range(saved, run):
    path, exact = saved(lottery((1, 0.25), (2**0.5, 0.75))), (1 + 2**0.5) / 2
    result = run(
        "solve", path, "-H 1 --start s --risk cvar:0.5 --objective static --epsilon 0.1 --json"
    )
    assert exact - 0.1 < result["value"] <= exact < result["upper"] < exact + 2 * 0.1


@pytest.mark.parametrize(("horizon", "value"), [(2, 21), (3, 321)])
def test_steps(horizon, value, saved, run):
    options = f"-H {horizon} --start s --risk mean --objective dynamic --json"
    assert run("solve", saved(BY_STEP), options)["value"] == value


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lottery((0, 0.5), (1, 0.3), (2, 0.1)), "state s, action a is 0.9"),
        (lottery((0, 1.5), (1, -0.5)), "row 2 (and 1 more): probability is '1.5'"),
        (lottery((0, 0.5), ("nan", 0.5)), "row 3: reward is 'nan'"),
        (COIN.replace("win", ""), "row 2: next_state is blank"),
        (COIN.replace("win", "S"), "row 2: next_state 'S' has no rows, but 's' has"),
        (COIN.replace("\ns,", "\nx,"), "the start 's' is not a state"),
        (BY_STEP.replace("s,a,s,1,300", "t,a,s,1,300"), "state s can be reached at step 2"),
        (BY_STEP.replace("300,2", "300,3"), "no step 3"),
    ],
)
def test_bad_models(model, message, saved, run):
    options = "-H 3 --start s --risk mean --objective dynamic"
    assert message in run("solve", saved(model), options, fails=True)


def test_the_model_is_not_overwritten_by_its_policy(saved, run):
    path = saved(COIN)
    options = "-H 1 --start s --risk mean --objective dynamic -o"
    assert "overwrite the input" in run("solve", path, options, path, fails=True)
    assert path.read_text() == COIN


def two_states(live, last):
    return f"{HEADER}\ngo,a,{live},1,0\n{live},a,{live},0.5,1\n{live},a,{last},0.5,0\n"


@pytest.mark.parametrize(
    ("live", "slip"),
    [("worn", x) for x in ("wron", "wor", "wornn", "warn", "owrn", "WORN")]
    + [("new", "nwe"), ("new", "nw"), ("worn 2", "wron 2"), ("very_low", "very low"), (1, "1.0")],
)
def test_a_misspelt_next_state_does_not_become_terminal(live, slip, saved):
    with pytest.raises(InputError, match=f"row 4: next_state '{slip}' has no rows, but '{live}'"):
        read_model(saved(two_states(live, slip)), horizon=3, start="go")


@pytest.mark.parametrize(
    ("live", "last"),
    [("s1", "s10"), (12, 21), ("bin_A", "bin_B"), ("stageA", "stageB"), ("a", "b"), ("low", "own")],
)
def test_a_series_of_labels_is_no_slip(live, last, saved):
    model = read_model(saved(two_states(live, last)), horizon=3, start="go")
    assert list(map(str, model.terminal_states)) == [str(last)]


def test_a_misspelt_state_does_not_take_an_action_away(saved):
    with pytest.raises(InputError, match="row 5: nothing leads to state 'wron'"):
        read_model(saved(two_states("worn", "end") + "wron,mend,go,1,0\n"), horizon=3, start="go")


def test_terminal_values(saved):
    assert read_terminal_value(saved("Value;State\n0,5;2\n-1;1\n")) == {2: 0.5, 1: -1}
    with pytest.raises(InputError, match="row 4: state 'a' is also in row 2"):
        read_terminal_value(saved("state,value\na,1\nb,2\na,1\n"))
