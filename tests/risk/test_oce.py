"""The OCE against textbook answers, and against its definition in mpmath."""

import math
from fractions import Fraction

import numpy as np
import pytest
import sympy as sp
from mpmath import mp, mpf

import ocerl
from ocerl import CVaR, Entropic, InputError, Mean, MeanVariance, Utility
from ocerl.risk.arithmetic import RATIONALS, intervals, multiprecision, symbols
from ocerl.risk.exact import interval


@pytest.mark.parametrize(
    ("risk", "values", "probabilities", "expected"),
    [
        ("cvar:0.1", range(1, 8), None, 1),
        ("cvar:0.3", range(1, 8), None, 11 / 7),
        ("cvar:0.25", [0, 1], [0.1, 0.9], 0.6),
        ("cvar:0.05", [0, 1], [0.04, 0.96], 0.2),
        ("cvar:1", [0, 1, 1e9], [0.3, 0.7, 0], 0.7),
        ("entropic:-20", [40, 41], None, 40.034657),
        ("entropic:20", [40, 41], None, 40.965343),
        ("entropic:-1e-15", [1, 2, 3], [0.2, 0.3, 0.5], 2.3),
        ("entropic:-5", [-1e6, 1], [0, 1], 1),
        ("mean-variance:1", [0, 2], None, 0.25),
        ("mean-variance:0.1", [0, 2], None, 0.9),
        ("mean", [1, 2, 3], np.float32([0.6, 0.4, 0]), 1.4),
    ],
)
def test_textbook_values(risk, values, probabilities, expected):
    assert ocerl.oce(risk, values, probabilities) == pytest.approx(expected, abs=1e-6)


def reference(family, parameter, values, probabilities):
    """Bisect on the definition's first-order condition, at 80 digits."""
    with mp.workdps(80):
        k, total = mpf(parameter), sum(map(mpf, probabilities))
        law = [(mpf(x), mpf(p) / total) for x, p in zip(values, probabilities, strict=True) if p]
        if family == "entropic":
            value = mp.log(sum(p * mp.exp(k * x) for x, p in law)) / k
            return float(value), float(value)
        u, slope = {
            "cvar": (lambda t: min(t, 0) / k, lambda t: (t <= 0) / k),
            "mean-variance": (
                lambda t: t - k * t * t if t <= 1 / (2 * k) else 1 / (4 * k),
                lambda t: max(1 - 2 * k * t, 0),
            ),
        }[family]
        low, high = min(law)[0], max(law)[0]
        for _ in range(150):
            b = (low + high) / 2
            low, high = (b, high) if sum(p * slope(x - b) for x, p in law) < 1 else (low, b)
        return float(low + sum(p * u(x - low) for x, p in law)), float(low)


@pytest.mark.parametrize(
    ("family", "parameter"),
    [("cvar", a) for a in (1e-300, 1e-12, 0.01, 0.5, 0.999999)]
    + [("entropic", s * b) for b in (1e-18, 1e-7, 0.3, 50, 1e4, 1e12) for s in (1, -1)]
    + [("mean-variance", c) for c in (1e-15, 1e-3, 1, 1e4, 1e12)],
)
def test_extreme_parameters_against_mpmath(family, parameter):
    rng = np.random.default_rng(0)
    scale = np.array([1e-6, 1, 1, 1e3, 1e6, 1])[:, None]
    values = rng.normal(size=(6, 7)) * scale + np.array([0, 0, 1e6, 0, 0, -40])[:, None]
    weights = rng.random((6, 7)) ** np.array([1, 40, 1, 10, 1, 100])[:, None]
    weights[:, 3] = 0
    weights /= weights.sum(axis=1, keepdims=True)
    risk = f"{family}:{parameter}"
    ours = np.array([f(risk, values, weights) for f in (ocerl.oce, ocerl.oce_maximiser)])
    expected = [reference(family, parameter, *law) for law in zip(values, weights, strict=True)]
    np.testing.assert_allclose(ours.T, expected, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize("shape", [(1, 200_000), (3, 50_000), (2000, 100), (5000, 9), (4000, 2)])
@pytest.mark.parametrize("alpha", [1e-4, 0.1, 0.9])
@pytest.mark.parametrize("kind", ["plain", "tied", "close", "skewed"])
def test_cvar_of_large_batches_against_a_full_sort(shape, alpha, kind):
    rng = np.random.default_rng(1)
    x, p = rng.normal(size=shape), rng.random(shape)
    x = {"tied": x.round(), "close": 1 + 1e-14 * x}.get(kind, x)
    p = p * np.exp(4 * x) if kind == "skewed" else p
    p /= p.sum(axis=1, keepdims=True)
    order = x.argsort(axis=1)
    xs, ps = np.take_along_axis(x, order, 1), np.take_along_axis(p, order, 1)
    b = xs[np.arange(len(x)), (ps.cumsum(axis=1) >= alpha).argmax(axis=1)]
    expected = b + (p * np.minimum(x - b[:, None], 0)).sum(axis=1) / alpha
    np.testing.assert_allclose(ocerl.oce(CVaR(alpha), x, p), expected, rtol=0, atol=1e-11)
    np.testing.assert_allclose(ocerl.oce_maximiser(CVaR(alpha), x, p), b, rtol=0, atol=1e-11)


@pytest.mark.parametrize(
    ("own", "known"),
    [
        ("min(t, 0)/0.3", CVaR(0.3)),
        ("(t - abs(t))/0.6", CVaR(0.3)),
        ("(1 - exp(-2*t))/2", Entropic(-2)),
        ("(1 - 2^(-t))/log(2)", Entropic(-math.log(2))),
        ("min(t, 1) - min(t, 1)^2/2", MeanVariance(0.5)),
        (lambda t: min(t, 0) / 0.3, CVaR(0.3)),
        (lambda t: 1 - math.exp(-t), Entropic(-1)),
        (lambda t: -np.expm1(-t), Entropic(-1)),
    ],
)
def test_own_utilities_agree_with_the_closed_forms(own, known):
    rng = np.random.default_rng(2)
    x, p = 3 * rng.normal(size=(2, 5, 6)), rng.dirichlet(np.ones(6), size=5)
    for solve in (ocerl.oce, ocerl.oce_maximiser):
        np.testing.assert_allclose(solve(Utility(own), x, p), solve(known, x, p), atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    "risk", [Mean(), CVaR(0.3), MeanVariance(0.4), Entropic(-1), Utility("min(2*t, t/2, 1)")]
)
def test_every_arithmetic_gives_one_utility(risk):
    for t in (Fraction(-3, 2), Fraction(0), Fraction(1, 3), Fraction(5)):
        for f in (risk.u, risk.slope):
            expected = float(f(float(t)))
            assert float(f(sp.Rational(t), symbols())) == pytest.approx(expected)
            assert float(f(mp.convert(t), multiprecision())) == pytest.approx(expected)
            assert float(f(interval(t), intervals()).mid) == pytest.approx(expected)
            assert isinstance(risk, Entropic) or float(f(t, RATIONALS)) == pytest.approx(expected)
        chord = (risk.u(float(t)) - risk.u(float(t) - 1e-7)) / 1e-7
        assert risk.slope(float(t)) == pytest.approx(chord, abs=1e-5)


def test_a_constant_slope_keeps_its_shape():
    for risk in (Mean(), Utility("t")):
        assert risk.slope(np.array([-1, 0, 2])).tolist() == [1, 1, 1]


def test_spellings_round_trip():
    for text in ("mean", "cvar:0.1", "cvar:1/3", "entropic:-1", "utility:min(t, t/2)"):
        assert str(ocerl.parse_risk(text)) == text
    assert ocerl.parse_risk(" CVaR : 0.05 ").describe() == "mean of the worst 5%"


@pytest.mark.parametrize(
    ("risk", "message"),
    [
        ("cvar:0", r"\(0, 1\]"),
        ("cvar:95", "worst 5%"),
        ("cvar:nan", "finite"),
        ("cvar", "unknown risk"),
        ("entropic:0", "mean"),
        ("mean-variance:-1", "positive"),
        ("utility:exp(t) - 1", "concave"),
        ("utility:t - t^2", "non-decreasing"),
        ("utility:t + 1", r"u\(0\) = 0"),
        ("utility:2*t", "slope 1"),
        ("utility:t/0", "u\\(0\\) = 0"),
        ("utility:x", "cannot contain"),
        ("utility:open('f')", "cannot contain"),
        ("utility:t.real", "cannot contain"),
        ("utility:t +", "not arithmetic"),
        ("utility:(t^99)^99", "powers up to"),
        ("utility:" + "-" * 300 + "t", "nest"),
    ],
)
def test_bad_risks_are_refused(risk, message):
    with pytest.raises(ocerl.OcerlError, match=message):
        ocerl.parse_risk(risk)


@pytest.mark.parametrize(
    ("values", "probabilities", "message"),
    [
        ([0.2, np.nan, 0.6], None, r"values\[1\] is nan"),
        ([0, 1, 2], [[0.5, 0.5, 0], [0.5, 0.3, 0.1]], r"probabilities\[1\] is 0.9"),
        ([0, 1], [1.5, -0.5], r"probabilities\[1\] is -0.5"),
        ([0, 1, 2], [0.5, 0.5], "shape"),
        ([], None, "empty"),
    ],
)
def test_bad_laws_are_refused(values, probabilities, message):
    with pytest.raises(InputError, match=message):
        ocerl.oce("mean", values, probabilities)


def test_masked_values_are_left_out():
    values = np.ma.array([[1, -999, 3], [np.nan, 2, 6]], mask=[[0, 1, 0], [1, 0, 0]])
    assert ocerl.oce("mean", values).tolist() == ocerl.oce("mean", list(values)).tolist() == [2, 4]
    assert ocerl.oce_maximiser("cvar:0.1", values).tolist() == [1, 2]
    assert ocerl.oce("cvar:0.5", values[0], [0.25, 0, 0.75]) == 2
    assert ocerl.oce("mean", [1, 2, 3], np.ma.array([0.5, 7, 0.5], mask=[0, 1, 0])) == 2
    with pytest.raises(InputError, match="unmasked values' probabilities is 0"):
        ocerl.oce("mean", values[0], [0.25, 0.5, 0.25])
    with pytest.raises(InputError, match="all masked"):
        ocerl.oce("mean", np.ma.array(values, mask=[[0, 0, 0], [1, 1, 1]]))


@pytest.mark.parametrize("same_values", [False, True])
@pytest.mark.parametrize("atoms", [1, 2, 7, 60])
@pytest.mark.parametrize(
    ("own", "known"),
    [
        ("t", Mean()),
        ("min(t, 0)/0.5", CVaR(0.5)),
        ("min(t, 0)*1e6", CVaR(1e-6)),
        ("(1 - exp(-40*t))/40", Entropic(-40)),
        ("min(t, 1) - min(t, 1)^2/2", MeanVariance(0.5)),
        (lambda t: -np.expm1(-t), Entropic(-1)),
    ],
)
def test_own_utilities_at_every_scale(own, known, atoms, same_values):
    """Near ties, outliers, tiny chances and flat peaks, where a search could stop too soon."""
    rng, own = np.random.default_rng(3), Utility(own)
    for scale, shift in ((1e-6, 0), (1, 0), (1, 1e5), (1e3, 0), (1e-13, 1)):
        x = rng.standard_t(2, size=(1 if same_values else 100, atoms)) * scale + shift
        p = rng.random((100, atoms)) ** rng.choice([0, 1, 30], size=(100, 1))
        p[::3, 1::2] = 0
        p /= p.sum(axis=1, keepdims=True)
        tolerance = 1e-12 * (abs(x).max() + 0.01)
        np.testing.assert_allclose(ocerl.oce(own, x, p), ocerl.oce(known, x, p), 0, tolerance)


@pytest.mark.parametrize(
    "text", ["log(1 + t)", "2*sqrt(1 + t) - 2", "min(3*t + 1, t, t/2 + 0.2, 1)"]
)
def test_own_utilities_agree_with_interval_arithmetic(text):
    rng = np.random.default_rng(4)
    for scale in (0.1, 1, 1, 30):
        x, weights = scale * rng.normal(size=4), rng.integers(1, 30, size=4) ** 3
        exact = [Fraction(int(weight), int(weights.sum())) for weight in weights]
        truth = float(ocerl.oce_enclosure(Utility(text), x, exact).mid)
        assert ocerl.oce(Utility(text), x, weights / weights.sum()) == pytest.approx(
            truth, abs=1e-11
        )


@pytest.mark.parametrize("outlier", [-1e20, -1e9, 1e20])
@pytest.mark.parametrize(
    ("own", "known"),
    [("min(t, 0)/0.5", CVaR(0.5)), ("min(t, 1) - min(t, 1)^2/2", MeanVariance(0.5))],
)
def test_a_huge_value_does_not_blur_the_laws_that_avoid_it(own, known, outlier):
    rng = np.random.default_rng(5)
    for _ in range(5):
        x, p = np.append(rng.random(200), outlier), rng.dirichlet(np.ones(201), size=8)
        p[:-1, -1] = 0 if outlier < 0 else 1e-3
        p /= p.sum(axis=1, keepdims=True)
        ours, expected = (ocerl.oce(risk, x, p) for risk in (Utility(own), known))
        np.testing.assert_allclose(ours, expected, rtol=1e-11)


@pytest.mark.parametrize("size", [1e12, 1e25, 1e50, 1e99])
def test_mean_variance_keeps_its_digits_beside_a_huge_loss(size):
    values, chances = [-size, -size, -size, 1], ["0.1", "0.2", "0.3", "0.4"]
    exact = ocerl.exact_oce("mean-variance:0.2", [Fraction(x) for x in values], chances)
    found = ocerl.oce("mean-variance:0.2", values, [float(p) for p in chances])
    assert found == pytest.approx(float(exact), rel=1e-15)
