"""The hard families' models."""

import numpy as np
import pytest

from ocerl.base.errors import InputError, LimitError
from ocerl.mdp.hard_family import hard_family, race_family, tail_family, vote_family
from ocerl.mdp.solve.coverage import occupancy
from ocerl.mdp.solve.evaluation import evaluate
from ocerl.mdp.solve.planning import plan

SIZES = {"S": 3, "A": 4, "H": 6, "C": 3, "K": 100}
FAMILIES = [
    hard_family(**SIZES),
    hard_family(**SIZES, frozen=False, start_step=True),
    hard_family(**SIZES, theta=0.3),
    race_family(S=3, H=7, c_star=5, K=100),
    tail_family(S=3, H=5, c_star=3, K=10**4, alpha=0.3),
    vote_family(S=3, H=6, c_star=3, K=100, m=3, risk="cvar:0.3"),
    vote_family(S=3, H=6, c_star=3, K=100, m=3, risk="entropic:-0.5"),
]


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("objective", ["static", "dynamic"])
def test_the_best_arms_are_optimal(family, objective):
    for risk in ("mean", "cvar:0.9", "entropic:-2"):
        best = plan(family.mdp, risk, objective=objective).value
        assert evaluate(family.mdp, family.optimal, risk, objective=objective) == pytest.approx(
            best
        )


@pytest.mark.parametrize("family", FAMILIES)
def test_reach_is_the_logs_occupancy(family):
    logged = occupancy(family.mdp, family.logging).sum(axis=-1)
    assert logged[1:, 2] == pytest.approx(family.reach[1:])


def test_values_by_hand():
    mdp = hard_family(S=1, A=2, H=3, C=2, K=6).mdp
    assert plan(mdp, "cvar:0.8", objective="dynamic").value == pytest.approx(11 / 96)
    assert plan(mdp, "cvar:0.8", objective="static").value == pytest.approx(13 / 48)


def test_a_start_step_fixes_the_start_and_keeps_the_value():
    random, fixed = hard_family(**SIZES).mdp, hard_family(**SIZES, start_step=True).mdp
    assert (np.count_nonzero(random.start), np.count_nonzero(fixed.start)) == (3, 1)
    assert (fixed.horizon, len(fixed.states)) == (7, 5)
    values = [plan(mdp, "cvar:0.9", objective="static").value for mdp in (random, fixed)]
    assert values[0] == pytest.approx(values[1])


def test_rho_is_read_as_the_decimal_that_it_spells():
    assert hard_family(S=1, A=2, H=10, C=2, K=100, rho=0.7).prize == 7


@pytest.mark.parametrize(
    ("change", "names"),
    [
        ({"C": 5}, "A must"),
        ({"C": 1}, "C must"),
        ({"K": 13}, "CSH/4"),
        ({"rho": 0.1}, "rho"),
        ({"rho": 1}, "rho"),
        ({"theta": 0.6}, "theta"),
        ({"theta": 0.01}, "at least"),
        ({"theta": 0.5, "frozen": False}, "frozen"),
    ],
)
def test_bad_sizes_are_named(change, names):
    with pytest.raises(InputError, match=names):
        hard_family(**SIZES | change)


def test_a_huge_family_is_refused():
    with pytest.raises(LimitError):
        hard_family(S=10**6, A=10, H=100, C=2, K=10**12)


@pytest.mark.parametrize(
    ("change", "names"),
    [({"m": 5}, "m must"), ({"K": 35}, "at least"), ({"K": 10**26}, "too fine")],
)
def test_bad_vote_sizes_are_named(change, names):
    sizes = {"S": 3, "H": 6, "c_star": 3, "K": 36, "m": 2, "risk": "cvar:0.1"}
    with pytest.raises(InputError, match=names):
        vote_family(**sizes | change)
