"""Lemmas B.1 to B.5, which split the gap V* − V̂ into each step's error, and their repairs."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ocerl.algorithms.tabular.doce_pvi import doce_pvi
from ocerl.base.arrays import Floats
from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.counts import Counts
from ocerl.risk.exact import certainly_less, interval
from ocerl.risk.utilities import CVaR, Entropic, MeanVariance
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Form, Kind, Proof, Severity
from ocerl.verify.evidence.exact_model import certain_oce, show
from ocerl.verify.evidence.trials import DELTA
from ocerl.verify.oce.controls import as_printed
from ocerl.verify.oce.models import FORK, HALF
from ocerl.verify.oce.root_causes import STEEP_BELOW_ZERO
from ocerl.verify.oce.symbols import TABULAR
from ocerl.verify.oce.tabular_runs import ASSUMPTIONS, PROOFS, H, in_every_run
from ocerl.verify.oce.theorem_3_1.quantities import (
    LEFT,
    DynamicRun,
    along,
    certain_bonus,
    chosen,
    learnt_values,
)


def _fork(effort: Effort, *, sides: tuple[str, str], iota_on_right: bool) -> Finding:
    """Break one of Lemmas B.1 to B.3 on FORK. `sides` names the lemma's left and right sides.

    On this model the three lemmas are one inequality, with the error ι₁ on one side or the other.
    """
    V_hat = (Fraction(0), HALF)
    data = Counts.sample(FORK.to_mdp(), episodes=5, seed=effort.seed, trials=200)
    logs = data.visits(2)[:, 1, 0] == 1
    ok, values = bool(logs.any()), {}
    for risk in (CVaR(HALF), Entropic(-1), MeanVariance(0.25)):
        first, second = (q[logs] for q in doce_pvi(data, risk, delta=DELTA).q)
        ok &= not first[:, 0].any() and bool((second[:, 1:, 0] == V_hat).all())
        ok &= certainly_less(1, certain_bonus(risk, 5, h=1, S=3, A=1, H=2, K=5))
        backed_up = interval(certain_oce(risk, V_hat, (HALF, HALF)))
        left, right = interval(FORK.dynamic_value(risk)), interval(1 - sum(V_hat) / 2)
        left, right = (left, right + backed_up) if iota_on_right else (left - backed_up, right)
        ok &= certainly_less(right, left)
        values[str(risk)] = f"{sides[0]} = {show(left)} > {show(right)} = {sides[1]}"
    return Finding(
        ok,
        "H = 2 and A = 1. The start leads evenly to two states that each pay 1. A log of 5 "
        "episodes visits them 1 and 4 times, which has probability 5/32. Then Algorithm 1 has "
        "V̂₂ = 1 − 1/√N = (0, 1/2) against V*₂ = (1, 1), and Q̂₁ = 0 because Γ₁ > 1.",
        values,
    )


def _fork_witness(left: str, right: str, *, iota_on_right: bool = True) -> tuple[Evidence]:
    run = partial(_fork, sides=(left, right), iota_on_right=iota_on_right)
    return (Evidence(Kind.WITNESS, run),)


def _expect(kernel: Floats, V: Floats) -> Floats:
    """The mean of the next step's V under a kernel."""
    return np.asarray((kernel * V[1:, :, None, None]).sum(axis=-1))


def _above_tangent(run: DynamicRun, V: Floats, at: Floats, kernel: Floats) -> Any:
    """OCE(V) − OCE(at) − E_kernel[V − at], or the kernel's error in mass if that is larger."""
    of_V, of_at = (run.risk.solve(x[1:, :, None, None], run.P[:, None])[0] for x in (V, at))
    return np.maximum(of_V - of_at - _expect(kernel, V - at), abs(kernel.sum(axis=-1) - 1))


def _b4(run: DynamicRun) -> Any:
    true = learnt_values(run)
    return _above_tangent(run, run.V_hat, true, run.tilted(true))


def _b5(run: DynamicRun) -> Any:
    true = learnt_values(run)
    omega = run.occupancy(run.tilted(true), np.array(run.fit.policy.table))
    return run.fit.value - true[0, :, 0] - along(omega, -run.iota)


def _b1_repaired(run: DynamicRun, *, printed: bool = False) -> Any:
    kernel = run.gap_kernel(printed=printed)
    above_cap = (kernel - run.risk.slope(-LEFT)[..., None] * run.P[:, None]).max(axis=-1)
    return np.maximum(_above_tangent(run, run.values()[0], run.V_hat, kernel), above_cap)


def _b2_repaired(run: DynamicRun, *, printed: bool = False) -> Any:
    best, policy = run.values()
    gap = best - run.V_hat
    return gap[:H] - chosen(_expect(run.gap_kernel(printed=printed), gap) + run.iota, policy)


def _b3_repaired(run: DynamicRun, *, printed: bool = False) -> Any:
    """The excess of the gap over the tilted sum, and of the tilted occupancy over its cap."""
    best, policy = run.values()
    omega, d = (
        run.occupancy(kernel, policy) for kernel in (run.gap_kernel(printed=printed), run.P)
    )
    amplification = np.cumprod([1, *run.risk.slope(-LEFT.ravel()[:-1])]).reshape(LEFT.shape)
    excess = best[0, :, 0] - run.fit.value - along(omega, run.iota)
    return np.append(excess, omega - amplification * d)


CLAIMS = (
    Claim(
        id="oce-B.1",
        title="Lemma B.1: the OCE moves no more than the mean",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.1",
        statement="B V* − B V̂ ≤ E_P[V* − V̂].",
        assumptions="0 ≤ V̂ ≤ V*, and V̂ comes from Algorithm 1.",
        symbols=TABULAR,
        verdict=Verdict.REFUTED,
        evidence=_fork_witness("B V* − B V̂", "E[V* − V̂]", iota_on_right=False),
        cause="The proof takes u to be 1-Lipschitz. Below 0 its slope is at least 1, and for CVaR "
        "it is 1/α. The lemma is true for the mean.",
        severity=Severity.FALSE,
        root_cause=STEEP_BELOW_ZERO,
        repair="oce-B.1-repaired takes the expectation under a tilted kernel.",
    ),
    Claim(
        id="oce-B.1-repaired",
        title="Lemma B.1, repaired: the OCE moves as a tilted mean",
        form=Form.LEMMA,
        statement="B V* − B V̂ ≤ E_C[V* − V̂], where C is the law of Lemma B.4 at V̂, and "
        "C ≤ u′(h − H)·P.",
        assumptions="0 ≤ V̂_{h+1} ≤ H − h, and u′ is the left derivative.",
        symbols=TABULAR,
        verdict=Verdict.HOLDS,
        evidence=(
            in_every_run(
                DynamicRun,
                _b1_repaired,
                "Both parts were compared.",
                as_printed("Lemma B.1"),
                repaired=True,
            ),
        ),
        proof=Proof(PROOFS, "The dynamic objective"),
        rests_on=("oce-B.4",),
        repairs="oce-B.1",
    ),
    Claim(
        id="oce-B.2",
        title="Lemma B.2: the recursion of the gap V* − V̂",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.2",
        statement="V*_h − V̂_h ≤ ⟨E_P[V*_{h+1} − V̂_{h+1}] + ι_h, π*⟩ − ⟨Q̂_h, π* − π̂⟩.",
        assumptions="With one action the last term is 0, so its sign, a misprint, does not matter.",
        symbols=TABULAR,
        verdict=Verdict.REFUTED,
        evidence=_fork_witness("V*₁ − V̂₁", "E[V*₂ − V̂₂] + ι₁"),
        rests_on=("oce-B.1",),
        cause="It uses Lemma B.1.",
        severity=Severity.FALSE,
        root_cause=STEEP_BELOW_ZERO,
        repair="oce-B.2-repaired takes the expectation under a tilted kernel.",
    ),
    Claim(
        id="oce-B.2-repaired",
        title="Lemma B.2, repaired: the gap's tilted recursion",
        form=Form.LEMMA,
        statement="V*_h − V̂_h ≤ E_C[V*_{h+1} − V̂_{h+1}] + ι_h at the optimal action.",
        assumptions=ASSUMPTIONS,
        symbols=TABULAR,
        verdict=Verdict.HOLDS,
        evidence=(
            in_every_run(
                DynamicRun,
                _b2_repaired,
                "Every state was compared.",
                as_printed("Lemma B.2"),
                repaired=True,
            ),
        ),
        proof=Proof(PROOFS, "The dynamic objective"),
        rests_on=("oce-B.1-repaired",),
        repairs="oce-B.2",
    ),
    Claim(
        id="oce-B.3",
        title="Lemma B.3: the gap is a sum of errors along π*",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.3",
        statement="V*₁ − V̂₁ ≤ Σ_h E_π* ι_h.",
        symbols=TABULAR,
        verdict=Verdict.REFUTED,
        evidence=_fork_witness("V*₁ − V̂₁", "ι₁ + E ι₂"),
        rests_on=("oce-B.2",),
        cause="It iterates Lemma B.2. A risk-averse value weighs the bad states by more than "
        "their probability.",
        severity=Severity.FALSE,
        root_cause=STEEP_BELOW_ZERO,
        repair="oce-B.3-repaired sums under a tilted occupancy ω_h ≤ Λ_h d*_h.",
    ),
    Claim(
        id="oce-B.3-repaired",
        title="Lemma B.3, repaired: the gap is a tilted sum of errors",
        form=Form.LEMMA,
        statement="V*₁ − V̂₁ ≤ Σ_h E_ω ι_h, where ω is the occupancy of π* under the kernels C, and "
        "ω_h ≤ Λ_h d*_h with Λ_h = Π_{i<h} u′(i − H).",
        assumptions=ASSUMPTIONS,
        symbols=TABULAR,
        verdict=Verdict.HOLDS,
        evidence=(
            in_every_run(
                DynamicRun,
                _b3_repaired,
                "Both parts were compared.",
                as_printed("Lemma B.3"),
                repaired=True,
            ),
        ),
        proof=Proof(PROOFS, "The dynamic objective"),
        rests_on=("oce-B.2-repaired",),
        repairs="oce-B.3",
    ),
    Claim(
        id="oce-B.4",
        title="Lemma B.4: the OCE lies under its tangent",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.4",
        statement="OCE(V̂) − OCE(V^π̂) ≤ E_C[V̂ − V^π̂], where C = P·B is a law and B is a "
        "supergradient of u at V^π̂ − b with mean 1.",
        symbols=TABULAR | {"B": "the weights that reweight P"},
        verdict=Verdict.HOLDS,
        evidence=(in_every_run(DynamicRun, _b4, "Every step, state and action was compared."),),
        rests_on=("oce-A.1",),
    ),
    Claim(
        id="oce-B.5",
        title="Lemma B.5: overestimation is a tilted sum of errors",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="B.5",
        statement="V̂₁ − V^π̂₁ ≤ Σ_h E_ω[−ι_h], where ω is the occupancy of π̂ under the kernels C.",
        assumptions=ASSUMPTIONS,
        symbols=TABULAR,
        verdict=Verdict.HOLDS,
        evidence=(in_every_run(DynamicRun, _b5, "Both sides were computed for each log."),),
        rests_on=("oce-B.4",),
    ),
)
