"""The best bound of a setting, and the pointer to it from every other result."""

from dataclasses import replace

import pytest

from ocerl.base.errors import InputError
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.calculator.episodes import episodes_needed
from ocerl.bounds.catalogue import statement, statements
from ocerl.bounds.symbols import kappa
from ocerl.bounds.tables import table
from ocerl.risk.spelling import parse_risk

SIZES = {"H": 10, "S": 5, "A": 2, "c_star": 4, "delta": 0.05, "epsilon": 1e-4}
RISKS = ["mean", "cvar:0.1", "entropic:-1", "mean-variance:0.5", "utility:min(2*t, t/2)"]


@pytest.mark.parametrize("objective", ["static", "dynamic"])
@pytest.mark.parametrize("risk", RISKS)
def test_the_best_is_the_least_and_every_other_result_points_to_it(risk, objective):
    given = {**SIZES, "K": 1e12, "objective": objective, "one_hot": True}
    best = bound("best", risk, **given)
    about = [x for x in statements() if x.side == "upper" and x.under(parse_risk(risk), objective)]
    results = [bound(each, risk, **given) for each in about if not each.parts.has(kappa)]
    assert best.valid == min(each.valid for each in results)
    assert best.lower is None or 0 < best.lower < best.valid
    for each in (results[0], results[-1]):
        pointer = (None, None) if each.valid == best.valid else (best.valid, best.valid_claim)
        assert (each.better, each.better_claim) == pointer
        assert ("\nbetter " in str(each)) == (each.valid != best.valid)


def test_the_fewest_episodes():
    given = {**SIZES, "target": 0.1}
    best = episodes_needed("best", "entropic:-1", **given)
    named = episodes_needed("oce-3.1", "entropic:-1", **given)
    assert (named.better, named.better_claim) == (best.episodes, "static-bernstein")
    assert named.episodes > 1e10 * best.episodes > best.episodes > best.necessary
    assert episodes_needed("static-bernstein", "entropic:-1", **given).better is None


def test_a_linear_problem_gets_a_linear_bound_and_no_tabular_lower_one():
    given = {"H": 4, "d": 3, "kappa": 0.1, "K": 1e12, "delta": 0.1}
    best = bound("best", "cvar:0.5", objective="dynamic", **given)
    assert (best.valid_claim, best.lower) == ("oce-linear-shares", None)
    assert bound("oce-5.1", "cvar:0.5", **given).better == best.valid


@pytest.mark.parametrize(
    ("risk", "given", "lower"),
    [
        ("entropic:-1", {}, "static-lower"),
        ("entropic:-1", {"random_rewards": True}, "entropic-lower-random"),
        ("cvar:0.1", {"objective": "dynamic", "c_star": 8}, "oce-iterated-cvar-lower"),
        (
            "cvar:0.1",
            {"objective": "dynamic", "c_star": 8, "c_dagger": 9},
            "dynamic-cvar-tilted-lower",
        ),
        ("cvar:0.1", {"objective": "dynamic", "c_star": 8, "c_dagger": 2}, None),
        ("cvar:0.1", {"objective": "static", "n_star": 2}, None),
    ],
)
def test_the_lower_bound_is_about_the_same_class_of_models(risk, given, lower):
    assert bound("best", risk, **{**SIZES, "K": 1e14, **given}).lower_claim == lower


def test_where_no_bound_applies_the_best_says_why():
    given = {**SIZES, "objective": "dynamic", "random_rewards": True}
    assert bound("best", "cvar:0.1", K=1e9, **given).valid is None
    assert "the reward is a function" in str(episodes_needed("best", "cvar:0.1", target=1, **given))


def test_a_theorem_from_outside_competes_unless_it_is_refuted():
    own = replace(statement("oce-3.1-repaired"), id="own")
    own = replace(own, expression=own.expression / 1000)
    given = {**SIZES, "K": 1e12, "objective": "dynamic"}
    assert bound("best", "cvar:0.5", theorems=[own], **given).valid_claim == "own"
    false = replace(own, verdict=statement("oce-3.1").verdict)
    assert bound("best", "cvar:0.5", theorems=[false], **given).valid_claim != "own"
    needed = episodes_needed(false, "mean", target=1, **SIZES)
    assert needed.episodes is None and f"{needed.printed:,}  (refuted: do not" in str(needed)
    assert needed.printed == episodes_needed(own, "mean", target=1, **SIZES).episodes
    shown = bound(false, "mean", **given)
    assert all("refuted: do not rely" in text for text in (str(shown), shown.to_latex()))
    assert "(refuted)" in table("episodes", risk="mean", rows="own", theorems=[false]).to_csv()
    with pytest.raises(InputError, match="two theorems have the id"):
        bound("best", "mean", theorems=[replace(own, id="oce-3.1")], **given)


def test_each_key_of_a_summary_is_an_attribute():
    for result in (
        bound("oce-3.1", "mean", K=1e9, **SIZES),
        episodes_needed("best", "mean", target=0.1, **SIZES),
    ):
        assert [key for key in result.summary() if not hasattr(result, key)] == []
