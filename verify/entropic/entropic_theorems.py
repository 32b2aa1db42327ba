"""The entropic paper's Theorems 5.1, 5.2 and 5.3, and the smaller bonus."""

import math
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ocerl.algorithms.learn import learn
from ocerl.algorithms.linear.continuous import in_own_share
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.catalogue import statement
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.linear_coverage import feature_norms, kappa
from ocerl.mdp.linear_instances import low_rank, model_win
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Entropic
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.entropic.entropic_burn_in import least_episodes
from ocerl.verify.entropic.entropic_trials import (
    COVERED,
    FLOOR,
    PLAIN,
    SHARPER,
    WEIGHTED,
    as_stated,
    holds_in_trials,
    informative,
)
from ocerl.verify.entropic.exponential import PROOFS, SAME_Q, SIGNS, Sides, Space, always, two_poles
from ocerl.verify.evidence.binomial import Tally, judge, tally
from ocerl.verify.evidence.linear_trials import DELTA, MODELS, by_next_state, random_model
from ocerl.verify.evidence.problem import Problem


def _constant(_: Effort) -> Finding:
    sizes: dict[str, Any] = {"H": 1, "d": 1, "K": 1, "delta": DELTA}
    gamma = bound(PLAIN, Entropic(1), **sizes).claimed.bonuses[0]
    c = gamma / (math.expm1(1) * math.sqrt(math.log(3 / DELTA) + 1))
    needed = 8 * math.sqrt(7 + 2 * math.log2(c))
    values = {"c": f"{c:.6f}", "8·√(7 + 2·log₂ c)": f"{needed:.6f}"}
    return Finding(math.isclose(c, needed), "The constant is the least that (33) allows.", values)


def _shares(rng: np.random.Generator) -> Sides:
    """RSPVI given a feature function, against the box on each step's own share of the log."""
    for risk, _ in product(SIGNS, range(5)):
        model, K = two_poles(rng), 5000
        problem, log = Problem(model, risk, "dynamic"), Log.sample(model, episodes=2 * K, seed=rng)
        options: dict[str, Any] = {"features": model.features.__getitem__, "delta": DELTA}
        fit: Any = learn(log, risk, objective="dynamic", algorithm="rspvi-repaired", **options)
        space, V = Space.of(problem), np.zeros(len(model.states))
        G = math.sqrt(2 * math.log(2 / DELTA) + 2 * math.log(1 + K / (2 * space.ridge))) / 2
        dealt = in_own_share(log, seed=0)
        yield "an episode serves one step", abs(np.bincount(log.episode, dealt) - 1), 0
        for h in (2, 1):
            own = (log.step == h) & dealt
            phi = model.features[log.state[own], log.action[own]]
            inverse = np.linalg.inv(space.ridge * np.eye(2) + phi.T @ phi)
            targets = log.reward[own], space.shifted(h + 1, V)[log.next_state[own]]
            r, y = (model.features @ inverse @ (phi.T @ x) for x in targets)
            norm = np.sqrt(np.vecdot(model.features @ inverse, model.features))
            bonus = space.R * (2 * math.sqrt(2) + G) * norm
            Q = space.pessimistic(h, space.backup(h, r.clip(0, 1), y), bonus)
            V = Q.max(axis=-1)
            yield "the difference in Q̂", abs(Q - fit.policy.q(h, range(len(V)))), SAME_Q


def _variance_estimate(effort: Effort) -> Finding:
    lines, varied = defaultdict[str, Tally](Tally), []
    for each in informative(WEIGHTED, two_poles, effort):
        trials, space, values = each.trials, each.space, each.trials.problem.optimum.values
        assert values is not None
        P, f = by_next_state(trials.model.step(1)), space.shifted(2, values[1])
        true = np.maximum(each.floor**2, P @ f**2 - (P @ f) ** 2)
        weighted = feature_norms(
            trials.model, trials.data, ridge=each.ridge, variances=each.variances
        )
        plain = feature_norms(trials.model, trials.data, ridge=space.ridge)
        error = abs(each.estimated_variances[0] - true).max(axis=(1, 2))
        varied.append(np.allclose(each.variances[0], true) and np.ptp(true) > 0)
        lines["|σ̂² − σ²| ≤ floor²/2"] += tally(error, each.floor**2 / 2)
        lines["‖φ‖ under Σ* ≤ R·‖φ‖ under Λ"] += tally(
            (weighted / plain).max(axis=(1, 2, 3)), space.R
        )
    found = judge(f"{_POLES} K is past the burn-in.", lines, delta=DELTA)
    return replace(found, ok=found.ok and all(varied))


def _fixed_start(effort: Effort) -> Finding:
    rng, cases = effort.rng(), []
    for A, d, _ in product((1, 2, 3), (1, 2, 3, 4), range(effort.trials(1))):
        seed = int(rng.integers(1 << 30))
        model = low_rank(states=5, actions=A, dimension=d, horizon=2, seed=seed)
        cases.append((kappa(model) == 0) == (d > A))
    whole, reachable = (kappa(model_win(horizon=5), reachable=each) for each in (False, True))
    return Finding(
        all(cases) and whole == 0 and math.isclose(reachable, 0.3 * 0.35 / 2),
        f"In {len(cases)} random models with a fixed start, κ = 0 exactly when d > A. ModelWin's "
        "rarest reachable pair, at step 3, has probability 0.3 × 0.35 / 2.",
        {"ModelWin, one-hot: κ": f"{whole:g}", "on the reachable span": f"{reachable:g}"},
    )


_POLES = (
    "Models with d = H = 2 and φ = (1 − x, x), in which acting at random loses about 0.5. The "
    f"floor on standard deviations is {FLOOR}·R, which some exceed and some do not."
)
_WIDER = partial(random_model, dimension=4)
_WIDER_MODELS = f"{MODELS.replace('A = d = H = 3', 'A = H = 3, d = 4')} So κ = 0 on all of ℝ^d."
_CONCLUSION = "With probability 1 − δ, V̂₁ ≤ V₁^π̂ and SubOpt ≤ V₁* − V̂₁ ≤ "
_SETTING = "A linear MDP, either sign of β, R = e^(|β|H) − 1 and ζ = log(3dHK/δ) + |β|."
_SHARED = tuple(f"ent-B.{number}" for number in range(1, 6))

CLAIMS = (
    Claim(
        id=PLAIN,
        title="RSPVI's suboptimality",
        source="Entropic Theorem 5.1",
        statement=f"{_CONCLUSION}(2γ/|β|)·Σ_h E_π* ‖φ‖ in the norm of Λ_h⁻¹, for γ = c·d·R·√ζ.",
        assumptions=f"{_SETTING} λ = e^(−2|β|), c ≥ 4 and c ≥ 8·√(7 + 2·log₂ c).",
        verdict=statement(PLAIN).verdict,
        evidence=(
            holds_in_trials(PLAIN, random_model, MODELS),
            as_stated(PLAIN),
            Evidence(Kind.EXACT, _constant),
        ),
        rests_on=(*_SHARED, "ent-B.6-repaired", "ent-B.7", "ent-F.1"),
        repair=f"None is needed. {SHARPER} has a far smaller bonus where there are few states.",
    ),
    Claim(
        id=SHARPER,
        title="RSPVI's suboptimality with a smaller bonus",
        source=PROOFS,
        statement="Theorem 5.1 holds with γ = R·(2√d + G), where "
        "G = ½·√(2S·log 2 + 2·log(H/δ) + d·log(1 + K/(λd))).",
        assumptions=f"{_SETTING} There are S states, and λ = e^(−2|β|). With infinitely many, "
        "each step has K episodes of its own, and 2S·log 2 drops out.",
        verdict=statement(SHARPER).verdict,
        evidence=(
            holds_in_trials(SHARPER, random_model, MODELS),
            as_stated(SHARPER),
            always(
                "Given a feature function, the learner is the box on each step's share.", _shares
            ),
        ),
        rests_on=(*_SHARED, "oce-uniform-concentration"),
    ),
    Claim(
        id=COVERED,
        title="RSPVI's suboptimality under coverage",
        source="Entropic Theorem 5.2",
        statement=f"{_CONCLUSION}(2γ/|β|)·Σ_h E_π* ‖φ‖ in the norm of Λ_h⁻¹, for γ = 5R·√(dζ).",
        assumptions=f"{_SETTING} λ = e^(−2|β|), κ > 0 (see ent-fixed-start-coverage), and K is "
        "past the burn-in of Lemma F.3 and equation (37).",
        verdict=statement(COVERED).verdict,
        evidence=(
            holds_in_trials(COVERED, random_model, MODELS),
            as_stated(COVERED),
            least_episodes(COVERED, weighted=False),
        ),
        rests_on=(PLAIN, "ent-F.1", "ent-F.3"),
    ),
    Claim(
        id=WEIGHTED,
        title="VA-RSPVI's suboptimality",
        source="Entropic Theorem 5.3",
        statement=f"{_CONCLUSION}(√6·γ/|β|)·Σ_h E_π* ‖φ‖ in the norm of (Σ_h*)⁻¹, for γ = Õ(√d).",
        assumptions=f"{_SETTING} λ = 1/(e^|β|·R)², κ > 0, ξ = O(d), the floor on standard "
        f"deviations is at most R, and K is past the burn-in. The constants are in {PROOFS}.",
        verdict=statement(WEIGHTED).verdict,
        evidence=(
            holds_in_trials(WEIGHTED, two_poles, _POLES),
            holds_in_trials(WEIGHTED, random_model, MODELS),
            as_stated(WEIGHTED),
            least_episodes(WEIGHTED, weighted=True),
        ),
        rests_on=(COVERED, "ent-variance-estimate", "ent-B.6-repaired", "ent-F.2"),
    ),
    Claim(
        id="ent-variance-estimate",
        title="VA-RSPVI's variances are nearly right",
        source="Entropic equations (52) and (56)",
        statement="With probability 1 − δ, σ̂² is within half the squared floor of σ². And ‖φ‖ in "
        "the norm of (Σ_h*)⁻¹ is at most R times that in the norm of Λ_h⁻¹.",
        assumptions="Those of Theorem 5.3. The moments are regressed with Algorithm 1's λ.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.MONTE_CARLO, _variance_estimate),),
        rests_on=(COVERED, "ent-B.7"),
    ),
    Claim(
        id="ent-fixed-start-coverage",
        title="a fixed start with d > A rules out Assumption 2.2",
        source=PROOFS,
        statement="With the paper's fixed start, step 1 shows at most A feature vectors. So d > A "
        "forces κ = 0, and Theorems 5.2 and 5.3 apply to no one-hot features with S > 1.",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.PROPERTY, _fixed_start),),
        repair="Take κ on the span of the reachable features (ent-reachable-kappa).",
    ),
    Claim(
        id="ent-reachable-kappa",
        title="coverage of the reachable features is enough",
        source=PROOFS,
        statement="Theorems 5.2 and 5.3 hold with κ the least eigenvalue of the covariance on the "
        "span of the features that some policy reaches at that step.",
        verdict=Verdict.HOLDS,
        evidence=tuple(
            holds_in_trials(each, _WIDER, _WIDER_MODELS) for each in (COVERED, WEIGHTED)
        ),
        rests_on=(COVERED, WEIGHTED),
    ),
)
