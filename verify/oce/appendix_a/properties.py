"""Appendix A.1 of the OCE paper: the properties that every OCE has, and two that it lacks."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np

from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.verdict import Verdict
from ocerl.risk.equivalent import oce, oce_maximiser
from ocerl.risk.exact import certainly_less, oce_enclosure
from ocerl.risk.utilities import CVaR, Entropic, Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Form, Kind, Severity
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE
from ocerl.verify.evidence.exact_model import show, to_float
from ocerl.verify.oce.random_laws import FAIR, TOP, Case, objective_at, on_laws, same
from ocerl.verify.oce.symbols import MEASURE

UTILITY = "u is concave and non-decreasing, u(0) = 0 and 1 ∈ ∂u(0); X is bounded."


def _on_every_measure(holds: Callable[[Case, Risk], Any], summary: str) -> Evidence:
    return on_laws(
        lambda case: all(holds(case, risk) for risk in case.risks()),
        f"for the four measures of Table 1 and for u(t) = min(3t, t/2), {summary}",
    )


def _translates(case: Case, risk: Risk) -> bool:
    shift = 20 * case.mix - 9.5
    shifted, plain = oce(risk, [case.x + shift, case.x], case.p)
    return same(shifted, plain + shift)


def _keeps_constants(case: Case, risk: Risk) -> bool:
    constant = case.x[0] - case.y[0]
    return same(oce(risk, np.full_like(case.p, constant), case.p), constant)


def _is_monotone(case: Case, risk: Risk) -> bool:
    lower, upper = oce(risk, [case.x, np.maximum(case.x, case.y)], case.p)
    return bool(lower <= upper + FLOAT_TOLERANCE)


def _is_concave(case: Case, risk: Risk) -> bool:
    x, y, p, _, mix = case
    of_x, of_y, of_mixture = oce(risk, [x, y, mix * x + (1 - mix) * y], p)
    return bool(of_mixture >= mix * of_x + (1 - mix) * of_y - FLOAT_TOLERANCE)


def _peaks_inside(case: Case, risk: Risk) -> bool:
    b, value = oce_maximiser(risk, case.x, case.p), oce(risk, case.x, case.p)
    everywhere = objective_at(risk, case.x, case.p, np.linspace(-2 * TOP, 3 * TOP, 321))
    inside = objective_at(risk, case.x, case.p, np.clip(b, 0, case.x.max()))
    return same(inside, value) and bool(everywhere.max() <= value + FLOAT_TOLERANCE)


def _not_homogeneous(_: Effort) -> Finding:
    risk = Entropic(-1)
    of_double, single = (oce_enclosure(risk, (0, top), FAIR) for top in (2, 1))
    return Finding(
        certainly_less(of_double, 2 * single) and same(oce(risk, (0, 2)), to_float(of_double)),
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
        title=f"Appendix A.1: {title}",
        paper=OCE_PAPER,
        place="Appendix A.1",
        statement=statement,
        assumptions=UTILITY,
        symbols=MEASURE | {"μ": "a mixing weight"},
        verdict=Verdict.HOLDS,
        evidence=(_on_every_measure(holds, "the two sides were compared to 10⁻⁹."),),
    )


CLAIMS = (
    _property(
        "translation", "the OCE is translation invariant", "OCE(X + c) = OCE(X) + c.", _translates
    ),
    _property("constants", "a constant is its own OCE", "OCE(c) = c.", _keeps_constants),
    _property(
        "monotonicity", "the OCE is monotone", "If X ≤ Y, then OCE(X) ≤ OCE(Y).", _is_monotone
    ),
    _property(
        "concavity",
        "the OCE is concave",
        "OCE(μX + (1 − μ)Y) ≥ μ·OCE(X) + (1 − μ)·OCE(Y) for 0 < μ < 1.",
        _is_concave,
    ),
    Claim(
        id="oce-A.1",
        title="Lemma A.1: the best budget lies in the range of X",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="A.1",
        statement="If 0 ≤ X ≤ M, the supremum of b + E u(X − b) over all b is that over [0, M].",
        assumptions=UTILITY,
        symbols=MEASURE,
        verdict=Verdict.HOLDS,
        evidence=(
            _on_every_measure(
                _peaks_inside,
                "a b in [0, max X] attains the OCE, and no b of a grid on [−8, 12] exceeds it.",
            ),
        ),
    ),
    Claim(
        id="oce-positive-homogeneity",
        title="Section 2: the OCE is positively homogeneous",
        paper=OCE_PAPER,
        place="Section 2",
        statement="OCE(λX) = λ·OCE(X) for λ > 0.",
        assumptions=UTILITY,
        symbols=MEASURE | {"λ": "a positive factor"},
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _not_homogeneous),),
        cause="It needs u to be linear on each side of 0, as for the mean and CVaR.",
        severity=Severity.MENDABLE,
        repair="Drop it from the list; no proof uses it.",
    ),
    Claim(
        id="oce-value-at-risk",
        title="Abstract: value-at-risk is an OCE",
        paper=OCE_PAPER,
        place="abstract",
        statement="The OCE captures value-at-risk.",
        symbols=MEASURE,
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _quantile_is_not_concave),),
        rests_on=("oce-concavity",),
        cause="Every OCE is concave in X, and a quantile is not.",
        severity=Severity.MISPRINT,
        repair="Read conditional value-at-risk; value-at-risk is its maximiser b.",
    ),
)
