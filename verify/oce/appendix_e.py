"""Appendix E of the OCE paper: two standard lemmas that it quotes."""

import math

import numpy as np

from ocerl.bounds.papers import OCE_PAPER
from ocerl.bounds.verdict import Verdict
from ocerl.verify.claim import (
    Claim,
    Effort,
    Evidence,
    Finding,
    Form,
    Kind,
)
from ocerl.verify.evidence.binomial import binomial_limits, judge, tally
from ocerl.verify.evidence.trials import DELTA
from ocerl.verify.oce.appendix_d.covering import in_ball


def _self_normalised(effort: Effort) -> Finding:
    rng, n, steps = effort.rng(), effort.trials(500), 60
    total, inverse, log_det = np.zeros((n, 2)), np.tile(np.eye(2), (n, 1, 1)), np.zeros(n)
    with_det, without = np.zeros((2, n))
    for _ in range(steps):
        phi = np.tanh(total + rng.normal(size=(n, 2)))
        total += phi * rng.normal(size=(n, 1))
        v = np.einsum("nij,nj->ni", inverse, phi)
        growth = 1 + np.vecdot(phi, v)
        inverse -= v[:, :, None] * v[:, None] / growth[:, None, None]
        log_det += np.log(growth)
        square = np.einsum("ni,nij,nj->n", total, inverse, total)
        with_det = np.maximum(with_det, square / (log_det - 2 * math.log(DELTA)))
        without = np.maximum(without, square / (-2 * math.log(DELTA)))
    summary = (
        f"Gaussian noise in d = 2 for {steps} steps, with features that follow the running sum; a "
        "run fails if it ever crosses. As a control, the bound must fail without its determinant."
    )
    found, control = judge(summary, {"E.1": tally(with_det, 1)}, delta=DELTA), tally(without, 1)
    bites = binomial_limits(control.failures, control.trials)[0] > DELTA
    return Finding(found.ok and bites, found.summary, {**found.values, "control": str(control)})


def _greedy_nets(effort: Effort) -> Finding:
    rng, balls, fullest = effort.rng(), effort.trials(20), 0.0
    for _ in range(balls):
        d, epsilon = int(rng.integers(1, 4)), rng.uniform(0.3, 1.5)
        uncovered, centres = in_ball(rng, 400, d), 0
        while len(uncovered):
            uncovered = uncovered[np.linalg.norm(uncovered - uncovered[0], axis=1) > epsilon]
            centres += 1
        fullest = max(fullest, centres / (1 + 2 / epsilon) ** d)
    return Finding(
        fullest <= 1,
        f"Greedy ε-nets of 400 random points in each of {balls} unit balls, with d ≤ 3, never had "
        "more centres than the bound.",
        {"largest net ÷ bound": f"{fullest:.3f}"},
    )


CLAIMS = (
    Claim(
        id="oce-E.1",
        title="Lemma E.1: self-normalised concentration",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="E.1",
        statement="With probability 1 − Δ, for all t, the squared norm of Σ φ_s·ε_s under M_t⁻¹ is "
        "at most 2σ²·log(√(det M_t / det M₀)/Δ).",
        assumptions="φ_t is predictable, ε_t is conditionally σ-sub-Gaussian with mean 0, and "
        "M_t = M₀ + Σ φ_s·φ_sᵀ. The printed M⁻¹ is read as M_t⁻¹.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, _self_normalised),),
    ),
    Claim(
        id="oce-E.2",
        title="Lemma E.2: the covering number of a Euclidean ball",
        paper=OCE_PAPER,
        form=Form.LEMMA,
        number="E.2",
        statement="The ball of radius R has an ε-cover of at most (1 + 2R/ε)^d points.",
        assumptions="ε > 0, and the ball is in ℝ^d (printed as ℝ).",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.PROPERTY, _greedy_nets),),
    ),
)
