from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import binomtest

from ocerl.risk.exact import certainly_less, endpoints
from ocerl.verify.evidence.binomial import (
    Tally,
    agrees,
    binomial_law,
    binomial_limits,
    binomial_mass,
    chernoff_tail,
    judge,
    tally,
)


def test_limits_at_no_hits_and_at_all():
    assert binomial_limits(0, 300) == (0, pytest.approx(0.012221, abs=1e-6))
    assert binomial_limits(300, 300) == (pytest.approx(1 - 0.012221, abs=1e-6), 1)
    assert binomial_limits(0, 0) == (0, 1)


@pytest.mark.parametrize(("hits", "trials"), [(1, 10), (17, 100), (999, 1000)])
def test_limits_agree_with_scipy(hits, trials):
    expected = binomtest(hits, trials).proportion_ci(0.99)
    assert binomial_limits(hits, trials, confidence=0.99) == pytest.approx(tuple(expected))


def test_the_enclosed_mass_contains_the_exact_one():
    law = binomial_law(30, 0.3)
    assert sum(law) == 1
    for hits, exact in enumerate(law):
        low, high = endpoints(binomial_mass(hits, 30, 0.3))
        assert low <= exact <= high < exact * (1 + Fraction(1, 10**40))


def test_chernoff_lies_just_above_both_tails():
    law = binomial_law(100, 0.3)
    for exact, rate in ((sum(law[:16]), 0.15), (sum(law[50:]), 0.5)):
        bound = chernoff_tail(100, 0.3, beyond=rate)
        assert certainly_less(exact, bound) and certainly_less(bound, 20 * exact)


def test_a_tally_skips_vacuous_trials_and_fails_nan():
    counted = tally([0.5, 2, 9, np.nan], [1, 1, 5, 1], worst=3)
    assert (counted.trials, counted.failures) == (3, 2)


@pytest.mark.parametrize(
    ("trials", "failures", "ok"), [(100, 0, True), (99, 0, False), (100, 5, False), (999, 50, True)]
)
def test_the_judgement_needs_enough_trials_and_a_low_rate(trials, failures, ok):
    lines = {"sound": Tally(500), "tested": Tally(trials, failures)}
    assert judge("", lines, delta=0.1).ok == ok


def test_no_lines_are_no_evidence():
    assert not judge("", {}, delta=0.1).ok


def test_a_sampled_rate_must_fit_the_certified_range():
    assert agrees(450, 1000, at_least=0.45, at_most=0.45)
    assert not agrees(200, 1000, at_least=0.45)
    assert not agrees(700, 1000, at_least=0.45, at_most=0.45)
