"""A user's own theorem goes wherever a claim's id does, and is never taken for valid."""

import math
import subprocess
import sys

import numpy as np
import pytest
import sympy as sp
from sympy import log, sqrt

import ocerl
from ocerl.verify.search import hunt

SIZES = {"H": 4, "S": 3, "A": 2, "c_star": 2, "delta": 0.05}
MODEL = ocerl.instances.appendix_f(horizon=3)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(hunt, "INSTANCES", 150)
    monkeypatch.setattr(hunt, "LONGEST", {"dynamic": 2, "static": 2})


def loose(H, S, K, c_star, delta, constant=9):
    return constant * H**2 * sqrt(S * c_star * log(S * H * K / delta) / K)


def theorem(**changes):
    given = {"bound": loose, "learner": "doce-pvi-repaired", "risk": "mean"} | changes
    return ocerl.Theorem(given.pop("id", "mine"), **given)


def first_action(counts, risk):
    return np.zeros(len(counts.states), dtype=int)


def test_the_calculator_gives_its_number_but_never_as_valid():
    result = ocerl.bound(theorem(), K=1e9, **SIZES)
    assert result.printed == pytest.approx(9 * 16 * math.sqrt(6 * math.log(12e9 / 0.05) / 1e9))
    assert result.valid is None and result.verdict == "untested"
    halved = ocerl.bound(theorem(), K=1e9, constant=4.5, **SIZES).printed
    assert halved == pytest.approx(result.printed / 2)


def test_it_never_wins_best():
    own = {"theorems": [theorem(id="tiny", bound=lambda K: 1 / K)], **SIZES}
    assert ocerl.bound("tiny", "mean", K=1e9, **own).printed == 1e-9
    assert ocerl.bound("best", "mean", K=1e9, **own).valid_claim != "tiny"
    assert ocerl.bound("oce-3.1", "mean", K=1e9, **own).better_claim != "tiny"
    assert ocerl.episodes_needed("best", "mean", target=0.1, **own).episodes > 1000


def test_episodes_are_counted_with_the_burn_in():
    burn_in = ("K ≥ 1000·H", lambda H, K: 1000 * H <= K)
    mine = theorem(bound=lambda H, K: H / sqrt(K), assumptions=["the moon is full", burn_in])
    needed = [ocerl.episodes_needed(mine, target=x, H=4) for x in (0.01, 1)]
    assert [each.printed for each in needed] == [160_000, 4000]
    assert needed[0].episodes is None and "the moon is full" in needed[0].assumptions


def test_tables_mark_it_as_untested():
    made = ocerl.table("theorems", risk="mean", rows="mine", theorems=[theorem()])
    assert "UNTESTED" in made.to_markdown() and "UNTESTED" in made.to_latex()


def test_a_bound_may_depend_on_the_model_and_the_logging_policy():
    def rarest(model, logging_policy, risk):
        logged = ocerl.occupancy(model, logging_policy)
        return logged[logged > 0].min()

    mine = theorem(bound=lambda d, c_clipped, low: d * c_clipped / low, measured={"low": rarest})
    logging = ocerl.MarkovPolicy.from_probabilities(MODEL, [[0.2, 0.8]] * 3)
    best = ocerl.occupancy(MODEL, ocerl.plan(MODEL, "mean", objective="dynamic").policy)
    logged = ocerl.occupancy(MODEL, logging)
    clipped = (np.minimum(best, 1 / 3)[best > 0] / logged[best > 0]).max()
    found = ocerl.bound(mine, model=MODEL, logging_policy=logging).printed
    assert found == pytest.approx(6 * clipped / logged[logged > 0].min())


def test_the_search_measures_each_model():
    spread = {"spread": lambda model, logging_policy, risk: np.ptp(model.rewards)}
    mine = theorem(bound=lambda spread, d: spread / (10 * d), measured=spread)
    found = ocerl.falsify(mine).counterexample
    d = found.sizes["S"] * found.sizes["A"]
    assert found.bound == pytest.approx(np.ptp(found.mdp.rewards) / (10 * d))


def test_a_bound_may_use_the_utility_and_sums_over_the_steps():
    mine = theorem(bound=lambda H, h, u: sp.Sum(-u(h - H), (h, 1, H)), risk=None)
    assert ocerl.bound(mine, "cvar:0.25", H=3).printed == pytest.approx(4 * (2 + 1))


def test_a_learner_gets_delta_features_a_seed_and_independent_parts():
    seen = []

    def learner(counts, risk, *, delta, features, seed):
        shares = [part.episodes / counts.episodes for part in counts.parts]
        seen.append((delta, features.shape, seed, shares, counts.batch))
        return first_action(counts, risk)

    mine = theorem(learner=learner, parts=(0.25, 0.75))
    counts = ocerl.Counts.sample(MODEL, episodes=100, trials=2)
    ocerl.learn(counts, "mean", objective="dynamic", algorithm=mine.learner, delta=0.2, seed=5)
    assert seen == [(0.2, (3, 2, 6), seed, [0.25, 0.75], ()) for seed in (5, 6)]


def test_a_learner_record_and_policies_with_a_budget_are_run_table_by_table():
    def bold(data, risk, *, delta, seed):
        assert data.batch == ()
        return ocerl.learn(data, risk, objective="static", algorithm="soce-pvi", bonus_scale=0)

    mine = theorem(bound=lambda: 0.1, learner=ocerl.Learner("bold", bold, ("static",)), risk="cvar")
    assert mine.statement.objective == "static" and ocerl.falsify(mine, max_horizon=1).refuted


def test_check_settles_the_verdict_and_leaves_the_calculators_alone():
    stands = theorem()
    good, bad = ocerl.check(stands), ocerl.check(theorem(learner=first_action))
    assert (good.verdict, good.ok) == ("not refuted", True) and "no proof" in str(good)
    assert (bad.verdict, bad.ok) == ("refuted", False) and "action 0 pays" in str(bad)
    assert ocerl.bound(stands, K=1e9, **SIZES).valid is None


def test_a_theorem_that_could_not_fail_does_not_pass():
    result = ocerl.check(theorem(bound=lambda H: H))
    assert (result.verdict, result.ok) == ("untested", False)


def test_random_rewards_are_tried_only_if_the_theorem_covers_them():
    def trusting(counts, risk):
        return counts.empirical(1).mean_reward.argmax(axis=1)

    def search(**options):
        return ocerl.falsify(theorem(learner=trusting, **options), max_horizon=1, instances=100)

    assert search(random_rewards=True).refuted and not search().refuted


def test_slack_measures_its_rates():
    mine = theorem(bound=lambda S, K, c_star: S * sqrt(c_star / K))
    exponents = ocerl.slack(mine, "mean", trials=2).exponents
    assert [round(exponents[x].bound, 2) for x in ("K", "S", "c_star")] == [-0.5, 1, 0.5]


def test_it_is_a_case_in_the_users_own_suite(tmp_path):
    (tmp_path / "test_mine.py").write_text(
        "import ocerl\n"
        "test_wrong = ocerl.Theorem('wrong', bound=lambda: 0.1, learner='doce-pvi').test\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "1 failed" in ran.stdout and "wrong: refuted" in ran.stdout


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": "best"}, "a word such as"),
        ({"id": "two words"}, "a word such as"),
        ({"bound": "H / K"}, "must be a function"),
        ({"bound": lambda K: math.sqrt(1 / K)}, r"test_theorem.py, line \d+: .*sympy's sqrt"),
        ({"bound": lambda K: np.sqrt(1 / K)}, "sympy's sqrt"),
        ({"bound": lambda H, K: min(H, 1 / K)}, "sympy's sqrt"),
        ({"bound": lambda Cstar: Cstar}, "takes Cstar, which is unknown"),
        ({"bound": lambda K, c=2: c / K}, "c has a meaning"),
        ({"bound": lambda K: sp.Symbol("N") / K}, "uses N"),
        ({"bound": lambda K: None}, "gave None"),
        ({"bound": lambda K: K > 1}, "return a formula"),
        ({"bound": lambda h: h}, "outside a sum"),
        ({"bound": lambda beta: beta**2}, "the entropic"),
        ({"bound": lambda epsilon: epsilon}, "a function of K"),
        ({"risk": "cvar:0.1"}, "a family of risks"),
        ({"risk": "cvar", "learner": first_action}, "the objectives differ"),
        ({"objective": "static"}, "for the dynamic objective"),
        ({"learner": "rspvi"}, "risk='entropic'"),
        ({"learner": "dqn"}, "unknown algorithm"),
        ({"learner": lambda counts, risk, gamma: 0}, "any of delta, features, seed"),
        ({"parts": 2}, "leave `parts` out"),
        ({"parts": (0.5, 0.6), "learner": first_action}, "parts"),
        ({"assumptions": [lambda K: K > 1]}, "a sentence or"),
        ({"assumptions": [("K is large", lambda K: K)]}, "return an inequality"),
        ({"measured": {"S": len}}, "measures S itself"),
        ({"measured": {"x": 3}}, "a function of"),
        ({"random_rewards": "no"}, "True or False"),
        ({"paper": "Li et al."}, "an ocerl.Paper"),
    ],
)
def test_a_bad_declaration_is_named(changes, message):
    with pytest.raises(ocerl.InputError, match=message):
        theorem(**changes)
