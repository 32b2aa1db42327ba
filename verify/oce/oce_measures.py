"""The OCE paper on the measure itself: Section 2, Appendix A.1 and Table 1."""

from collections.abc import Callable
from fractions import Fraction
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.risk.arithmetic import intervals
from ocerl.risk.custom import Utility
from ocerl.risk.equivalent import oce, oce_maximiser
from ocerl.risk.exact import certainly_less, exact_oce, interval, oce_enclosure
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE
from ocerl.verify.evidence.exact_model import show, to_float
from ocerl.verify.evidence.properties import for_all

FAIR = (Fraction(1, 2), Fraction(1, 2))
UTILITY = "u is concave and non-decreasing, u(0) = 0 and 1 ∈ ∂u(0); X is bounded."
TOP = 4
"""Drawn values lie in [0, TOP]."""


class Case(NamedTuple):
    """Two variables x and y on one space with probabilities p, and two numbers in (0, 1)."""

    x: Floats
    y: Floats
    p: Floats
    level: float
    mix: float

    def risks(self) -> list[Risk]:
        """Each measure of Table 1 at this case's level, and a utility from outside the table."""
        level = self.level
        return [Mean(), CVaR(level), Entropic(-4 * level), MeanVariance(2 * level), _kinked()]


@cache
def _kinked() -> Risk:
    return Utility("min(3*t, t/2)")


def _cases() -> Any:
    from hypothesis import strategies as st

    def case(atoms: list[tuple[int, int, int]], level: int, mix: int) -> Case:
        x, y, weights = np.array(atoms, dtype=np.float64).T
        return Case(x / 8, y / 8, weights / weights.sum(), level / 20, mix / 20)

    eighths, twentieths = st.integers(0, 8 * TOP), st.integers(1, 19)
    atoms = st.lists(st.tuples(eighths, eighths, st.integers(1, 20)), min_size=2, max_size=5)
    return st.builds(case, atoms, twentieths, twentieths)


def _on_laws(holds: Callable[[Case], Any], summary: str) -> Evidence:
    return for_all(_cases, holds, examples=15, summary=f"On laws of 2 to 5 atoms, {summary}")


def _on_every_measure(holds: Callable[[Case, Risk], Any], summary: str) -> Evidence:
    return _on_laws(
        lambda case: all(holds(case, risk) for risk in case.risks()),
        f"for the four measures of Table 1 and for u(t) = min(3t, t/2), {summary}",
    )


def _same(left: Any, right: Any) -> bool:
    return bool(abs(left - right) <= FLOAT_TOLERANCE)


def _objective(risk: Risk, x: Floats, p: Floats, b: Any) -> Any:
    """b + E u(X − b), at one b or at several."""
    return b + risk.u(x - np.asarray(b)[..., None]) @ p


def _translates(case: Case, risk: Risk) -> bool:
    shift = 20 * case.mix - 9.5
    shifted, plain = oce(risk, [case.x + shift, case.x], case.p)
    return _same(shifted, plain + shift)


def _keeps_constants(case: Case, risk: Risk) -> bool:
    constant = case.x[0] - case.y[0]
    return _same(oce(risk, np.full_like(case.p, constant), case.p), constant)


def _is_monotone(case: Case, risk: Risk) -> bool:
    lower, upper = oce(risk, [case.x, np.maximum(case.x, case.y)], case.p)
    return bool(lower <= upper + FLOAT_TOLERANCE)


def _is_concave(case: Case, risk: Risk) -> bool:
    x, y, p, _, mix = case
    of_x, of_y, of_mixture = oce(risk, [x, y, mix * x + (1 - mix) * y], p)
    return bool(of_mixture >= mix * of_x + (1 - mix) * of_y - FLOAT_TOLERANCE)


def _peaks_inside(case: Case, risk: Risk) -> bool:
    b, value = oce_maximiser(risk, case.x, case.p), oce(risk, case.x, case.p)
    everywhere = _objective(risk, case.x, case.p, np.linspace(-2 * TOP, 3 * TOP, 321))
    inside = _objective(risk, case.x, case.p, np.clip(b, 0, case.x.max()))
    return _same(inside, value) and bool(everywhere.max() <= value + FLOAT_TOLERANCE)


def _matches(case: Case, risk: Risk, formula: Any, b: Any) -> bool:
    """Whether the formula is the float OCE, and the definition's objective at its summit b."""
    summit, *beside = _objective(risk, case.x, case.p, b + np.array([0, -1e-3, 1e-3]))
    found = oce(risk, case.x, case.p)
    return (
        _same(formula, found) and _same(formula, summit) and max(beside) <= summit + FLOAT_TOLERANCE
    )


def _mean_row(case: Case) -> bool:
    return _matches(case, Mean(), case.x @ case.p, case.y[0])


def _entropic_row(case: Case) -> bool:
    beta = -4 * case.level
    formula = np.log(np.exp(beta * case.x) @ case.p) / beta
    return _matches(case, Entropic(beta), formula, formula)


def _mean_variance_row(case: Case) -> bool:
    mean = case.x @ case.p
    c = case.level / (2 * max(case.x.max() - mean, 0.1))
    return _matches(case, MeanVariance(c), mean - c * (case.x - mean) ** 2 @ case.p, mean)


def _cvar_row(case: Case) -> bool:
    quantile = case.x[0]
    tail = case.x <= quantile
    alpha = min(1, case.p[tail].sum())
    return _matches(case, CVaR(alpha), case.x[tail] @ case.p[tail] / alpha, quantile)


def _convex_entropic(_: Effort) -> Finding:
    risk, ops = Entropic(1), intervals()
    formula = oce_enclosure(risk, (0, 1), FAIR)
    at_minus_two = -2 + (risk.u(interval(2), ops) + risk.u(interval(3), ops)) / 2
    return Finding(
        certainly_less(formula, at_minus_two) and _same(oce(risk, (0, 1)), to_float(formula)),
        "For α = 1 and a fair 0 or 1, the objective at b = −2 already exceeds the formula.",
        {"log E exp(X)": show(formula), "b + E u(X − b) at b = −2": show(at_minus_two)},
    )


def _differs(risk: Risk, values: Any, p: Any, *, printed: Fraction, summary: str) -> Evidence:
    def run(_: Effort) -> Finding:
        true = exact_oce(risk, values, p)
        return Finding(
            true != printed and _same(oce(risk, values, p), float(true)),
            summary,
            {"the OCE": show(true), "Table 1's formula": show(printed)},
        )

    return Evidence(Kind.WITNESS, run)


def _not_homogeneous(_: Effort) -> Finding:
    risk = Entropic(-1)
    of_double, single = (oce_enclosure(risk, (0, top), FAIR) for top in (2, 1))
    return Finding(
        certainly_less(of_double, 2 * single) and _same(oce(risk, (0, 2)), to_float(of_double)),
        "X is a fair 0 or 1, under the entropic measure with α = −1.",
        {"OCE(2X)": show(of_double), "2·OCE(X)": show(2 * single)},
    )


def _quantile_is_not_concave(_: Effort) -> Finding:
    x, y = (0, 2, 2, 2), (2, 0, 2, 2)
    mixture = tuple(Fraction(a + b, 2) for a, b in zip(x, y, strict=True))
    # Of four equally likely values, the second smallest is the 0.4-quantile, upper and lower.
    quantiles = [sorted(map(Fraction, values))[1] for values in (x, y, mixture)]
    floats = oce_maximiser(CVaR(0.4), np.array([x, y, mixture], dtype=np.float64))
    return Finding(
        2 * quantiles[2] < quantiles[0] + quantiles[1] and list(floats) == quantiles,
        "On four equally likely points, X = (0, 2, 2, 2) and Y = (2, 0, 2, 2). Their quantiles at "
        "level 0.4 break concavity, which every OCE has.",
        dict(zip(("VaR(X)", "VaR(Y)", "VaR((X + Y)/2)"), map(str, quantiles), strict=True)),
    )


def _property(slug: str, title: str, statement: str, holds: Callable[[Case, Risk], bool]) -> Claim:
    return Claim(
        id=f"oce-{slug}",
        title=title,
        source="OCE Appendix A.1",
        statement=statement,
        assumptions=UTILITY,
        verdict=Verdict.HOLDS,
        evidence=(_on_every_measure(holds, "the two sides were compared to 10⁻⁹."),),
    )


CLAIMS = (
    _property("translation", "Translation invariance", "OCE(X + c) = OCE(X) + c.", _translates),
    _property("constants", "A constant is its own OCE", "OCE(c) = c.", _keeps_constants),
    _property("monotonicity", "Monotonicity", "If X ≤ Y, then OCE(X) ≤ OCE(Y).", _is_monotone),
    _property(
        "concavity",
        "Concavity",
        "OCE(μX + (1 − μ)Y) ≥ μ·OCE(X) + (1 − μ)·OCE(Y) for 0 < μ < 1.",
        _is_concave,
    ),
    Claim(
        id="oce-A.1",
        title="The supremum is attained in the range of X",
        source="OCE Lemma A.1",
        statement="If 0 ≤ X ≤ M, the supremum of b + E u(X − b) over all b is that over [0, M].",
        assumptions=UTILITY,
        verdict=Verdict.HOLDS,
        evidence=(
            _on_every_measure(
                _peaks_inside,
                "a b in [0, max X] attains the OCE, and no b of a grid on [−8, 12] exceeds it.",
            ),
        ),
    ),
    Claim(
        id="oce-table-1-mean",
        title="Table 1: the mean",
        source="OCE Table 1",
        statement="u(t) = t gives E X.",
        verdict=Verdict.HOLDS,
        evidence=(_on_laws(_mean_row, "the formula is the supremum."),),
    ),
    Claim(
        id="oce-table-1-entropic",
        title="Table 1: entropic risk",
        source="OCE Table 1",
        statement="u(t) = (exp(αt) − 1)/α gives (1/α) log E exp(αX).",
        verdict=Verdict.CONDITIONAL,
        evidence=(
            _on_laws(_entropic_row, "with α < 0, the formula is the supremum."),
            Evidence(Kind.WITNESS, _convex_entropic),
        ),
        cause="The table does not restrict α, and Section 4 takes it positive. Then u is convex, "
        "the supremum is infinite, and the formula is the infimum.",
        repair="Require α < 0.",
    ),
    Claim(
        id="oce-table-1-mean-variance",
        title="Table 1: mean-variance",
        source="OCE Table 1",
        statement="u(t) = t − ct² up to t = 1/(2c), and 1/(4c) after, gives E X − c·Var X.",
        assumptions="The table's factor 1/α is read as a misprint, as in Appendix A.3.",
        verdict=Verdict.CONDITIONAL,
        evidence=(
            _on_laws(_mean_variance_row, "with max X − E X ≤ 1/(2c), it is the supremum."),
            _differs(
                MeanVariance(1),
                (0, 2),
                FAIR,
                printed=Fraction(0),
                summary="For c = 1 and a fair 0 or 2, the mean and the variance are both 1.",
            ),
        ),
        cause="u is flat past 1/(2c), so larger gains do not count as variance.",
        repair="Require max X − E X ≤ 1/(2c); otherwise the OCE is larger than the formula.",
    ),
    Claim(
        id="oce-table-1-cvar",
        title="Table 1: CVaR",
        source="OCE Table 1",
        statement="u(t) = min(t, 0)/α gives E[X | X ≤ q], where q = min{x: F(x) ≥ α}.",
        verdict=Verdict.CONDITIONAL,
        evidence=(
            _on_laws(_cvar_row, "with F(q) = α, the formula is the supremum."),
            _differs(
                CVaR(0.5),
                (0, 1),
                (0.25, 0.75),
                printed=Fraction(3, 4),
                summary="For α = 1/2 and X ~ Bernoulli(3/4), q = 1, so the formula is E X.",
            ),
        ),
        cause="An atom at q makes the event X ≤ q heavier than α. Every tabular return has atoms.",
        repair="Require F(q) = α, or write q − E max(q − X, 0)/α.",
    ),
    Claim(
        id="oce-positive-homogeneity",
        title="Positive homogeneity",
        source="OCE Section 2",
        statement="OCE(λX) = λ·OCE(X) for λ > 0.",
        assumptions=UTILITY,
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _not_homogeneous),),
        cause="It needs u to be linear on each side of 0, as for the mean and CVaR.",
        repair="Drop it from the list; no proof uses it.",
    ),
    Claim(
        id="oce-value-at-risk",
        title="Value-at-risk is an OCE",
        source="OCE abstract",
        statement="The OCE captures value-at-risk.",
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _quantile_is_not_concave),),
        rests_on=("oce-concavity",),
        cause="Every OCE is concave in X, and a quantile is not.",
        repair="Read conditional value-at-risk; value-at-risk is its maximiser b.",
    ),
)
