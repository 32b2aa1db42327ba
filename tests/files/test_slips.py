"""The slips that people make with paths, options, columns and hand-edited files."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import ocerl
from ocerl import InputError
from ocerl.cli.main import COMMANDS

MACHINE = Path(__file__).resolve().parents[2] / "examples" / "machine.csv"
SOLVE = "solve machine.csv -H 4 --risk cvar:0.5 --objective static"
FIT = "fit log.csv -H 4 --risk cvar:0.5 --objective static --reward-range 0 1"


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    """Work in a folder that holds a model and a log of it."""
    monkeypatch.chdir(tmp_path)
    model = ocerl.read_model(shutil.copy(MACHINE, tmp_path), horizon=4, start="new")
    sampled = ocerl.Log.sample(model, episodes=300)
    ocerl.write_log(sampled, "log.csv")
    return sampled


def test_an_output_destroys_no_data(run):
    run(SOLVE, "--start new -o policy.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "overwrite the input" in run(FIT, "--policy policy.json -o policy.json", fails=True)
    assert "a policy is JSON" in run(FIT, "-o machine.csv", fails=True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_bad_output_is_refused_before_the_input_is_read(run):
    Path("log.csv").unlink()
    assert "there is no folder" in run(FIT, "-o absent/policy.json", fails=True)


def test_a_read_only_file_stays(log, monkeypatch):
    Path("kept.csv").write_text("precious")
    monkeypatch.setattr(os, "access", lambda path, _: path.name != "kept.csv")  # Binds root too.
    with pytest.raises(InputError, match="it is read-only"):
        ocerl.write_log(log, "kept.csv")
    assert Path("kept.csv").read_text() == "precious"


def test_paths_may_begin_at_home(log, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    ocerl.write_log(log, "~/log.tsv")
    assert (home / "log.tsv").read_text().startswith("episode\tstep\t")
    assert ocerl.read_log("~/log.tsv", horizon=4).episodes == 300


def test_a_log_is_written_only_under_a_true_name(log):
    with pytest.raises(InputError, match="end the name in"):
        ocerl.write_log(log, "book.xlsx")
    with pytest.raises(InputError, match="a Log, then a path"):
        ocerl.write_log("log.csv", log)
    with pytest.raises(InputError, match="not the name of a file"):
        ocerl.load_policy(None)


def test_counts_may_have_exponents(run):
    assert run(SOLVE, "--start new -H 1e1 --json")["horizon"] == 10
    assert "a whole number" in run(SOLVE, "--start new -H 2.5", fails=True)


def test_chances_of_starts(run):
    fractions = run(SOLVE, "--start new=1/4 --start worn=3/4 --json")
    assert fractions == run(SOLVE, "--start new=0.25 --start worn=0.75 --json")
    assert "--start new=-1 lacks" in run(SOLVE, "--start new=-1 --start worn=2", fails=True)


def test_fit_takes_a_budget_grid(run, log):
    options = {"objective": "static", "reward_range": (0, 1), "method": "sets"}
    coarse = ocerl.learn(log, "cvar:0.5", epsilon=0.4, **options).certified_value
    assert run(FIT, "--method sets --epsilon 0.4 --json")["certified_value"] == pytest.approx(
        coarse
    )
    assert run(FIT, "--method sets --json")["certified_value"] > coarse


@pytest.mark.parametrize("name", ["terminted", "is_terminal", "Termination", "dones"])
def test_a_near_miss_of_terminated_is_not_skipped(name, saved):
    path = saved(f"state,action,next_state,probability,reward,{name},note\na,x,a,1,1,true,\n")
    with pytest.raises(InputError, match=f"'{name}' mean terminated"):
        ocerl.read_model(path, horizon=3, start="a")
    model = ocerl.read_model(path, horizon=3, start="a", columns={"terminated": name})
    assert ocerl.plan(model, "mean", objective="static").value == 1


def test_the_episode_numbered_from_0_is_named(saved):
    path = saved("episode,step,state,action,reward\n1,1,a,x,0\n2,1,a,x,0\n7,0,a,x,0\n")
    with pytest.raises(InputError, match="no step 0, at which episode '7' begins"):
        ocerl.read_log(path, horizon=2)


@pytest.mark.parametrize(
    ("typed", "slip", "message"),
    [('"offset"', '"ofset"', "unknown field 'ofset'"), ('"version": 2,', "", "lacks a version")],
)
def test_slips_in_a_policy(typed, slip, message, run, saved):
    run(SOLVE, "--start new -o policy.json")
    with pytest.raises(InputError, match=message):
        ocerl.load_policy(saved(Path("policy.json").read_text().replace(typed, slip)))


def test_pandas_needs_no_pyarrow(monkeypatch):
    pandas = pytest.importorskip("pandas")

    def without_pyarrow(column):
        raise ImportError("pyarrow is required")

    monkeypatch.setattr(pl, "from_pandas", without_pyarrow)
    frame = pandas.read_csv("log.csv").convert_dtypes()
    ours, theirs = (ocerl.read_log(source, horizon=4) for source in ("log.csv", frame))
    assert (ours.states, ours.actions) == (theirs.states, theirs.actions)
    for column in ("state", "action", "reward", "next_state"):
        assert np.array_equal(getattr(ours, column), getattr(theirs, column))
    points = pandas.DataFrame({"episode": 0, "step": [0, 1], "action": "x", "reward": 0.5})
    points["state"] = list(np.array([[0.5, 0.25], [0.5, 0.75]]))
    read = ocerl.read_log(points, horizon=2)
    assert read.states[read.state].tolist() == [[0.5, 0.25], [0.5, 0.75]]


def test_whole_floats_in_arrays_are_the_integer_labels():
    read = ocerl.Log.from_arrays([[0.0, 1.0]], [[1.0, 2.0]], [[0, 1]])
    assert list(map(str, [*read.states, *read.actions])) == ["0", "1", "1", "2"]
    with pytest.raises(InputError, match="actions has a missing label"):
        ocerl.Log.from_arrays([[0, 1]], [[0, None]], [[0, 1]])


def test_a_negative_seed_is_named():
    with pytest.raises(InputError, match="seed must be"):
        ocerl.Log.sample(ocerl.instances.appendix_f(horizon=2), episodes=1, seed=-1)
    with pytest.raises(InputError, match="seed must be"):
        ocerl.compare(lambda problem: problem.q, "doce-pvi", seed=-1)


def test_a_plot_is_refused_at_its_end(run):
    sizes = "--risk mean -S 3 -A 2 -K 1e9 --c-star 2 --delta 0.05"
    assert "not 1.5" in run("bound oce-3.1 -H 3", sizes, "--plot delta 0.1 1.5", fails=True)


def test_a_name_that_the_system_refuses(log):
    with pytest.raises(InputError, match="cannot write"):
        ocerl.write_log(log, "x" * 300 + ".csv")


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_no_python_types(command, run):
    assert not re.search(
        r"<(bool|str|int|float|path|list|tuple)|\{[A-Za-z_]+\}", run(command, "--help")
    )


@pytest.mark.parametrize("column", ["state", "action"])
def test_a_word_in_two_spellings_is_refused(column):
    """Kept apart, rows that were retyped after a loss would leave `run` with only its gains."""
    rows = {"state": "s", "action": "go", "reward": [1, 0, 1, 0]}
    with pytest.raises(InputError, match=f"'RUN' and 'run' may be one {column} or two"):
        ocerl.read_log(rows | {column: ["run", "RUN", "AA", "Aa"]}, horizon=1)
    with pytest.warns(UserWarning, match=f"'AA' and 'Aa' count as two {column}s"):
        ocerl.read_log(rows | {column: ["run", "run", "AA", "Aa"]}, horizon=1)
