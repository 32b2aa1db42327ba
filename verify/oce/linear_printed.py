"""Certificates against the OCE paper's Theorems 5.1 and 5.2, and against their condition on c."""

from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ocerl.algorithms.linear import doce_plsvi, soce_plsvi
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.catalogue import statement
from ocerl.bounds.symbols import c0
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.linear import LinearMDP
from ocerl.risk.arithmetic import RATIONALS, intervals
from ocerl.risk.exact import Interval, certainly_less, interval
from ocerl.risk.utilities import CVaR, Mean, MeanVariance, Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.exact_model import ExactModel, Move, Rule, move, show, to_float
from ocerl.verify.evidence.linear_trials import DELTA, RISKS, Trials, random_problem
from ocerl.verify.evidence.problem import Problem

_HALF, _THIRD = Fraction(1, 2), Fraction(1, 3)
_LINEAR = "A linear MDP with ‖φ‖ ≤ 1, ‖θ‖ ≤ √d and ∫‖μ‖ ≤ √d; λ = 1"


def _first(*_: object) -> int:
    return 0


def _beta(constant: Any, *, d: int, H: int, K: int) -> Interval:
    """c·d·√log(2dHK/δ): the printed β, but for its factor in u."""
    return interval(constant) * d * intervals().log(2 * d * H * K / interval(DELTA)) ** 0.5


def _norm(visits: Fraction) -> Interval:
    """‖φ‖ in the norm of Λ⁻¹, for a basis vector that was logged this often."""
    return interval(1 + visits) ** -0.5


def _floats_agree(
    claim: str,
    model: ExactModel,
    features: Any,
    risk: Risk,
    logging: Rule,
    *,
    K: int,
    loss: Fraction,
    **options: float,
) -> bool:
    """Whether the model meets the printed norms, and the real learner loses `loss` in each run."""
    theorem, linear = statement(claim), LinearMDP.from_mdp(model.to_mdp(), features)
    problem = Problem(linear, risk, theorem.objective, model.to_policy(logging))
    trials = Trials.of(problem, np.random.default_rng(0), episodes=K, n=10)
    losses = problem.loss(trials.fit(theorem.algorithm, **options).policy)
    printed = bound(claim, risk, **trials.sizes, U=trials.norms()["U"]).printed
    return bool(
        linear.printed_mu_norm**2 <= linear.dimension + 1e-9
        and np.allclose(losses, to_float(loss))
        and (printed * options.get("bonus_scale", 1) < losses).all()
    )


def _chain(H: int) -> ExactModel:
    """The states have the features (e₁, e₁), (e₂, e₂) and (e₁, e₃), and act at every step."""

    def step(along: Move, *, pay: int) -> dict[str, list[Move]]:
        safe = move(pay, "safe")
        return {"chain": [along], "safe": [safe], "last": [along, safe]}

    onward = [move(0, {to: "0.1", "safe": "0.9"}) for to in ["chain"] * (H - 2) + ["last"]]
    steps = [step(along, pay=0) for along in onward]
    return ExactModel([*steps, step(move(_HALF, "safe"), pay=1)], "chain")


def _chain_certificate(H: int) -> tuple[bool, Fraction, Interval, Fraction]:
    """At K = 10^(2H+2) and c = 27: whether it is broken, the loss, the bound and the chance."""
    model, risk, K = _chain(H), CVaR(0.1), 10 ** (2 * H + 2)
    loss = model.dynamic_value(risk) - model.dynamic_value(risk, _first)
    masses, beta = model.occupancy(_first), _beta(27, d=4, H=H, K=K)
    # By Chebyshev, a count of mean m is below m/2 with probability at most 4/m.
    chance = 1 - sum(4 / (K * mass) for mass in masses.values())
    total = sum(
        interval(mass) * _norm(Fraction(0) if state == "last" else K * mass / 2)
        for (_, state, _), mass in masses.items()
    )
    seen = K * masses[H, "last", 0] / 2
    prefers_logged = certainly_less(beta * _norm(seen), _HALF * seen / (seen + 1))
    broken = prefers_logged and certainly_less(2 * beta * total, loss) and chance > DELTA
    return broken, loss, 2 * beta * total, Fraction(chance)


def _rare_chain(_: Effort) -> Finding:
    broken, loss, limit, chance = _chain_certificate(5)
    features = np.eye(4)[[[0, 0], [1, 1], [0, 2]]]
    agree = _floats_agree("oce-5.1", _chain(5), features, CVaR(0.1), _first, K=10**12, loss=loss)
    return Finding(
        broken and agree,
        "Take cvar:0.1, H = 5, K = 10¹², d = 4, δ = 0.1 and c ≤ 27. A chain (φ = e₁) goes on with "
        "probability 0.1 a step, and otherwise falls to a safe state (φ = e₂). Only step H pays: "
        "1 when safe, and at the chain's end 1/2 for a₁ (φ = e₁) or 1 for a₂ (φ = e₃). There is no "
        "other choice. The log plays a₁, so Q̂(a₂) = 0 < Q̂(a₁). Iterated CVaR gives that state its "
        "whole weight, and the bound 2β·ΣU_h gives it 10⁻⁴.",
        {
            "SubOpt": show(loss),
            "the bound is at most": show(limit),
            "with probability at least": f"1 − {show(1 - chance)}",
        },
    )


def _longer_chains(_: Effort) -> Finding:
    found = {H: _chain_certificate(H) for H in (10, 20, 40)}
    return Finding(
        all(
            broken and certainly_less(limit * 10 ** (H - 5), loss)
            for H, (broken, loss, limit, _) in found.items()
        ),
        "With K = 10^(2H+2), SubOpt stays 1/2 while ΣU_h is of order 10^(1−H) and log K of order "
        "H. No constant or logarithm in Õ closes that gap.",
        {f"the bound at H = {H}": show(limit) for H, (_, _, limit, _) in found.items()},
    )


def _nonlinear_target(_: Effort) -> Finding:
    risk, K = MeanVariance(_HALF), 10**12
    logged, mix = (Fraction(9, 10), Fraction(2, 5), Fraction(0)), (2 * _THIRD, 2 * _THIRD, -_THIRD)
    rewards = (*logged, sum(w * r for w, r in zip(mix, logged, strict=True)))

    def margin(b: int) -> Any:
        """How far a₄'s clipped estimate leads a₁'s as K → ∞; it is concave in b on [0, 1]."""
        f = [risk.u(r - b, RATIONALS) for r in logged]
        extrapolated = sum(w * x for w, x in zip(mix, f, strict=True))
        return min(extrapolated, risk.u(1 - b, RATIONALS)) - max(f)

    # Each count exceeds K/6 but with probability 12/K. Targets are within 3/2 of 0, ‖mix‖₁ = 5/3,
    # and the kindest β takes the span of u over [−1, 1], which is 2, in place of u(0).
    seen, chance = Fraction(K, 6), 1 - 3 * Fraction(12, K)
    bonus = 2 * _beta(22, d=3, H=1, K=K) * _norm(seen)
    error, lead = bonus + interval(Fraction(5, 2) / (seen + 1)), min(margin(0), margin(1))
    model, loss = ExactModel([{"s": [move(r, "s") for r in rewards]}], "s"), logged[0] - rewards[3]
    features = [[*np.eye(3), np.array(mix, dtype=float)]]
    agree = _floats_agree(
        "oce-5.2", model, features, risk, lambda *_: [_THIRD] * 3 + [0], K=K, loss=loss
    )
    return Finding(
        certainly_less(2 * error, lead) and certainly_less(2 * bonus, loss) and agree,
        "Take one state, H = 1, d = 3, K = 10¹², δ = 0.1 and u(t) = t − t²/2. The log is uniform "
        "on three actions with φ = e₁, e₂, e₃ and rewards 9/10, 2/5, 0. A fourth has "
        "φ = (2, 2, −1)/3 and so the reward 13/15. The regression extrapolates u(r − b) linearly, "
        "and puts the fourth action first at every budget, for every larger K too. This survives "
        "the kindest reading, with u(H−h+1) − u(h−H−1) for u(H−h) in β and in the bound.",
        {
            "SubOpt, as deployed or at the best budget": show(loss),
            "the printed bound": "0",
            "the kindest bound is at most": show(2 * bonus),
            "the fourth action's least lead": show(lead),
            "with probability at least": f"1 − {show(1 - chance)}",
        },
    )


def _no_bonus_under_cvar(_: Effort) -> Finding:
    risk, K = CVaR(_HALF), 100
    lose = move(0, "bad")
    steps = [
        {"start": [win, lose], "good": [win], "bad": [lose]}
        for win in (move(0, {"good": "0.75", "bad": "0.25"}), move(1, "bad"))
    ]
    model = ExactModel(steps, "start")
    loss = model.optimum(risk, objective="static") - model.static_value(risk, lambda *_: 1)
    unseen, features = Fraction(3, 4) ** K, np.eye(4)[[[0, 1], [0, 0], [1, 1]]]
    agree = _floats_agree("oce-5.2", model, features, risk, _first, K=K, loss=loss)
    return Finding(
        risk.u(Fraction(1), RATIONALS) == 0 < loss and 1 - unseen > DELTA and agree,
        "Under CVaR u(H−h) = 0, so β and the bound are 0. Take cvar:0.5, H = 2, K = 100 and d = 4. "
        "Action a₁ (φ = e₁) earns 1 at step 2 with probability 3/4; a₂ (φ = e₂) earns nothing and "
        "is never logged. Once the log shows one failure of a₁, Q̂(a₁) < 0 = Q̂(a₂) at every b > 0.",
        {
            "SubOpt, as deployed or at the best budget": show(loss),
            "the bound": "0",
            "with probability at least": f"1 − {show(unseen)}",
        },
    )


def _has_the_bonus(claim: str, effort: Effort) -> Finding:
    rng, theorem = effort.rng(), statement(claim)
    problems = [random_problem(risk, theorem.objective, rng) for risk in RISKS]
    runs = [Trials.of(problem, rng, episodes=1e8, n=1) for problem in problems]
    used = [trials.fit(theorem.algorithm).bonus for trials in runs]
    stated = [bound(claim, t.problem.risk, **t.sizes).claimed.bonuses for t in runs]
    return Finding(
        np.allclose(used, np.array(stated, dtype=float), rtol=1e-6),
        "The learner that confirms the witnesses has the theorem's β under each utility, and "
        f"code-{theorem.algorithm} holds it against the printed box.",
    )


_CONDITIONS = {
    "oce-5.1": (12, 46, "26.418489", doce_plsvi.C),
    "oce-5.2": (8, 34, "21.579526", soce_plsvi.C),
}


def _admits(claim: str, constant: Fraction) -> bool:
    factor, offset, *_ = _CONDITIONS[claim]
    left = factor * intervals().log(interval(64 * constant**2)) + offset
    return certainly_less(left, constant**2 / 4)


def _large_roots(_: Effort) -> Finding:
    return Finding(
        all(
            _admits(claim, Fraction(root))
            and not _admits(claim, Fraction(root) - Fraction(1, 10**6))
            and max(abs(x - float(root)) for x in (used, statement(claim).defaults[c0])) < 1e-6
            for claim, (_, _, root, used) in _CONDITIONS.items()
        ),
        "The large roots, rounded up to six places; the learners and the bounds use them.",
        {claim: f"c ≥ {root}" for claim, (_, _, root, _) in _CONDITIONS.items()},
    )


def _small_constant(_: Effort) -> Finding:
    constant = Fraction(1, 1000)
    model = ExactModel([{"s": [move(_HALF, "s"), move(1, "s")]}], "s")
    beta = _beta(constant, d=2, H=1, K=1)
    loss = model.dynamic_value(Mean()) - model.dynamic_value(Mean(), _first)
    scale = float(constant) / doce_plsvi.C
    return Finding(
        all(_admits(claim, constant) for claim in _CONDITIONS)
        and certainly_less(beta * _norm(Fraction(1)), Fraction(1, 4))
        and certainly_less(2 * beta, loss)
        and _floats_agree(
            "oce-5.1", model, [np.eye(2)], Mean(), _first, K=1, loss=loss, bonus_scale=scale
        ),
        "c = 0.001 meets both conditions. Take the mean, H = K = 1, δ = 0.1 and two one-hot "
        "actions that pay 1/2 and 1. The log plays the first, and so does Algorithm 3, surely.",
        {"SubOpt": show(loss), "the bound 2β·U₁": show(2 * beta)},
    )


CLAIMS = (
    Claim(
        id="oce-5.1",
        title="Suboptimality of DOCE-PLSVI",
        source="OCE Theorem 5.1",
        statement="With probability 1 − δ, Algorithm 3 has SubOpt ≤ Õ(d·Σ_h (1 + u(H−h))·U_h), "
        "where U_h is the mean along π* of ‖φ‖ in the norm of Λ_h⁻¹. Its proof "
        "gives 2·Σ_h β_h·U_h.",
        assumptions=f"{_LINEAR}; β_h = c·d·(1 + u(H−h))·√log(2dHK/δ). The theorem asks for no "
        "coverage. It says “static-OCE”; we read “dynamic”, as its algorithm and SubOpt_D do.",
        verdict=statement("oce-5.1").verdict,
        evidence=(
            Evidence(Kind.WITNESS, _rare_chain),
            Evidence(Kind.WITNESS, _longer_chains),
            Evidence(Kind.PROPERTY, partial(_has_the_bonus, "oce-5.1")),
        ),
        rests_on=("oce-B.7", "oce-D.1", "oce-D.2", "oce-D.3", "oce-D.4", "oce-linear-constant"),
        cause="u is not 1-Lipschitz below 0, so an error in a rare state grows by up to u′(h−H) "
        "at each earlier step; U_h weighs it by its plain probability. For the mean and the large "
        "c we know no violation, though Lemma D.4 leaves a gap in the proof there too.",
        repair="oce-5.1-repaired scales β by −u(h−H), and either weighs step h by the product of "
        "the earlier slopes or takes the largest norm that π* can reach.",
    ),
    Claim(
        id="oce-5.2",
        title="Suboptimality of SOCE-PLSVI",
        source="OCE Theorem 5.2",
        statement="With probability 1 − δ, Algorithm 4 has SubOpt ≤ Õ(d·Σ_h u(H−h)·U_h). Its proof "
        "gives 2·Σ_h β_h·U_h. Here U_h is the mean along π* of ‖φ‖ in the norm of Λ_h⁻¹.",
        assumptions=f"{_LINEAR}; β_h = c·d·u(H−h)·√log(2dHK/δ).",
        verdict=statement("oce-5.2").verdict,
        evidence=(
            Evidence(Kind.WITNESS, _nonlinear_target),
            Evidence(Kind.WITNESS, _no_bonus_under_cvar),
            Evidence(Kind.PROPERTY, partial(_has_the_bonus, "oce-5.2")),
        ),
        rests_on=("oce-B.13", "oce-D.5", "oce-D.6", "oce-D.7", "oce-linear-constant"),
        cause="E V̂(s′, b − r(s, a)) is not linear in φ: w(b) depends on the pair through its "
        "reward. Appendix D.3 gets linearity from a linear law of rewards, which equation 4 does "
        "not give. Separately, u(H−h) is not the range of the targets, which reach below 0.",
        repair="oce-5.2-repaired regresses at the budget after the reward, where the target is "
        "linear, and scales β by u(−h) − u(−H).",
    ),
    Claim(
        id="oce-linear-constant",
        title="The condition on the constant c",
        source="OCE Theorems 5.1 and 5.2",
        statement="Every c > 0 with 12·log(64c²) + 46 ≤ c²/4 (for Theorem 5.2, 8·log(64c²) + 34 ≤ "
        "c²/4) makes the bonus cover the estimation error, so that SubOpt ≤ 2·Σ_h β_h·U_h.",
        assumptions=f"{_LINEAR}.",
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _small_constant), Evidence(Kind.EXACT, _large_roots)),
        cause="The left side tends to −∞ with c, so every small c meets the condition. Equations "
        "15 and 20, and the last step of each proof, need c to be large.",
        repair="Add c ≥ 1, which leaves c ≥ 26.418489 and c ≥ 21.579526.",
    ),
)
