"""The simpler learners that RSPVI and VA-RSPVI reduce to."""

from dataclasses import replace
from itertools import product

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.linear import LinearMDP
from ocerl.risk.utilities import Entropic
from ocerl.verify.claim import Claim
from ocerl.verify.entropic.exponential import SAME_Q, SIGNS, Sides, Space, always, mean
from ocerl.verify.evidence.linear_trials import Trials, by_next_state, random_model, random_problem
from ocerl.verify.evidence.problem import Problem

_TRIALS, _EPISODES, _BONUS = 10, 300, 0.5
_MODELS = f"Random linear models with S = 4, A = H = 3, K = {_EPISODES}, and a small bonus."


def _risk_neutral(rng: np.random.Generator) -> Sides:
    neutral = Trials.of(
        random_problem(SIGNS[0], "dynamic", rng), rng, episodes=_EPISODES, n=_TRIALS
    )
    V, q = np.zeros((_TRIALS, len(neutral.model.states))), list[Floats]()
    for top, ridge in enumerate(reversed(neutral.regressions), 1):
        Q = ridge.reward.clip(0, 1) + mean(ridge.kernel, V) - _BONUS * ridge.norm
        q.insert(0, Q.clip(0, top))
        V = q[0].max(axis=-1)
    for sign, size in product((-1, 1), (1e-3, 1e-9)):
        trials = replace(neutral, problem=replace(neutral.problem, risk=Entropic(sign * size)))
        fit = trials.fit("rspvi", gamma=size * _BONUS)
        yield f"β = {sign * size:g}: within 20·|β|", abs(np.subtract(fit.q, q)), 20 * size


def _tabular(rng: np.random.Generator) -> Sides:
    for risk in SIGNS:
        problem = Problem(LinearMDP.one_hot(random_model(rng)), risk, "dynamic")
        trials, space = Trials.of(problem, rng, episodes=_EPISODES, n=_TRIALS), Space.of(problem)
        V, q = np.zeros((_TRIALS, len(trials.model.states))), list[Floats]()
        for h in range(space.horizon, 0, -1):
            seen = trials.data.step(h)
            visits = np.maximum(seen.totals, 1)
            later = mean(by_next_state(seen), space.shifted(h + 1, V)) / visits
            backup = space.backup(h, trials.model.step(h).mean_reward, later)
            q.insert(0, space.pessimistic(h, backup, _BONUS / np.sqrt(visits)) * (seen.totals > 0))
            V = q[0].max(axis=-1)
        for ridge in (1e-4, 1e-9):
            fit = trials.fit("rspvi", gamma=_BONUS, ridge=ridge)
            yield f"λ = {ridge:g}: within 50·λ", abs(np.subtract(fit.q, q)), 50 * ridge


def _constant_variance(rng: np.random.Generator) -> Sides:
    for risk, ridge in product(SIGNS, (0.01, 1)):
        problem = random_problem(risk, "dynamic", rng)
        trials, aside = (Trials.of(problem, rng, episodes=_EPISODES, n=_TRIALS) for _ in range(2))
        R = Space.of(problem).R
        plain = trials.fit("rspvi", gamma=_BONUS, ridge=ridge)
        options = {"gamma": _BONUS / R, "ridge": ridge / R**2, "sigma_floor": R}
        weighted = trials.fit("va-rspvi", auxiliary=aside.data, **options)
        above = np.maximum(plain.q, weighted.q) > 0
        yield (
            "the same Q̂, where either is above 0",
            abs(np.subtract(plain.q, weighted.q))[above],
            SAME_Q,
        )


CLAIMS = (
    Claim(
        id="ent-reduces-to-neutral",
        title="as β → 0, RSPVI is risk-neutral pessimistic value iteration",
        source="Entropic Sections 1 and 5",
        statement="With γ = |β|·g, Q̂_h tends to clip(r̂_h + P̂_hV̂_{h+1} − g·‖φ‖, 0, H + 1 − h) at "
        "λ = 1, from both sides. The shift makes this so even where the ridge weights do not sum "
        "to 1.",
        verdict=Verdict.HOLDS,
        evidence=(always(_MODELS, _risk_neutral),),
    ),
    Claim(
        id="ent-reduces-to-tabular",
        title="one-hot features give the tabular estimate as λ → 0",
        source="Entropic Section 2",
        statement="With one-hot features and λ → 0, RSPVI backs up the empirical law with the "
        "bonus γ/√N, and gives Q̂ = 0 to a pair that it has not seen.",
        verdict=Verdict.HOLDS,
        evidence=(always(_MODELS, _tabular),),
    ),
    Claim(
        id="ent-reduces-to-unweighted",
        title="with constant variance, VA-RSPVI is RSPVI",
        source="Entropic, after Theorem 5.3",
        statement="If the floor on the variances is R², VA-RSPVI with λ/R² and γ/R is RSPVI with "
        "λ and γ.",
        verdict=Verdict.HOLDS,
        evidence=(always(_MODELS, _constant_variance),),
    ),
)
