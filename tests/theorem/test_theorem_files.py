"""`--theorems FILE.py`."""

import json
import sys

import pytest

from ocerl.cli.main import main

MINE = """\
from sympy import sqrt
import ocerl
from my_constants import SCALE

print("loading")
THEOREMS = [ocerl.Theorem("mine", bound=lambda H, K: SCALE * H / sqrt(K), learner="doce-pvi")]
LEMMA = ocerl.Claim(
    id="my-lemma",
    title="A square is at least its root",
    statement="x² ≥ x for x ≥ 0.",
    verdict="refuted",
    cause="It fails below 1.",
    evidence=(ocerl.Evidence(ocerl.Kind.WITNESS, lambda _: ocerl.Finding(0.25 < 0.5, "x = 1/2")),),
)
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    (tmp_path / "my_constants.py").write_text("SCALE = 2\n")

    def ran(command, text=MINE, file="mine.py"):
        (tmp_path / "mine.py").write_text(text, encoding="utf-8")
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), "--theorems", file])
        return stop.value.code, *capsys.readouterr()

    return ran


def test_the_calculators_commands_take_the_file(run):
    bound = json.loads(run("bound mine --risk mean -H 5 -K 400 --json")[1])
    assert (bound["printed"], bound["valid"], bound["verdict"]) == (0.5, None, "untested")
    episodes = json.loads(run("episodes mine --risk mean -H 5 --target 0.5 --json")[1])
    assert (episodes["printed"], episodes["episodes"]) == (400, None)
    assert "UNTESTED" in run("table theorems --risk mean --rows mine")[1]


def test_verify_lists_and_runs_theorems_and_claims(run):
    assert "Unpublished work: 1 refuted, 1 untested." in run("verify --list mine my-lemma")[1]
    code, out, _ = run("verify mine my-lemma --json")
    found = [(x["id"], x["verdict"], x["ok"]) for x in json.loads(out)["claims"]]
    assert code == 1 and found == [("mine", "refuted", False), ("my-lemma", "refuted", True)]


def test_an_error_in_the_learner_is_shown_with_its_line(run):
    text = "import ocerl\ndef learn(counts, risk):\n    return counts.vists(1)\n"
    text += "MINE = ocerl.Theorem('mine', bound=lambda: 0, learner=learn, risk='mean')\n"
    code, out, _ = run("verify mine", text)
    assert code == 1 and "mine: untested" in out
    assert "mine.py, line 3: AttributeError" in " ".join(out.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import ocerl\n\nx = (1,\n", "mine.py, line 3: SyntaxError"),
        ("def f():\n    return 1 / 0\nf()\n", "mine.py, line 2: ZeroDivisionError"),
        ("import sys\nsys.exit(0)\n", "mine.py, line 2: SystemExit"),
        ("import no_such_module\n", "mine.py, line 1: ModuleNotFoundError"),
        (MINE.replace('"doce-pvi"', '"dqn"'), "mine.py, line 6: unknown algorithm"),
        (MINE.replace("from sympy", "from math"), "mine.py, line 6: TypeError"),
        (MINE.replace('"mine"', '"oce-3.1"'), "declared twice: oce-3.1"),
        ("x = 1\n", "mine.py declares no theorem"),
    ],
    ids=range(8),
)
def test_an_error_in_the_file_is_one_line(run, text, message):
    code, out, error = run("verify --list", text)
    (line,) = error.removeprefix("loading\n").splitlines()
    assert (code, out) == (2, "") and line.startswith(f"error: {message}")


@pytest.mark.parametrize("file", ["missing.py", "."])
def test_the_path_must_be_a_python_file(run, file):
    assert "is no Python file" in run("verify --list", file=file)[2]
