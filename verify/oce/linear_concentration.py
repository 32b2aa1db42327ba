"""Concentration of the regression's noise: Lemmas D.3, D.6 and E.1, and the uniform lemma."""

import math
from collections import defaultdict
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds import symbols
from ocerl.bounds.theorems.regression import noise_radius
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.linear_regression import Ridge, widths
from ocerl.risk.arithmetic import RATIONALS, intervals
from ocerl.risk.exact import certainly_less
from ocerl.risk.utilities import CVaR, Mean, Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import Tally, binomial_limits, judge, tally
from ocerl.verify.evidence.exact_model import show
from ocerl.verify.evidence.linear_trials import (
    DELTA,
    MODELS,
    PROOFS,
    RISKS,
    Trials,
    by_next_state,
    random_problem,
)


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


def _noise_too_large(_: Effort) -> Finding:
    u, log = partial(CVaR(0.1).u, ops=RATIONALS), intervals().log
    noise = (u(Fraction(0)) - u(Fraction(-1))) / 2
    left, right = noise**2 / 2, int(1 + u(Fraction(1))) ** 2 * (2 * log(10) + log(2))
    return Finding(
        certainly_less(right, left),
        "Take cvar:0.1, d = K = λ = 1, φ = 1, H−h = b = 1 and Δ = 0.1, and let f be 0 or 1 with "
        f"equal chances. Then Λ = 2 and ε = ±{noise}, so the event has probability 1.",
        {"the squared norm": show(left), "the printed threshold": show(right)},
    )


def _fixed_target(
    target: Callable[[Risk, Floats], tuple[Floats, float]], risks: tuple[Risk, ...], effort: Effort
) -> Finding:
    """`target` turns an indicator of states into a function and its claimed scale."""
    rng, K, lines = effort.rng(), 20, defaultdict[str, Tally](Tally)
    for risk, _ in product(risks, range(effort.trials(1))):
        trials = Trials.of(random_problem(risk, "dynamic", rng), rng, episodes=K)
        f, scale = target(risk, rng.permutation([0.0, 0.0, 1.0, 1.0]))
        seen, true = trials.data.step(2), trials.model.step(2)
        noise = by_next_state(seen) @ f - seen.totals * (by_next_state(true) @ f)
        square = np.einsum("tsa,tsaxy,txy->t", noise, trials.regressions[1].weights, noise)
        threshold = scale**2 * (-2 * math.log(DELTA) + trials.model.dimension * math.log1p(K))
        lines[str(risk)] += tally(square, threshold, worst=K * np.ptp(f) ** 2)
    summary = f"{MODELS} K = {K}, and the function takes both ends of its range."
    return judge(summary, lines, delta=DELTA)


def _dynamic_target(risk: Risk, indicator: Floats) -> tuple[Floats, float]:
    """u(f − b) at H − h = b = 1."""
    return risk.u(indicator - 1), -risk.u(-1.0) / 2


def _static_target(risk: Risk, indicator: Floats) -> tuple[Floats, float]:
    """A function into [0, u(H − h − b)] at H − h − b = 1/2."""
    return risk.u(0.5) * indicator, risk.u(0.5)


def _every_function(effort: Effort) -> Finding:
    rng, lines = effort.rng(), defaultdict[str, Tally](Tally)
    for K, _ in product((10**3, 10**9), range(effort.trials(1))):
        trials = Trials.of(random_problem(Mean(), "dynamic", rng), rng, episodes=K)
        model, sizes = trials.model, trials.sizes
        G = float(noise_radius(1).subs({getattr(symbols, key): x for key, x in sizes.items()}))
        phi, corners = model.features.reshape(-1, sizes["d"]), _indicators(sizes["S"])
        noises, errors, in_reward = [], [], []
        for true, seen in zip(model.steps, trials.data.steps, strict=True):
            ridge = Ridge(seen, phi, 1, last=False)
            z, mean = phi @ ridge.whitener, by_next_state(true).reshape(len(phi), -1) @ corners
            n, estimate = widths(z)[..., None], z @ ridge.regress(corners[seen.next_state])
            noiseless = z @ ridge.solve(ridge.visits[..., None] * mean)
            rewards = z @ ridge.solve(ridge.rewards) - true.mean_reward.reshape(-1, 1)
            noises.append(abs(estimate - noiseless) / n)
            errors.append(abs(estimate - mean) / n)
            in_reward.append(abs(rewards) / n)
        bias = math.sqrt(sizes["d"])
        for name, ratios, limit in (
            ("noise ≤ G·n", noises, G),
            ("|P̂f − Pf| ≤ (√d + G)·n", errors, bias + G),
            ("|r̂ − r| ≤ √d·n", in_reward, bias),
        ):
            lines[f"K = {K:.0e}, {name}"] += tally(np.max(ratios, axis=(0, 2, 3)), limit)
    summary = (
        f"{MODELS} The learners' own regression, at every step and pair, for all 2^S indicators f; "
        "by convexity no other function into [0, 1] does worse."
    )
    return judge(summary, lines, delta=DELTA)


def _indicators(states: int) -> Floats:
    return np.array(list(product((0.0, 1.0), repeat=states))).T


_THRESHOLD = "(2·log(1/Δ) + d·log(1 + K/λ))"
_NOISE = "With probability 1 − Δ, the squared norm of Σ_k φ_k·ε_k under Λ_h⁻¹ is at most"

CLAIMS = (
    Claim(
        id="oce-D.3",
        title="Noise of Algorithm 3's regression",
        source="OCE Lemma D.3",
        statement=f"{_NOISE} (1 + u(H−h))²·{_THRESHOLD}, where ε_k is the noise in u(f(s′_k) − b).",
        assumptions="f is a fixed function into [0, 1 + u(H−h)], and b lies in [0, H−h].",
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _noise_too_large),),
        rests_on=("oce-E.1",),
        cause="The proof takes |ε_k| ≤ 1 + u(H−h), but u(f − b) reaches down to u(h−H).",
        repair="The scale is −u(h−H)/2: oce-D.3-repaired.",
    ),
    Claim(
        id="oce-D.3-repaired",
        title="Noise of Algorithm 3's regression, with M_h",
        source=PROOFS,
        statement=f"{_NOISE} (M_h/2)²·{_THRESHOLD}, where M_h = −u(h−H).",
        assumptions="f is a fixed function into [0, H−h], and b is a fixed number there.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, partial(_fixed_target, _dynamic_target, RISKS)),),
        rests_on=("oce-D.1-repaired", "oce-E.1"),
    ),
    Claim(
        id="oce-D.6",
        title="Noise of Algorithm 4's regression",
        source="OCE Lemma D.6",
        statement=f"{_NOISE} u(H−h−b)²·{_THRESHOLD}.",
        assumptions="V is a fixed function into [0, u(H−h−b)]. Algorithm 4's V̂ is not one: it "
        "reaches down to u(−b), as in oce-D.5.",
        verdict=Verdict.HOLDS,
        evidence=(
            Evidence(
                Kind.MONTE_CARLO, partial(_fixed_target, _static_target, (Mean(), *RISKS[2:]))
            ),
        ),
        rests_on=("oce-E.1",),
    ),
    Claim(
        id="oce-E.1",
        title="Self-normalised concentration",
        source="OCE Lemma E.1",
        statement="With probability 1 − Δ, for all t, the squared norm of Σ φ_s·ε_s under M_t⁻¹ is "
        "at most 2σ²·log(√(det M_t / det M₀)/Δ).",
        assumptions="φ_t is predictable, ε_t is conditionally σ-sub-Gaussian with mean 0, and "
        "M_t = M₀ + Σ φ_s·φ_sᵀ. The printed M⁻¹ is read as M_t⁻¹.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, _self_normalised),),
    ),
    Claim(
        id="oce-uniform-concentration",
        title="One event for every regression target",
        source=PROOFS,
        statement="With probability 1 − δ, for all steps, pairs and functions f, |P̂f − Pf| ≤ "
        "(√(dλ)·max|f| + G·span f)·n and |r̂ − r| ≤ √(dλ)·n. Here n is ‖φ‖ in the norm of Λ_h⁻¹, "
        "and G = ½·√(2S·log 2 + 2·log(H/δ) + d·log(1 + K/(λd))).",
        assumptions="A linear MDP with S states, ‖φ‖ ≤ 1, ‖θ‖ ≤ √d and ‖∫f dμ‖ ≤ √d·max|f|.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, _every_function),),
        rests_on=("oce-E.1",),
    ),
)
