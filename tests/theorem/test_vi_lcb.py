"""examples/vi_lcb.py: a third paper's theorem, through public names alone."""

import ast
import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import hypergeom

import ocerl

PATH = Path(__file__).parents[2] / "examples" / "vi_lcb.py"
EXAMPLE = runpy.run_path(str(PATH))


def test_the_theorem_stands_and_the_slip_is_refuted(capsys):
    EXAMPLE["main"]()
    whole, slip = capsys.readouterr().out.split("Theorem('vi-lcb')")[1].split("variance-only")
    assert "Not refuted" in whole and "Those covered" in whole
    assert "Refuted at instance" in slip


def test_it_uses_public_names_alone():
    nodes = list(ast.walk(ast.parse(PATH.read_text(encoding="utf-8"))))
    assert not [x for x in nodes if isinstance(x, ast.ImportFrom) and "ocerl" in x.module]
    attributes = [x for x in nodes if isinstance(x, ast.Attribute)]
    used = {x.attr for x in attributes if getattr(x.value, "id", "") == "ocerl"}
    assert "Theorem" in used and used <= set(ocerl.__all__)


def test_the_bound_inverts_the_papers_condition_on_k():
    H, S, C, delta, accuracy = 10, 20, 2, 0.05, 0.5
    sizes = {"H": H, "S": S, "c_clipped": C, "delta": delta}
    K = ocerl.episodes_needed(EXAMPLE["VI_LCB"], target=accuracy, **sizes).printed
    needed = 12800 * 16 * H**3 * S * C * np.log(K * H / (delta / 12)) / accuracy**2
    assert K - 1 < needed <= K


def test_the_subsample_has_the_papers_size():
    counts = ocerl.Counts.sample(ocerl.instances.appendix_f(horizon=3), episodes=1e5, parts=2)
    N = counts.parts[1].visits(2).sum(axis=1)
    kept = EXAMPLE["trimmed"](counts, 0.01, 0).visits(2)
    assert (kept <= counts.parts[0].visits(2)).all() and kept.sum() > 0
    expected = np.maximum(N - 10 * np.sqrt(N * np.log(9 / 0.01)), 0)
    assert kept.sum(axis=1).tolist() == np.floor(expected).tolist()


@pytest.mark.parametrize("kept", [4, 15])
def test_a_subsample_is_drawn_without_replacement(kept):
    counts = ocerl.Counts.sample(ocerl.instances.appendix_f(horizon=1), episodes=20)
    first = [counts.subsample([[kept] * 3], seed=i).visits(1)[0, 0] for i in range(600)]
    law = hypergeom(20, int(counts.visits(1)[0, 0]), kept)
    assert np.mean(first) == pytest.approx(law.mean(), abs=0.15)
    assert np.var(first) == pytest.approx(law.var(), rel=0.2)


def test_a_subsample_ends_where_floats_round_the_counts():
    counts = ocerl.Counts.sample(ocerl.instances.random_mdp(S=3, A=2, horizon=2), episodes=1e18)
    assert not counts.subsample(np.zeros((2, 3))).visits(2).any()


def test_the_learner_learns_from_a_log():
    model, setting = ocerl.instances.random_mdp(S=3, A=2, horizon=2), {"objective": "dynamic"}
    log = ocerl.Log.sample(model, episodes=200_000)
    fit = ocerl.learn(log, "mean", algorithm=EXAMPLE["VI_LCB"].learner, **setting)
    best = ocerl.plan(model, "mean", **setting).value
    blind = ocerl.evaluate(model, ocerl.MarkovPolicy.uniform(model), "mean", **setting)
    assert best - ocerl.evaluate(model, fit.policy, "mean", **setting) < (best - blind) / 10
