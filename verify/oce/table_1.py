"""Table 1 of the OCE paper: the risk measures that four utilities give."""

from fractions import Fraction
from typing import Any

import numpy as np

from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.verdict import Verdict
from ocerl.risk.arithmetic import intervals
from ocerl.risk.equivalent import oce
from ocerl.risk.exact import certainly_less, exact_oce, interval, oce_enclosure
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind, Severity
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE
from ocerl.verify.evidence.exact_model import show, to_float
from ocerl.verify.oce.random_laws import FAIR, Case, objective_at, on_laws, same
from ocerl.verify.oce.root_causes import CONVEX_UTILITY
from ocerl.verify.oce.symbols import MEASURE


def _matches(case: Case, risk: Risk, formula: Any, b: Any) -> bool:
    """Whether the formula is the float OCE, and the definition's objective at its summit b."""
    summit, *beside = objective_at(risk, case.x, case.p, b + np.array([0, -1e-3, 1e-3]))
    found = oce(risk, case.x, case.p)
    return (
        same(formula, found) and same(formula, summit) and max(beside) <= summit + FLOAT_TOLERANCE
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
        certainly_less(formula, at_minus_two) and same(oce(risk, (0, 1)), to_float(formula)),
        "For α = 1 and a fair 0 or 1, the objective at b = −2 already exceeds the formula.",
        {"log E exp(X)": show(formula), "b + E u(X − b) at b = −2": show(at_minus_two)},
    )


def _differs(risk: Risk, values: Any, p: Any, *, printed: Fraction, summary: str) -> Evidence:
    def run(_: Effort) -> Finding:
        true = exact_oce(risk, values, p)
        return Finding(
            true != printed and same(oce(risk, values, p), float(true)),
            summary,
            {"the OCE": show(true), "Table 1's formula": show(printed)},
        )

    return Evidence(Kind.WITNESS, run)


CLAIMS = (
    Claim(
        id="oce-table-1-mean",
        title="Table 1: the mean is an OCE",
        paper=OCE_PAPER,
        place="Table 1",
        statement="u(t) = t gives E X.",
        symbols=MEASURE,
        verdict=Verdict.HOLDS,
        evidence=(on_laws(_mean_row, "the formula is the supremum."),),
    ),
    Claim(
        id="oce-table-1-entropic",
        title="Table 1: the entropic risk is an OCE",
        paper=OCE_PAPER,
        place="Table 1",
        statement="u(t) = (exp(αt) − 1)/α gives (1/α) log E exp(αX).",
        symbols=MEASURE | {"α": "the parameter of the entropic risk"},
        verdict=Verdict.CONDITIONAL,
        evidence=(
            on_laws(_entropic_row, "with α < 0, the formula is the supremum."),
            Evidence(Kind.WITNESS, _convex_entropic),
        ),
        cause="The table does not restrict α, and Section 4 takes it positive. Then u is convex, "
        "the supremum is infinite, and the formula is the infimum.",
        severity=Severity.MENDABLE,
        root_cause=CONVEX_UTILITY,
        repair="Require α < 0.",
    ),
    Claim(
        id="oce-table-1-mean-variance",
        title="Table 1: mean-variance is an OCE",
        paper=OCE_PAPER,
        place="Table 1",
        statement="u(t) = t − ct² up to t = 1/(2c), and 1/(4c) after, gives E X − c·Var X.",
        assumptions="The table's factor 1/α is read as a misprint, as in Appendix A.3.",
        symbols=MEASURE
        | {
            "c": "the weight of the variance",
            "α": "a symbol left over from the table's other rows",
        },
        verdict=Verdict.CONDITIONAL,
        evidence=(
            on_laws(_mean_variance_row, "with max X − E X ≤ 1/(2c), it is the supremum."),
            _differs(
                MeanVariance(1),
                (0, 2),
                FAIR,
                printed=Fraction(0),
                summary="For c = 1 and a fair 0 or 2, the mean and the variance are both 1.",
            ),
        ),
        cause="u is flat past 1/(2c), so larger gains do not count as variance.",
        severity=Severity.MENDABLE,
        repair="Require max X − E X ≤ 1/(2c); otherwise the OCE is larger than the formula.",
    ),
    Claim(
        id="oce-table-1-cvar",
        title="Table 1: CVaR is the mean below the quantile",
        paper=OCE_PAPER,
        place="Table 1",
        statement="u(t) = min(t, 0)/α gives E[X | X ≤ q], where q = min{x: F(x) ≥ α}.",
        symbols=MEASURE | {"F": "the distribution function of X"},
        verdict=Verdict.CONDITIONAL,
        evidence=(
            on_laws(_cvar_row, "with F(q) = α, the formula is the supremum."),
            _differs(
                CVaR(0.5),
                (0, 1),
                (0.25, 0.75),
                printed=Fraction(3, 4),
                summary="For α = 1/2 and X ~ Bernoulli(3/4), q = 1, so the formula is E X.",
            ),
        ),
        cause="An atom at q makes the event X ≤ q heavier than α. Every tabular return has atoms.",
        severity=Severity.MENDABLE,
        repair="Require F(q) = α, or write q − E max(q − X, 0)/α.",
    ),
)
