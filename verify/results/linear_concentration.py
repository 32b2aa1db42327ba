"""The one event on which both repaired linear theorems rest."""

import math
from collections import defaultdict
from itertools import product

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds import symbols
from ocerl.bounds.theorems.regression import noise_radius
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.linear_regression import Ridge, widths
from ocerl.risk.utilities import Mean
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Form, Kind, Proof
from ocerl.verify.evidence.binomial import Tally, judge, tally
from ocerl.verify.evidence.linear_models import MODELS, by_next_state, random_problem
from ocerl.verify.evidence.trials import DELTA, Trials
from ocerl.verify.oce.section_5.repaired import PROOFS
from ocerl.verify.oce.symbols import LINEAR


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


CLAIMS = (
    Claim(
        id="oce-uniform-concentration",
        title="Regression lemma: one event for every target",
        form=Form.LEMMA,
        statement="With probability 1 − δ, for all steps, pairs and functions f, |P̂f − Pf| ≤ "
        "(√(dλ)·max|f| + G·span f)·n and |r̂ − r| ≤ √(dλ)·n. Here n is ‖φ‖ in the norm of Λ_h⁻¹, "
        "and G = ½·√(2S·log 2 + 2·log(H/δ) + d·log(1 + K/(λd))).",
        assumptions="A linear MDP with S states, ‖φ‖ ≤ 1, ‖θ‖ ≤ √d and ‖∫f dμ‖ ≤ √d·max|f|.",
        symbols=LINEAR,
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, _every_function),),
        proof=Proof(PROOFS, "Lemma 1: one event for every function"),
        rests_on=("oce-E.1",),
    ),
)
