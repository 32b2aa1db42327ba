"""Lemmas B.8 and B.9, which bound the errors of the estimated transitions and rewards."""

from typing import Any

import numpy as np

from ocerl.algorithms.tabular.doce_pvi import doce_pvi
from ocerl.base.arrays import Floats
from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.counts import Counts
from ocerl.verify.claim import (
    Claim,
    Form,
    Proof,
    Severity,
)
from ocerl.verify.oce.coin_witness import RISK, coin_witness, exact_u
from ocerl.verify.oce.root_causes import (
    RANGE_BELOW_ZERO,
)
from ocerl.verify.oce.tabular_runs import (
    ASSUMPTIONS,
    DELTA,
    PROOFS,
    A,
    H,
    S,
    always,
    ball_radius,
    usually,
)
from ocerl.verify.oce.theorem_3_1.quantities import LEFT, DynamicRun


def _dynamic_integrand(data: Counts) -> Floats:
    return np.asarray(RISK.u(doce_pvi(data, RISK, delta=DELTA).q[1][..., 0] - 1 / 4))


def _b9(run: DynamicRun) -> Any:
    r_hat = np.array([run.data.empirical(h).mean_reward for h in range(1, H + 1)])
    return run.R[:, None] - r_hat - 1 / np.sqrt(np.maximum(1, run.visits))


def _b8_repaired(run: DynamicRun) -> Any:
    b = LEFT[..., None, None] * np.linspace(0, 1, 9)
    utility = run.risk.u(run.V_hat[1:, :, None, None, :, None] - b)
    error = abs(((run.P[:, None] - run.P_hat)[..., None] * utility).sum(axis=-2))
    span = (run.risk.u(LEFT[..., None, None] - b) - run.risk.u(-b))[..., 0, :]
    radius = ball_radius(atoms=S, pairs=S * A * H) / np.sqrt(np.maximum(1, run.visits))
    excess = (error - span * radius[..., None]).max(axis=-1)
    return np.where(run.visits > 0, excess, 0).max(axis=(0, 2, 3))


CLAIMS = (
    Claim(
        id="oce-B.8",
        title="Lemma B.8: concentration of the expected utility",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.8",
        statement="With probability 1 − δ, (P − P̂)u(V̂ − b*) ≤ u(H − h)·√(2 log(SAHK/δ)/N).",
        assumptions="b* is in [0, H − h]; the witness takes a maximiser of the OCE.",
        verdict=Verdict.REFUTED,
        evidence=coin_witness(
            _dynamic_integrand,
            gap=exact_u(0) - exact_u(-0.25),
            two_sided=False,
            summary="Algorithm 1 has V̂₂ = 1 − 1/√n after a win and 0 after a loss, and b* = 1/4.",
        ),
        cause="The proof ends with the factor u(H − h − b*) − u(−b*), which is at least u(H − h), "
        "not at most. This may be a slip in the statement alone, since Appendix B.2 uses the "
        "proof's factor, and our witness does not refute that form. It is unproved, because V̂ "
        "depends on the transitions, and the two-sided form that is needed is false (oce-B.7).",
        severity=Severity.MISPRINT,
        root_cause=RANGE_BELOW_ZERO,
        repair="oce-B.8-repaired keeps that factor, with a total-variation radius.",
    ),
    Claim(
        id="oce-B.8-repaired",
        title="Lemma B.8, repaired: concentration for all values at once",
        form=Form.LEMMA,
        statement="With probability 1 − δ/2, for every visited pair, every V with values in "
        "[0, H − h] and every b, |(P − P̂)u(V − b)| ≤ [u(H − h − b) − u(−b)]·√(M/(2N)), where "
        "M = S log 2 + log(2SAH/δ).",
        verdict=Verdict.HOLDS,
        evidence=(
            usually(DynamicRun, _b8_repaired, summary="V was the learner's own, at nine budgets."),
        ),
        proof=Proof(PROOFS, "The dynamic objective"),
        rests_on=("oce-total-variation",),
        repairs="oce-B.8",
    ),
    Claim(
        id="oce-B.9",
        title="Lemma B.9: the error of the estimated reward",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.9",
        statement="r − r̂ ≤ 1/√max(1, N).",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(always(DynamicRun, _b9, summary="Every step, state and action was compared."),),
    ),
)
