"""`ocerl solve` and `ocerl evaluate` with discounts, terminal values and no horizon."""

import json
from pathlib import Path

import pytest

import ocerl
from ocerl.cli.main import main

MACHINE = Path(__file__).resolve().parents[2] / "examples/machine.csv"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(command, options, *, fails=False):
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), str(MACHINE), "--start", "new", *options.split()])
        out, error = capsys.readouterr()
        assert bool(stop.value.code) == fails, error
        return error if fails else json.loads(out) if "--json" in options else out

    return run_command


def test_a_discounted_policy_is_evaluated_at_its_own_discount(run):
    solved = run(
        "solve", "-H 5 --discount 0.9 --risk cvar:0.25 --objective static -o p.json --json"
    )
    assert solved["value"] == pytest.approx(3.31761232, abs=1e-8)
    assert solved["exact"] and solved["discount"] == 0.9
    assert run("evaluate p.json", "--json")["value"] == pytest.approx(solved["value"])
    assert run("evaluate p.json", "--discount 1 --json")["value"] > 4


@pytest.mark.parametrize("objective", ["static", "dynamic"])
def test_a_policy_with_no_horizon_is_saved_and_evaluated(run, objective):
    options = f"--discount 0.6 --risk cvar:0.25 --objective {objective} -o p.json"
    solved, scored = run("solve", f"{options} --json"), run("evaluate p.json", "--json")
    assert solved["horizon"] is scored["horizon"] is None
    assert solved["value"] - 1e-9 <= scored["value"] <= scored["upper"] <= solved["upper"] + 1e-9
    assert run("evaluate p.json", "-H 1 --json")["value"] == 1
    text = run("solve", options)
    assert "no horizon, a discount of 0.6" in text
    assert ("between" in text) == (objective == "static")
    assert objective == "static" or len(ocerl.load_policy("p.json").table) == 1


def test_a_terminal_value_from_a_file(run):
    Path("end.csv").write_text("state,value\nnew,10\n")
    options = "--terminal-value end.csv --json"
    solved = run("solve", f"-H 1 --discount 0.5 --risk mean --objective static -o p.json {options}")
    assert solved["value"] == run("evaluate p.json", options)["value"] == 1 + 0.5 * 0.7 * 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "missing option --horizon"),
        ("--discount 1", "missing option --horizon"),
        ("--discount 1.5", "discount must be in (0, 1]"),
        ("-H 100000", "shorten the horizon to"),
    ],
)
def test_refusals(run, options, message):
    assert message in run("solve", f"--risk cvar:0.1 --objective static {options}", fails=True)


@pytest.mark.parametrize("discount", [None, 0.9])
def test_the_value_in_python_has_the_discount_that_the_command_prints(run, discount):
    option = f"--discount {discount}" if discount else ""
    run("solve", f"-H 3 --risk mean --objective static -o p.json {option}")
    mdp, policy = ocerl.read_model(MACHINE, horizon=3, start="new"), ocerl.load_policy("p.json")
    value = ocerl.evaluate(mdp, policy, "mean", objective="static", discount=discount)
    assert value.discount == run("evaluate p.json", "--json")["discount"] == (discount or 1)
