"""The entropic paper's way from estimation errors to suboptimality: Lemmas 3.1 and B.1 to B.5."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np

from ocerl.base.arrays import Floats, Ints
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.linear import LinearMDP
from ocerl.mdp.linear_instances import low_rank
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.coverage import occupancy
from ocerl.risk.utilities import Entropic
from ocerl.verify.claim import Claim
from ocerl.verify.entropic.exponential import (
    SAME_Q,
    SIGNS,
    Sides,
    Space,
    Stage,
    always,
    mean,
    stages,
)
from ocerl.verify.evidence.linear_trials import Trials, by_next_state
from ocerl.verify.evidence.problem import Problem

_ESTIMATES = 100
_RISKS = (*SIGNS, Entropic(-0.02), Entropic(0.02))
_MODELS = "Random linear models with S = 4, A = 3, H ≤ 3 and β = ±0.02, ±0.7."
_ANY_ESTIMATE = f"{_MODELS} Each Q̂ is a backup of the next V̂, lowered at random."
_RUNS = f"{_MODELS} V̂ is RSPVI's, with γ = R, from 3 to 3,000 episodes."


def _problems(rng: np.random.Generator) -> Iterator[Problem]:
    for risk in _RISKS:
        d, H, seed = map(int, rng.integers([1, 2, 0], [4, 4, 1 << 30]))
        yield Problem(
            low_rank(states=4, actions=3, dimension=d, horizon=H, seed=seed), risk, "dynamic"
        )


@dataclass(frozen=True, eq=False)
class _Pessimist:
    """Many pessimistic estimates of one problem. Lists have step h at index h − 1."""

    problem: Problem
    values: list[Floats]
    errors: list[Floats]
    """ι_exp,h"""
    policy: MarkovPolicy

    def along_optimum(self, errors: list[Floats]) -> Floats:
        """Σ_h E_π* of errors [H, estimates, S, A]."""
        mass = occupancy(self.problem.mdp, self.problem.optimum.policy)
        return np.asarray(np.einsum("hsa,htsa->t", mass, errors))


def _pessimists(rng: np.random.Generator) -> Iterator[tuple[Space, _Pessimist]]:
    for problem in _problems(rng):
        mdp, space = problem.mdp, Space.of(problem)
        values = [np.zeros((_ESTIMATES, len(mdp.states)))]
        errors, actions = list[Floats](), list[Ints]()
        for step in reversed(mdp.steps):
            later = mean(by_next_state(step), np.exp(space.beta * values[0]))
            exact = np.exp(space.beta * step.mean_reward) * later
            Q = np.log(exact) / space.beta - rng.random(exact.shape) ** 8 - 1e-6
            values.insert(0, Q.max(axis=-1))
            errors.insert(0, exact - np.exp(space.beta * Q))
            actions.insert(0, Q.argmax(axis=-1))
        policy = MarkovPolicy(table=tuple(actions), states=mdp.states, actions=mdp.actions)
        yield space, _Pessimist(problem, values, errors, policy)


def _in_exponentials(space: Space, each: _Pessimist) -> tuple[Floats, Floats]:
    """SubOpt, and S₁V₁* − S₁V₁^π̂."""
    best, loss = each.problem.optimum.value, each.problem.loss(each.policy)
    return loss, space.shifted(1, best) - space.shifted(1, best - loss)


def _lemma_3_1(rng: np.random.Generator) -> Sides:
    for space, each in _pessimists(rng):
        beta, H, best = space.beta, space.horizon, each.problem.optimum.value
        loss = each.problem.loss(each.policy)
        weights = np.exp(beta * np.arange(H) if beta > 0 else np.full(H, -beta * H)) / beta
        middle = weights[0] * (np.exp(beta * best) - np.exp(beta * (best - loss)))
        total = each.along_optimum([w * e for w, e in zip(weights, each.errors, strict=True)])
        sign = "β > 0" if beta > 0 else "β < 0"
        yield f"{sign}, first inequality", loss, middle
        yield f"{sign}, second inequality", middle, total


def _lemma_b_1(rng: np.random.Generator) -> Sides:
    for space, each in _pessimists(rng):
        loss, gap = _in_exponentials(space, each)
        yield "SubOpt ≤ (S₁V₁* − S₁V₁^π̂)/|β|", loss, gap / abs(space.beta)


def _lemma_b_2(rng: np.random.Generator) -> Sides:
    for space, each in _pessimists(rng):
        optimum, mdp = each.problem.optimum, each.problem.mdp
        assert optimum.values is not None
        errors = [space.factor(h) * error for h, error in enumerate(each.errors, 1)]
        pairs = enumerate(zip(optimum.values, each.values, strict=True), 1)
        gaps = [space.shifted(h, best) - space.shifted(h, own) for h, (best, own) in pairs]
        for h, step in enumerate(mdp.steps):
            onward = errors[h] + mean(by_next_state(step), gaps[h + 1])
            yield "(16)", gaps[h], onward[:, np.arange(len(mdp.states)), optimum.policy.table[h]]
        gap = _in_exponentials(space, each)[1]
        yield "(17) at the start", gap, gaps[0] @ mdp.start
        yield "the sum", gap, each.along_optimum(errors)


def _runs(rng: np.random.Generator) -> Iterator[tuple[Trials, Space, object]]:
    for problem, episodes in product(_problems(rng), (3, 3000)):
        trials, space = Trials.of(problem, rng, episodes=episodes, n=10), Space.of(problem)
        yield trials, space, trials.fit("rspvi", gamma=space.R)


def _stages(rng: np.random.Generator) -> Iterator[Stage]:
    for trials, space, fit in _runs(rng):
        yield from stages(trials, fit, ridge=space.ridge)


def _box(rng: np.random.Generator) -> Sides:
    """Three episodes and a small λ make the regression overshoot, so that every clip binds."""
    for risk, gamma in product((*SIGNS, Entropic(-3)), (0, 0.05)):
        features, laws = rng.dirichlet(np.ones(3), size=(4, 3)), rng.dirichlet(np.full(4, 0.2), 3)
        model = LinearMDP.from_factors(features, [0, 1, 1], laws, horizon=3, start=0)
        trials = Trials.of(Problem(model, risk, "dynamic"), rng, episodes=3, n=30)
        for stage in stages(trials, trials.fit("rspvi", gamma=gamma, ridge=1e-3), ridge=1e-3):
            Q = stage.space.pessimistic(stage.h, stage.estimate, gamma * stage.fitted.norm)
            yield f"{risk}: the difference in Q̂", abs(Q - stage.Q), SAME_Q


def _lemma_b_3(rng: np.random.Generator) -> Sides:
    for stage in _stages(rng):
        bonus = stage.space.R * stage.fitted.norm
        event = abs(stage.true - stage.estimate) <= bonus
        error = stage.space.error(stage.h, stage.true, stage.Q)[event]
        yield "0 ≤ ι", -error, 0
        yield "ι ≤ 2Γ", error, 2 * bonus[event]


def _lemma_b_4(rng: np.random.Generator) -> Sides:
    for stage in _stages(rng):
        space, fitted = stage.space, stage.fitted
        in_reward = (space.R + 1) * abs(space.beta * (stage.reward - fitted.reward.clip(0, 1)))
        in_kernel = abs(mean(stage.kernel - fitted.kernel, stage.target))
        yield "(22)", abs(stage.true - stage.estimate), in_reward + in_kernel


def _lemma_b_5(rng: np.random.Generator) -> Sides:
    for trials, space, fit in _runs(rng):
        S, A, d = trials.model.features.shape
        variances, ridge = 10 ** rng.uniform(-1, 1, (space.horizon, S, A)), 10 ** rng.uniform(-1, 2)
        for stage in stages(trials, fit, ridge=ridge, variances=variances):
            seen, g, fitted = trials.data.step(stage.h), stage.target, stage.fitted
            noise = mean(by_next_state(seen), g) - seen.totals * mean(stage.kernel, g)
            noise /= variances[stage.h - 1]
            size = np.sqrt(abs(np.einsum("tsa,tsaxy,txy->t", noise, fitted.weights, noise)))
            radius = g.max(axis=1) * np.sqrt(d * ridge) + size
            error = abs(mean(stage.kernel - fitted.kernel, g))
            yield "the transition", error, radius[:, None, None] * fitted.norm
            yield "the reward", abs(stage.reward - fitted.reward), np.sqrt(d * ridge) * fitted.norm


CLAIMS = (
    Claim(
        id="ent-3.1",
        title="suboptimality under pessimism",
        source="Entropic Lemma 3.1",
        statement="SubOpt(π̂) ≤ w₁·(e^(βV₁*) − e^(βV₁^π̂)) ≤ Σ_h w_h·E_π* ι_exp,h, where "
        "w_h = e^(β(h−1))/β for β > 0 and e^(−βH)/β for β < 0.",
        assumptions="sign(β)·ι_exp,h ≥ 0 everywhere, and π̂ is greedy for Q̂.",
        verdict=Verdict.HOLDS,
        evidence=(always(_ANY_ESTIMATE, _lemma_3_1),),
        rests_on=("ent-B.1",),
    ),
    Claim(
        id="ent-B.1",
        title="from values to shifted exponentials",
        source="Entropic Lemma B.1",
        statement="V₁* − V₁^π̂ ≤ (S₁V₁* − S₁V₁^π̂)/|β|, for both signs of β.",
        verdict=Verdict.HOLDS,
        evidence=(always(_ANY_ESTIMATE, _lemma_b_1),),
    ),
    Claim(
        id="ent-B.2",
        title="the errors add up along π*",
        source="Entropic Lemma B.2",
        statement="S_hV_h* − S_hV̂_h ≤ E_π*[ι_h + S_{h+1}V*_{h+1} − S_{h+1}V̂_{h+1}] and "
        "S_hV̂_h ≤ S_hV_h^π̂, so S₁V₁* − S₁V₁^π̂ ≤ Σ_h E_π* ι_h.",
        assumptions="ι_h ≥ 0 everywhere. Its proof has a misprint (ent-slip-multiplier).",
        verdict=Verdict.HOLDS,
        evidence=(always(_ANY_ESTIMATE, _lemma_b_2),),
        rests_on=("ent-3.1",),
    ),
    Claim(
        id="ent-B.3",
        title="the bonus brackets the error",
        source="Entropic Lemma B.3",
        statement="Where |B_h f − B̂_h f| ≤ Γ_h for f = S_{h+1}V̂_{h+1}, 0 ≤ ι_h ≤ 2Γ_h.",
        assumptions="Its proof has two misprints (ent-slip-sign, ent-slip-floor).",
        verdict=Verdict.HOLDS,
        evidence=(always(_RUNS, _lemma_b_3),),
    ),
    Claim(
        id="ent-B.4",
        title="the backup's error splits into reward and transition",
        source="Entropic Lemma B.4",
        statement="|B_h f − B̂_h f| ≤ |β|·e^(|β|H)·|r_h − r̂_h| + |P_h f − P̂_h f| for "
        "f = S_{h+1}V̂_{h+1}.",
        assumptions="Its proof has a misprint (ent-slip-exponent).",
        verdict=Verdict.HOLDS,
        evidence=(always(_RUNS, _lemma_b_4),),
    ),
    Claim(
        id="ent-B.5",
        title="the error of weighted ridge regression",
        source="Entropic Lemma B.5",
        statement="|P_h g − P̂_h g| ≤ (R√(dλ) + ‖Σ φ·ε(g)/σ̂²‖)·‖φ‖ and |r_h − r̂_h| ≤ √(dλ)·‖φ‖, "
        "in the norm of Σ_h⁻¹.",
        assumptions="|g| ≤ R.",
        verdict=Verdict.HOLDS,
        evidence=(always(f"{_RUNS} The weights and λ are random.", _lemma_b_5),),
    ),
    Claim(
        id="ent-one-formula",
        title="both cases of the box are one formula",
        source="Entropic Algorithm 1, line 9",
        statement="For both signs, q_h = e^(βr̂)·(1 + P̂(e^(βV̂) − 1)) − sign(β)·Γ/s_h, where s_h is "
        "the size of the factor in equation (5). RSPVI is computed in this form.",
        verdict=Verdict.HOLDS,
        evidence=(always("Against the box as printed, on logs of three episodes.", _box),),
    ),
)
