"""The condition that Theorems 5.1 and 5.2 put on the constant of their bonus."""

from fractions import Fraction

import numpy as np

from ocerl.algorithms.linear import doce_plsvi, soce_plsvi
from ocerl.bounds.catalogue import statement
from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.symbols import c0
from ocerl.bounds.verdict import Verdict
from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import certainly_less, interval
from ocerl.risk.utilities import Mean
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind, Severity
from ocerl.verify.evidence.exact_model import ExactModel, move, playing, show
from ocerl.verify.oce.models import HALF
from ocerl.verify.oce.section_5.printed import (
    PRINTED_SETTING,
    basis_norm,
    floats_agree,
    linear_problem,
    printed_beta,
)
from ocerl.verify.oce.symbols import LINEAR

_CONDITIONS = {
    "oce-5.1": (12, 46, "26.418489", doce_plsvi.C),
    "oce-5.2": (8, 34, "21.579526", soce_plsvi.C),
}


def _admits(claim: str, constant: Fraction) -> bool:
    factor, offset, *_ = _CONDITIONS[claim]
    left = factor * intervals().log(interval(64 * constant**2)) + offset
    return certainly_less(left, constant**2 / 4)


def _large_roots(_: Effort) -> Finding:
    return Finding(
        all(
            _admits(claim, Fraction(root))
            and not _admits(claim, Fraction(root) - Fraction(1, 10**6))
            and max(abs(x - float(root)) for x in (used, statement(claim).defaults[c0])) < 1e-6
            for claim, (_, _, root, used) in _CONDITIONS.items()
        ),
        "The large roots, rounded up to six places; the learners and the bounds use them.",
        {claim: f"c₀ ≥ {root}" for claim, (_, _, root, _) in _CONDITIONS.items()},
    )


def _small_constant(_: Effort) -> Finding:
    constant = Fraction(1, 1000)
    model = ExactModel([{"s": [move(HALF, "s"), move(1, "s")]}], "s")
    beta = printed_beta(constant, d=2, H=1, K=1)
    loss = model.dynamic_value(Mean()) - model.dynamic_value(Mean(), playing(0))
    scale = float(constant) / doce_plsvi.C
    return Finding(
        all(_admits(claim, constant) for claim in _CONDITIONS)
        and certainly_less(beta * basis_norm(Fraction(1)), Fraction(1, 4))
        and certainly_less(2 * beta, loss)
        and floats_agree(
            "oce-5.1",
            linear_problem(model, [np.eye(2)], Mean(), "dynamic", playing(0), K=1),
            loss=loss,
            bonus_scale=scale,
        ),
        "c₀ = 0.001 meets both conditions. Take the mean, H = K = 1, δ = 0.1 and two one-hot "
        "actions that pay 1/2 and 1. The log plays the first, and so does Algorithm 3, surely.",
        {"SubOpt": show(loss), "the bound 2β·U₁": show(2 * beta)},
    )


CLAIMS = (
    Claim(
        id="oce-linear-constant",
        title="Theorems 5.1 and 5.2: the condition on the constant c₀",
        paper=OCE_PAPER,
        place="Theorems 5.1 and 5.2",
        statement="Every c₀ > 0 with 12·log(64c₀²) + 46 ≤ c₀²/4 (for Theorem 5.2, 8·log(64c₀²) + "
        "34 ≤ c₀²/4) makes the bonus exceed the estimation error, so that SubOpt ≤ 2·Σ_h β_h·U_h.",
        assumptions=f"{PRINTED_SETTING}.",
        symbols=LINEAR,
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _small_constant), Evidence(Kind.EXACT, _large_roots)),
        cause="The left side tends to −∞ as c₀ tends to 0, so every small c₀ meets the "
        "condition. Equations 15 and 20, and the last step of each proof, need c₀ to be large.",
        severity=Severity.MENDABLE,
        repair="Add c₀ ≥ 1, which leaves c₀ ≥ 26.418489 and c₀ ≥ 21.579526.",
    ),
)
