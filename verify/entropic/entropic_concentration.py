"""The results that the entropic paper quotes in its Appendix F."""

import math
from collections import defaultdict
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.entropic.exponential import two_poles
from ocerl.verify.evidence.binomial import LEAST_TRIALS, Tally, judge, tally
from ocerl.verify.evidence.linear_trials import DELTA, by_next_state
from ocerl.verify.oce import linear_covering

_TOSSES = np.arange(1, 1001)
_WIDE = 10**6
_ONE_HOT = (
    "With one-hot features, d = K = 10⁶ fair coins seen once each have a squared norm of d/8."
)


def _fixed_function(effort: Effort) -> Finding:
    rng, lines = effort.rng(), defaultdict[str, Tally](Tally)
    for K, ridge, _ in product((100, 10**6), (0.01, 1), range(effort.trials(1))):
        model = two_poles(rng)
        phi, chance = model.features[0], by_next_state(model.step(1))[0, :, -1]
        visits = rng.multinomial(K, [0.5, 0.5], size=LEAST_TRIALS)
        noise = (rng.binomial(visits, chance) - visits * chance) @ phi
        gram = ridge * np.eye(2) + np.einsum("ta,ai,aj->tij", visits, phi, phi)
        square = np.einsum("ti,tij,tj->t", noise, np.linalg.inv(gram), noise)
        limit = 2 * math.log(1 / DELTA) + 2 * math.log(1 + K / ridge)
        lines[f"K = {K}, λ = {ridge}"] += tally(square, limit, worst=K / 2)
    summary = "Two actions with dense features, d = 2, and f the indicator of a state, so R = 1."
    return judge(summary, lines, delta=DELTA)


def _crossing(p: float, limit: Floats) -> float:
    """The chance that ‖Σ η‖ ever reaches limit[t − 1], for centred coins and d = λ = x = 1."""
    alive, crossed = np.ones(1), 0.0
    for t, radius in enumerate(limit, 1):
        alive = np.convolve(alive, [1 - p, p])
        beyond = abs(np.arange(t + 1) - t * p) >= radius * math.sqrt(1 + t)
        crossed += alive[beyond].sum()
        alive[beyond] = 0
    return crossed


def _only_controls_fail(
    summary: str, chances: dict[str, float], controls: dict[str, float]
) -> Finding:
    """Each chance of failure is in units of its δ."""
    shown = chances | {f"control, {name}": chance for name, chance in controls.items()}
    return Finding(
        max(chances.values()) <= 1 < min(controls.values()),
        f"{summary} Each value is an exact chance of failure over δ; the controls must exceed 1.",
        {name: f"{chance:.3g}" for name, chance in shown.items()},
    )


def _stopped_coin(_: Effort) -> Finding:
    def coin(*, share: float = 1, confidence: float = 2, delta: float = DELTA) -> float:
        square = share * (confidence * math.log(1 / delta) + np.log(1 + _TOSSES))
        return _crossing(0.5, np.sqrt(square)) / delta

    def one_hot(volume: float) -> float:
        return (2 * math.log(1 / DELTA) + volume * math.log(1 + _WIDE) <= _WIDE / 8) / DELTA

    return _only_controls_fail(
        f"A fair coin with d = λ = R = 1, stopped when it breaks the bound. {_ONE_HOT}",
        {
            "as printed": coin(),
            "with R²/4, as our proofs use it": coin(share=1 / 4),
            "with R²/4, at δ = 10⁻⁹": coin(share=1 / 4, delta=1e-9),
            "one-hot": one_hot(_WIDE),
        },
        {
            "with R²/8": coin(share=1 / 8),
            "with R²/4 and 1.5·log(1/δ), at δ = 10⁻⁹": coin(
                share=1 / 4, confidence=1.5, delta=1e-9
            ),
            "one-hot, with √d for d": one_hot(math.sqrt(_WIDE)),
        },
    )


def _bernstein(_: Effort) -> Finding:
    def terms(p: float, t: Any, d: int, delta: float) -> tuple[Any, Any]:
        ell = np.log(4 * t**2 / delta)
        return 8 * np.sqrt(p * (1 - p) * d * np.log(1 + t / d) * ell), 4 * (1 - p) * ell

    fair, (by_variance, by_size) = (
        np.add(*terms(0.5, _TOSSES, 1, DELTA)),
        terms(1e-5, _TOSSES, 1, 1e-6),
    )
    inside = np.sqrt(by_variance**2 + 64e-5 * by_size)
    wide, norm = terms(0.5, _WIDE, _WIDE, DELTA), math.sqrt(_WIDE / 8)
    return _only_controls_fail(
        "A fair coin, and a rare one of bias 10⁻⁵ at δ = 10⁻⁶, with d = λ = 1 and every t up to "
        f"{len(_TOSSES):,}. {_ONE_HOT} Both terms are needed, and the constants are generous.",
        {
            "fair": _crossing(0.5, fair) / DELTA,
            "rare": _crossing(1e-5, by_variance + by_size) / 1e-6,
            "one-hot": (norm > sum(wide)) / DELTA,
        },
        {
            "fair, with the bound over 50": _crossing(0.5, fair / 50) / DELTA,
            "rare, with 4R·ℓ under the root": _crossing(1e-5, inside) / 1e-6,
            "one-hot, without the term in σ": (norm > wide[1]) / DELTA,
        },
    )


def _covariance(effort: Effort) -> Finding:
    rng, lines, early = effort.rng(), defaultdict[str, Tally](Tally), Tally()
    for rare, _ in product((0.3, 0.001), range(effort.trials(1))):
        phi, law, ridge = two_poles(rng).features[0], np.array([1 - rare, rare]), 0.01
        covariance = np.einsum("a,ai,aj->ij", law, phi, phi)
        kappa, root = np.linalg.eigvalsh(covariance)[0], np.linalg.cholesky(covariance)
        burn_in = math.ceil(max(512 * math.log(4 / DELTA) / kappa**2, 4 * ridge / kappa))
        for K in (burn_in, math.ceil(1 / rare)):
            visits = rng.multinomial(K, law, size=LEAST_TRIALS)
            gram = ridge * np.eye(2) + np.einsum("ta,ai,aj->tij", visits, phi, phi)
            stretch = np.sqrt(K * np.linalg.eigvalsh(root.T @ np.linalg.inv(gram) @ root)[:, -1])
            if burn_in == K:
                lines[f"one action has probability {rare}"] += tally(stretch, 2)
            else:
                early += tally(stretch, 2)
    summary = "The worst u, at the least K allowed, for two dense features with d = 2."
    found = judge(summary, lines, delta=DELTA)
    return Finding(
        found.ok and not early.supports(DELTA),
        found.summary,
        {**found.values, "control, with a K that shows the rare action once": str(early)},
    )


CLAIMS = (
    Claim(
        id="ent-F.1",
        title="self-normalised noise of a fixed function",
        source="Entropic Lemma F.1",
        statement="With probability 1 − δ, ‖Σ φ·ε(f)‖² < R²·(2·log(1/δ) + d·log(1 + K/λ)), in the "
        "norm of Λ_h⁻¹.",
        assumptions="f is fixed, with values in [0, R], and R > 0. The log may be adaptive.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.EXACT, _stopped_coin), Evidence(Kind.MONTE_CARLO, _fixed_function)),
    ),
    Claim(
        id="ent-F.2",
        title="self-normalised Bernstein inequality",
        source="Entropic Lemma F.2",
        statement="With probability 1 − δ, for all t, ‖Σ x_s·η_s‖ ≤ 8σ·√(d·log(1 + tL²/(λd))·ℓ) + "
        "4R·ℓ in the norm of Λ_t⁻¹, where ℓ = log(4t²/δ).",
        assumptions="η is a martingale difference with |η| ≤ R and variance at most σ², and "
        "‖x‖ ≤ L. The term 4R·ℓ stands outside the root, as the lemma's Õ(σ√d + R) shows.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.EXACT, _bernstein),),
    ),
    Claim(
        id="ent-F.3",
        title="the Gram matrix follows the covariance",
        source="Entropic Lemma F.3",
        statement="With probability 1 − δ, for all u, ‖u‖ in the inverse Gram norm is at most "
        "2/√K times ‖u‖ in the norm of G⁻¹, where G = E φφᵀ.",
        assumptions="I.i.d. samples, ‖φ‖ ≤ C and K ≥ max(512·C⁴·‖G⁻¹‖²·log(2d/δ), 4λ·‖G⁻¹‖).",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, _covariance),),
    ),
    replace(
        next(claim for claim in linear_covering.CLAIMS if claim.id == "oce-E.2"),
        id="ent-F.4",
        source="Entropic Lemma F.4",
        assumptions="ε > 0, and the ball is in ℝ^d.",
    ),
)
