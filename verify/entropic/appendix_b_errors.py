"""Lemmas B.1 to B.5 of the entropic paper, with the misprints in their proofs in its Appendix E."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.verdict import Verdict
from ocerl.verify.claim import (
    Form,
    Power,
)
from ocerl.verify.entropic.exponential import ExponentialSpace, RedoneStep, mean, stages
from ocerl.verify.entropic.models import SMALL_PROBLEMS, small_problems
from ocerl.verify.entropic.paper import NEGATIVE_BETA, misprint, printed
from ocerl.verify.entropic.section_3 import ANY_ESTIMATE, Pessimist, pessimists
from ocerl.verify.evidence.linear_models import by_next_state
from ocerl.verify.evidence.properties import Sides, always
from ocerl.verify.evidence.trials import Trials

_RUNS = f"{SMALL_PROBLEMS} V̂ is RSPVI's, with γ = R, from 3 to 3,000 episodes."


def _in_exponentials(space: ExponentialSpace, each: Pessimist) -> tuple[Floats, Floats]:
    """SubOpt, and S₁V₁* − S₁V₁^π̂."""
    best, loss = each.problem.optimum.value, each.problem.loss(each.policy)
    return loss, space.shifted(1, best) - space.shifted(1, best - loss)


def _lemma_b_1(rng: np.random.Generator) -> Sides:
    for space, each in pessimists(rng):
        loss, gap = _in_exponentials(space, each)
        yield "SubOpt ≤ (S₁V₁* − S₁V₁^π̂)/|β|", loss, gap / abs(space.beta)


def _lemma_b_2(rng: np.random.Generator) -> Sides:
    for space, each in pessimists(rng):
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


def _runs(rng: np.random.Generator) -> Iterator[tuple[Trials, ExponentialSpace, object]]:
    for problem, episodes in product(small_problems(rng), (3, 3000)):
        trials, space = (
            Trials.of(problem, rng, episodes=episodes, n=10),
            ExponentialSpace.of(problem),
        )
        yield trials, space, trials.fit("rspvi", gamma=space.R)


def _stages(rng: np.random.Generator) -> Iterator[RedoneStep]:
    for trials, _, fit in _runs(rng):
        yield from stages(trials, fit)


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
    printed(
        id="ent-B.1",
        title="Lemma B.1: from values to shifted exponentials",
        form=Form.LEMMA,
        number="B.1",
        statement="V₁* − V₁^π̂ ≤ (S₁V₁* − S₁V₁^π̂)/|β|, for both signs of β.",
        verdict=Verdict.HOLDS,
        evidence=(always(ANY_ESTIMATE, _lemma_b_1, power=Power(bound=0.5)),),
    ),
    printed(
        id="ent-B.2",
        title="Lemma B.2: the errors add up along π*",
        form=Form.LEMMA,
        number="B.2",
        statement="S_hV_h* − S_hV̂_h ≤ E_π*[ι_h + S_{h+1}V*_{h+1} − S_{h+1}V̂_{h+1}] and "
        "S_hV̂_h ≤ S_hV_h^π̂, so S₁V₁* − S₁V₁^π̂ ≤ Σ_h E_π* ι_h.",
        assumptions="ι_h ≥ 0 everywhere. Its proof has a misprint (ent-slip-multiplier).",
        verdict=Verdict.HOLDS,
        evidence=(always(ANY_ESTIMATE, _lemma_b_2, power=Power(bound=0.5)),),
        rests_on=("ent-3.1",),
    ),
    misprint(
        id="ent-slip-multiplier",
        title="Lemma B.2's proof: the multiplier for β < 0",
        place="Section E.2",
        statement="For β < 0, multiplying e^(βV*) − e^(βV̂) by −e^(βH) gives S_hV* − S_hV̂.",
        witness="β = −1, V* = 1 and V̂ = 0",
        sides=lambda exp: {
            "the product": -exp(-1) * (exp(-1) - exp(0)),
            "S₁V* − S₁V̂": -exp(1) * (exp(-1) - 1),
        },
        cause="The exponent has the wrong sign; equation (5) is right.",
        root_cause=NEGATIVE_BETA,
        repair="Multiply by −e^(−βH). Then ent-B.2 follows.",
    ),
    printed(
        id="ent-B.3",
        title="Lemma B.3: the bonus brackets the error",
        form=Form.LEMMA,
        number="B.3",
        statement="Where |B_h f − B̂_h f| ≤ Γ_h for f = S_{h+1}V̂_{h+1}, 0 ≤ ι_h ≤ 2Γ_h.",
        assumptions="Its proof has two misprints (ent-slip-sign, ent-slip-floor).",
        verdict=Verdict.HOLDS,
        evidence=(always(_RUNS, _lemma_b_3, power=Power(bound=0.5)),),
    ),
    misprint(
        id="ent-slip-floor",
        title="Lemma B.3's proof: the floor of the shifted value",
        place="Section E.3",
        statement="For β > 0, S_{h+1}V̂_{h+1} ≥ e^(βh).",
        witness="β = 1 and V̂₂ = 0",
        sides=lambda exp: {"S₂V̂₂": exp(1) * (exp(0) - 1), "e^(βh)": exp(1)},
        cause="The shift is left out.",
        repair="S_{h+1}V̂_{h+1} + e^(βh) ≥ e^(βh), which is what ent-B.3 needs.",
    ),
    misprint(
        id="ent-slip-sign",
        title="Lemma B.3's proof: the sign of the error",
        place="Section E.3",
        statement="For β < 0, ι_h = B_h(S_{h+1}V̂_{h+1}) − e^(β(Q̂_h − H)), which the lemma says is "
        "at least 0.",
        witness="β = −1, r = r̂ = 1 and Γ = 1/2",
        sides=lambda exp: {
            "B₁(S₂V̂₂)": exp(-1) * exp(1),
            "e^(β(Q̂ − H))": exp(-1) * exp(1) + 0.5,
        },
        cause="For β < 0 the bonus is added, and Appendix B defines ι_h with the other sign.",
        root_cause=NEGATIVE_BETA,
        repair="ι_h = e^(β(Q̂_h − H)) − B_h(S_{h+1}V̂_{h+1}). Then ent-B.3 follows.",
    ),
    printed(
        id="ent-B.4",
        title="Lemma B.4: the reward's and the transition's error",
        form=Form.LEMMA,
        number="B.4",
        statement="|B_h f − B̂_h f| ≤ |β|·e^(|β|H)·|r_h − r̂_h| + |P_h f − P̂_h f| for "
        "f = S_{h+1}V̂_{h+1}.",
        assumptions="Its proof has a misprint (ent-slip-exponent).",
        verdict=Verdict.HOLDS,
        evidence=(always(_RUNS, _lemma_b_4, power=Power(bound=0.5)),),
    ),
    misprint(
        id="ent-slip-exponent",
        title="Lemma B.4's proof: the exponent for β < 0",
        place="Section E.5",
        statement="For β < 0, |P_h(e^(−βH) − S_{h+1}V̂_{h+1})| ≤ e^(βH).",
        witness="β = −1 and V̂₂ = 0",
        sides=lambda exp: {"e^(βH)": exp(-1), "the left side": exp(1) + exp(1) * (exp(0) - 1)},
        cause="The exponent lacks its absolute value.",
        root_cause=NEGATIVE_BETA,
        repair="The bound is e^(|β|H), as in the statement of ent-B.4.",
    ),
    printed(
        id="ent-B.5",
        title="Lemma B.5: the error of weighted ridge regression",
        form=Form.LEMMA,
        number="B.5",
        statement="|P_h g − P̂_h g| ≤ (R√(dλ) + ‖Σ φ·ε(g)/σ̂²‖)·‖φ‖ and |r_h − r̂_h| ≤ √(dλ)·‖φ‖, "
        "in the norm of Σ_h⁻¹.",
        assumptions="|g| ≤ R.",
        symbols={"ε": "a sample's noise: g at its next state, less the mean of that"},
        verdict=Verdict.HOLDS,
        evidence=(
            always(f"{_RUNS} The weights and λ are random.", _lemma_b_5, power=Power(bound=0.5)),
        ),
    ),
)
