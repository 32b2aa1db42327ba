"""Rational and interval arithmetic, against closed forms and against mpmath at higher precision."""

import math
from decimal import Decimal
from fractions import Fraction
from itertools import combinations_with_replacement, product

import numpy as np
import pytest
import sympy as sp
from mpmath import iv, mp

import ocerl
from ocerl import InputError
from ocerl.risk.arithmetic import FLOATS, RATIONALS, intervals, multiprecision, symbols
from ocerl.risk.exact import certainly_less, endpoints, interval, rational

SPANS = list(combinations_with_replacement([-1, 0, 0.5, 2], 2))


def between(low, high):
    return intervals().number([low, high])


def test_exact_values():
    assert ocerl.exact_oce("mean", range(301), ["1/301"] * 301) == 150
    assert ocerl.exact_oce("cvar:0.3", range(1, 8), ["1/7"] * 7) == Fraction(11, 7)
    assert ocerl.exact_oce("mean-variance:1", [0, 2], [0.5, 0.5]) == Fraction(1, 4)


@pytest.mark.parametrize("risk", ["cvar:0.3", "utility:min(t, 0)/0.3"])
def test_enclosures_are_narrow_and_contain_the_value(risk):
    low, high = endpoints(ocerl.oce_enclosure(risk, range(1, 8), ["1/7"] * 7))
    assert low <= Fraction(11, 7) <= high < low + Fraction(1, 10**25)


def test_a_utility_with_a_bounded_domain():
    low, high = endpoints(ocerl.oce_enclosure("utility:log(1 + t)", [0, 3], [0.5, 0.5]))
    b = (4 - math.sqrt(10)) / 2  # the root of 1/(1 − b) + 1/(4 − b) = 2
    expected = b + math.log((1 - b) * (4 - b)) / 2
    assert [low, high, ocerl.oce("utility:log(1 + t)", [0, 3])] == pytest.approx([expected] * 3)


@pytest.mark.parametrize("x", [0.1, "1/10", np.float32(0.1), Decimal("0.1"), sp.Rational(1, 10)])
def test_a_number_stands_for_what_it_spells(x):
    assert endpoints(x) == (Fraction(1, 10),) * 2
    low, high = endpoints(interval(x))
    assert low < Fraction(1, 10) < high < low + Fraction(1, 2**200)


def test_long_numbers_keep_every_digit():
    assert rational(10**5000 + 1) == 10**5000 + 1
    assert endpoints(interval(mp.mpf(1) / 3)) == (Fraction(1 / 3),) * 2


@pytest.mark.parametrize("x", [math.nan, math.inf, "1/0", np.ma.masked])
def test_what_is_no_number_is_refused(x):
    with pytest.raises(InputError, match="not a rational number"):
        rational(x)


@pytest.mark.parametrize("ends", [(0, "inf"), ("-inf", 0)])
def test_an_unbounded_interval_is_never_compared(ends):
    with pytest.raises(InputError, match="not finite"):
        certainly_less(iv.mpf(ends), 1)


def test_certainly_less_needs_a_gap():
    for x, y in product(SPANS, repeat=2):
        assert certainly_less(between(*x), between(*y)) == (max(x) < min(y))
        assert certainly_less(x[0], between(*y)) == (x[0] < min(y))
    assert not certainly_less(interval("1/3"), Fraction(1, 3))


def test_interval_operations_are_the_ranges_of_their_points():
    ops = intervals()
    for x, y in product(SPANS, repeat=2):
        for ours, plain in ((ops.minimum, min), (ops.maximum, max)):
            results = [plain(a, b) for a, b in product(x, y)]
            assert endpoints(ours(between(*x), between(*y))) == (min(results), max(results))
        for t in SPANS:
            results = [a if s > 0 else b for s, a, b in product(t, x, y)]
            found = ops.if_positive(*(between(*span) for span in (t, x, y)))
            assert endpoints(found) == (min(results), max(results))


@pytest.mark.parametrize("ops", [FLOATS, multiprecision(), symbols(), intervals()])
def test_every_arithmetic_has_the_same_operations(ops):
    def near(result, expected):
        return float(getattr(result, "mid", result)) == pytest.approx(expected)

    half, two, zero = map(ops.number, (Fraction(1, 2), 2, 0))
    assert near(ops.exp(half), math.exp(0.5)) and near(ops.expm1(two), math.expm1(2))
    assert near(ops.log(two), math.log(2)) and near(ops.root(two + 1, half), math.sqrt(3))
    assert near(ops.minimum(half, two), 0.5) and near(ops.maximum(half, two), 2)
    for t, expected in ((half, 0.5), (zero, 2), (-half, 2)):
        assert near(ops.if_positive(t, half, two), expected)


def test_symbols_stay_exact():
    x = sp.Symbol("x")
    assert (symbols().number(Fraction(1, 3)), symbols().number(x)) == (sp.Rational(1, 3), x)
    assert symbols().number(1) / 3 == sp.Rational(1, 3)


@pytest.mark.parametrize("text", ["1 - exp(-t)", "log(1 + t)", "2*sqrt(1 + t) - 2"])
def test_rationals_refuse_what_they_cannot_hold(text):
    with pytest.raises(InputError, match="no rational value"):
        ocerl.Utility(text).u(Fraction(1), RATIONALS)


@pytest.mark.parametrize("risk", ["mean", "cvar:0.3", "cvar:1", "mean-variance:0.7"])
def test_the_exact_oce_is_the_float_one(risk):
    rng = np.random.default_rng(0)
    for _ in range(20):
        x, weights = rng.integers(-6, 7, size=5) / 2, rng.multinomial(10, [0.2] * 5)
        exact = ocerl.exact_oce(risk, x, [Fraction(int(w), 10) for w in weights])
        assert type(exact) is Fraction
        assert float(exact) == pytest.approx(ocerl.oce(risk, x, weights / 10), abs=1e-12)


@pytest.mark.parametrize(
    ("risk", "twin"),
    [
        ("mean", "utility:t"),
        ("cvar:0.75", "utility:min(t, 0)/0.75"),
        ("mean-variance:0.5", "utility:min(t, 1) - min(t, 1)^2/2"),
        ("entropic:-2", "utility:(1 - exp(-2*t))/2"),
    ],
)
def test_an_enclosure_spans_both_ends_of_its_values(risk, twin):
    lows, highs, chances = [3, -1, 0.5], [4, 0, 0.5], [0.25, 0.25, 0.5]
    closed, searched = (
        endpoints(ocerl.oce_enclosure(each, list(map(between, lows, highs)), chances))
        for each in (risk, twin)
    )
    assert list(map(float, closed)) == pytest.approx(
        ocerl.oce(risk, [lows, highs], chances), abs=1e-12
    )
    # The search's own slack is far wider than the closed form's rounding, and lies outside it.
    rounding, slack = Fraction(1, 10**55), Fraction(1, 10**28)
    assert -rounding < closed[0] - searched[0] < slack
    assert -rounding < searched[1] - closed[1] < slack


@pytest.mark.parametrize(
    ("text", "values", "exact"),
    [
        ("min(t, 0)/0.9", [0, 1, 3], Fraction(31, 27)),
        ("min(t, 0)/0.9", [-13, -12, -10], Fraction(31, 27) - 13),
        ("min(t, 0)/0.5", [0, "1/3", 1], Fraction(1, 9)),
        # The peak is at the very edge of the domain, b = 1, where u still has a finite slope.
        ("min(t, t/2) + 0*sqrt(1 + t)", [0, 7, 9], Fraction(3)),
    ],
)
def test_an_enclosure_holds_a_peak_at_a_kink_or_an_edge(text, values, exact):
    low, high = endpoints(ocerl.oce_enclosure(f"utility:{text}", values, ["1/3"] * 3))
    assert low <= exact <= high < low + Fraction(1, 10**28)


def test_an_uncertain_slope_widens_the_enclosure_by_all_that_could_follow():
    """The objective rises at 1/3 from b = −9 to −6, which a slope known to ±1/2 cannot show."""

    class Blurred(ocerl.Utility):
        def slope(self, t, ops=FLOATS):
            return super().slope(t, ops) + between(-0.5, 0.5)

    ends = endpoints(ocerl.oce_enclosure(Blurred("min(t, 0)"), [-10, -9, -6], ["1/3"] * 3))
    assert ends == pytest.approx([-28 / 3, -28 / 3 + (1 / 3 + 1 / 2) * 3])


def test_a_python_function_works_in_multiprecision_alone():
    risk = ocerl.Utility(lambda t: min(2 * t, t / 2))
    assert risk.u(mp.mpf(-1), multiprecision()) == -2
    with pytest.raises(InputError, match="as text"):
        ocerl.oce_enclosure(risk, [0, 1], [0.5, 0.5])


def test_a_root_has_no_value_below_its_domain():
    risk, values, chances = "utility:2*sqrt(1 + t) - 2", [0, 30], [0.01, 0.99]
    ends = endpoints(ocerl.oce_enclosure(risk, values, chances))
    b = np.linspace(0, 1, 2_000_001)
    best = (b + 0.02 * np.sqrt(1 - b) + 1.98 * np.sqrt(31 - b) - 2).max()
    assert [*ends, ocerl.oce(risk, values, chances)] == pytest.approx([best] * 3, abs=1e-8)


@pytest.mark.parametrize("solve", [ocerl.exact_oce, ocerl.oce_enclosure])
@pytest.mark.parametrize("chances", [[0.5, 0.4], [0.5, 0.6], [1.5, -0.5], [1], [0.5, 0.5, 0], []])
def test_what_is_not_a_law_is_refused(solve, chances):
    with pytest.raises(InputError, match="exactly 1"):
        solve("mean", [0, 1], chances)


def test_a_value_of_no_chance_is_ignored_and_an_irrational_risk_refused():
    assert ocerl.exact_oce("mean-variance:1", [-5, 2], [0, 1]) == 2
    with pytest.raises(InputError, match="use oce_enclosure"):
        ocerl.exact_oce("entropic:-1", [0, 1], [0.5, 0.5])
