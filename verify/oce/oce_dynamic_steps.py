"""The steps toward the OCE paper's Theorem 3.1 that hold, and the repairs of those that do not."""

from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.verify.claim import Claim
from ocerl.verify.oce.bellman_errors import (
    ASSUMPTIONS,
    PROOFS,
    A,
    DynamicRun,
    H,
    S,
    always,
    ball_radius,
    chosen,
    usually,
)

_LEFT = np.arange(H - 1, -1, -1).reshape(H, 1, 1, 1)
"""H − h"""


def _total(d: Floats, terms: Floats) -> Floats:
    """Σ_h E_d terms_h, for each trial."""
    return np.asarray((d * terms).sum(axis=(0, 2, 3)))


def _expect(kernel: Floats, V: Floats) -> Floats:
    return np.asarray((kernel * V[1:, :, None, None]).sum(axis=-1))


def _tangent(run: DynamicRun, V: Floats, at: Floats) -> Any:
    """How far OCE(V) lies above the tangent at the values `at`, and the tilt's mass from 1."""
    kernel = run.tilted(at)
    of_V, of_at = (run.risk.solve(x[1:, :, None, None], run.P[:, None])[0] for x in (V, at))
    return np.maximum(of_V - of_at - _expect(kernel, V - at), abs(kernel.sum(axis=-1) - 1))


def _learnt_values(run: DynamicRun) -> Floats:
    return run.values(np.array(run.fit.policy.table))[0]


def _b4(run: DynamicRun) -> Any:
    return _tangent(run, run.V_hat, _learnt_values(run))


def _b5(run: DynamicRun) -> Any:
    true = _learnt_values(run)
    omega = run.occupancy(run.tilted(true), np.array(run.fit.policy.table))
    return run.fit.value - true[0, :, 0] - _total(omega, -run.iota)


def _b6(run: DynamicRun) -> Any:
    return -run.iota[abs(run.backed_up - run.estimate) <= run.bonus]


def _off_the_box(run: DynamicRun) -> Any:
    box = np.clip(run.estimate - run.bonus, 0, _LEFT + 1)
    return np.append(abs(np.array(run.fit.q) - box), abs(run.V_hat[:H] - box.max(axis=-1)))


def _b9(run: DynamicRun) -> Any:
    r_hat = np.array([run.data.empirical(h).mean_reward for h in range(1, H + 1)])
    return run.R[:, None] - r_hat - 1 / np.sqrt(np.maximum(1, run.visits))


def _b1_repaired(run: DynamicRun) -> Any:
    cap = run.risk.slope(-_LEFT)[..., None] * run.P[:, None]
    above_cap = (run.tilted(run.V_hat) - cap).max(axis=-1)
    return np.maximum(_tangent(run, run.values()[0], run.V_hat), above_cap)


def _b2_repaired(run: DynamicRun) -> Any:
    best, policy = run.values()
    gap = best - run.V_hat
    return gap[:H] - chosen(_expect(run.tilted(run.V_hat), gap) + run.iota, policy)


def _b3_repaired(run: DynamicRun) -> Any:
    best, policy = run.values()
    omega, d = (run.occupancy(kernel, policy) for kernel in (run.tilted(run.V_hat), run.P))
    amplification = np.cumprod([1, *run.risk.slope(-_LEFT.ravel()[:-1])]).reshape(_LEFT.shape)
    excess = best[0, :, 0] - run.fit.value - _total(omega, run.iota)
    return np.append(excess, omega - amplification * d)


def _b7_repaired(run: DynamicRun) -> Any:
    best, policy = run.values()
    omega = run.occupancy(run.tilted(run.V_hat), policy)
    ceiling = np.where(run.visits > 0, 2 * run.bonus, _LEFT + 1)
    outside = np.maximum(-run.iota, run.iota - ceiling).max(axis=(0, 2, 3))
    loss = best[0, :, 0] - _learnt_values(run)[0, :, 0]
    return np.maximum(outside, loss - _total(omega, run.iota))


def _b8_repaired(run: DynamicRun) -> Any:
    b = _LEFT[..., None, None] * np.linspace(0, 1, 9)
    utility = run.risk.u(run.V_hat[1:, :, None, None, :, None] - b)
    error = abs(((run.P[:, None] - run.P_hat)[..., None] * utility).sum(axis=-2))
    span = (run.risk.u(_LEFT[..., None, None] - b) - run.risk.u(-b))[..., 0, :]
    radius = ball_radius(atoms=S, pairs=S * A * H) / np.sqrt(np.maximum(1, run.visits))
    excess = (error - span * radius[..., None]).max(axis=-1)
    return np.where(run.visits > 0, excess, 0).max(axis=(0, 2, 3))


_BOX = "Q̂ and V̂ were recomputed from the algorithm's box, bonus included."

CLAIMS = (
    Claim(
        id="oce-B.4",
        title="The OCE lies under its tangent",
        source="OCE Lemma B.4",
        statement="OCE(V̂) − OCE(V^π̂) ≤ E_C[V̂ − V^π̂], where C = P·B is a law and B is a "
        "supergradient of u at V^π̂ − b with mean 1.",
        verdict=Verdict.HOLDS,
        evidence=(always(DynamicRun, _b4, summary="Every step, state and action was compared."),),
        rests_on=("oce-A.1",),
    ),
    Claim(
        id="oce-B.5",
        title="Overestimation is a tilted sum of errors",
        source="OCE Lemma B.5",
        statement="V̂₁ − V^π̂₁ ≤ Σ_h E_ω[−ι_h], where ω is the occupancy of π̂ under the kernels C.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(always(DynamicRun, _b5, summary="Both sides were computed for each log."),),
        rests_on=("oce-B.4",),
    ),
    Claim(
        id="oce-B.6",
        title="Pessimism where the bonus covers the error",
        source="OCE Lemma B.6",
        statement="If |B V̂ − B̂ V̂| ≤ Γ_h, then ι_h = B V̂ − Q̂_h ≥ 0.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(
            always(DynamicRun, _b6, summary="ι was computed wherever the condition held."),
            always(DynamicRun, _off_the_box, summary=_BOX),
        ),
        rests_on=("oce-monotonicity",),
    ),
    Claim(
        id="oce-B.9",
        title="The reward's error",
        source="OCE Lemma B.9",
        statement="r − r̂ ≤ 1/√max(1, N).",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(always(DynamicRun, _b9, summary="Every step, state and action was compared."),),
    ),
    Claim(
        id="oce-B.1-repaired",
        title="One step of the gap, under a tilted kernel",
        source=PROOFS,
        statement="B V* − B V̂ ≤ E_C[V* − V̂], where C is the law of Lemma B.4 at V̂, and "
        "C ≤ u′(h − H)·P.",
        assumptions="0 ≤ V̂_{h+1} ≤ H − h, and u′ is the left derivative.",
        verdict=Verdict.HOLDS,
        evidence=(
            always(DynamicRun, _b1_repaired, repaired=True, summary="Both parts were compared."),
        ),
        rests_on=("oce-B.4",),
    ),
    Claim(
        id="oce-B.2-repaired",
        title="The recursion of the gap, under a tilted kernel",
        source=PROOFS,
        statement="V*_h − V̂_h ≤ E_C[V*_{h+1} − V̂_{h+1}] + ι_h at the optimal action.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(
            always(DynamicRun, _b2_repaired, repaired=True, summary="Every state was compared."),
        ),
        rests_on=("oce-B.1-repaired",),
    ),
    Claim(
        id="oce-B.3-repaired",
        title="The gap is a tilted sum of errors",
        source=PROOFS,
        statement="V*₁ − V̂₁ ≤ Σ_h E_ω ι_h, where ω is the occupancy of π* under the kernels C, and "
        "ω_h ≤ Λ_h d*_h with Λ_h = Π_{i<h} u′(i − H).",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(
            always(DynamicRun, _b3_repaired, repaired=True, summary="Both parts were compared."),
        ),
        rests_on=("oce-B.2-repaired",),
    ),
    Claim(
        id="oce-B.7-repaired",
        title="Suboptimality is a tilted sum of errors",
        source=PROOFS,
        statement="With probability 1 − δ/2, the repaired Algorithm 1 has 0 ≤ ι_h ≤ 2Γ_h at every "
        "visited pair and 0 ≤ ι_h ≤ H − h + 1 at the others, and SubOpt ≤ Σ_h E_ω ι_h.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(
            usually(DynamicRun, _b7_repaired, summary="A log fails if any part does."),
            always(DynamicRun, _off_the_box, repaired=True, summary=_BOX),
        ),
        rests_on=("oce-B.3-repaired", "oce-B.6", "oce-B.8-repaired"),
    ),
    Claim(
        id="oce-B.8-repaired",
        title="Concentration for every value function at once",
        source=PROOFS,
        statement="With probability 1 − δ/2, for every visited pair, every V with values in "
        "[0, H − h] and every b, |(P − P̂)u(V − b)| ≤ [u(H − h − b) − u(−b)]·√(M/(2N)), where "
        "M = S log 2 + log(2SAH/δ).",
        verdict=Verdict.HOLDS,
        evidence=(
            usually(DynamicRun, _b8_repaired, summary="V was the learner's own, at nine budgets."),
        ),
        rests_on=("oce-total-variation",),
    ),
)
