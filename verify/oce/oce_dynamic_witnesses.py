"""Witnesses against the OCE paper's Theorem 3.1, and against its Lemmas B.1, B.2, B.3 and B.7."""

import math
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from ocerl.algorithms.tabular.doce_pvi import doce_pvi, doce_pvi_repaired
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.catalogue import statement
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.counts import Counts
from ocerl.mdp.model import MDP
from ocerl.mdp.solve.coverage import occupancy
from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import Interval, certainly_less, interval
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE, agrees, binomial_mass, chernoff_tail
from ocerl.verify.evidence.exact_model import certain_oce, show, to_float
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.oce.bellman_errors import ASSUMPTIONS, DELTA, PROOFS, dynamic_bonus, log_term
from ocerl.verify.oce.models import BLIND_SPOT, FORK, HALF, TENTH, chain


def _bonus(risk: Risk, visits: Any, *, h: int, **sizes: int) -> Interval:
    """An interval that contains Algorithm 1's Γ_h."""
    ops, left = intervals(), interval(sizes["H"] - h)
    span = risk.u(left, ops) - risk.u(-left, ops)
    return (1 + span * (2 * log_term(**sizes)) ** 0.5) / interval(visits) ** 0.5


def _fork(effort: Effort, *, sides: tuple[str, str], iota_on_right: bool) -> Finding:
    """Here ι₁ = B V̂₂ and ι₂ = V*₂ − V̂₂, so the lemmas differ only in the side that ι₁ is on."""
    V_hat = (Fraction(0), HALF)
    data = Counts.sample(FORK.to_mdp(), episodes=5, seed=effort.seed, trials=200)
    logs = data.visits(2)[:, 1, 0] == 1
    ok, values = bool(logs.any()), {}
    for risk in (CVaR(HALF), Entropic(-1), MeanVariance(0.25)):
        first, second = (q[logs] for q in doce_pvi(data, risk, delta=DELTA).q)
        ok &= not first[:, 0].any() and bool((second[:, 1:, 0] == V_hat).all())
        ok &= certainly_less(1, _bonus(risk, 5, h=1, S=3, A=1, H=2, K=5))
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


def _blind_spot(effort: Effort) -> Finding:
    risk, K, model = CVaR(TENTH), 10**6, BLIND_SPOT
    loss = model.dynamic_value(risk) - model.dynamic_value(risk, lambda *_: 0)
    first = 2 * _bonus(risk, K, h=1, S=3, A=2, H=2, K=K)
    errors = first + interval(TENTH) + 1 / interval(K // 2) ** 0.5
    rare = sum(
        chernoff_tail(K, TENTH, beyond=rate)
        for rate in (TENTH - Fraction(1, 200), TENTH + Fraction(1, 200))
    )

    problem = Problem(model.to_mdp(), risk, "dynamic", model.to_policy(lambda *_: 0))
    fit = doce_pvi(problem.sample(episodes=K, trials=None, rng=effort.rng()), risk, delta=DELTA)
    later = (fit.q[1].max(axis=-1), np.zeros(3))
    iota = [
        step.backup(risk, V) - q for step, V, q in zip(problem.mdp.steps, later, fit.q, strict=True)
    ]
    observed = (occupancy(problem.mdp, problem.optimum.policy) * iota).sum()
    return Finding(
        certainly_less(errors, loss)
        and certainly_less(rare, 1 - DELTA)
        and certainly_less(observed, errors)
        and abs(problem.loss(fit.policy) - loss) < FLOAT_TOLERANCE,
        "H = 2, cvar:0.1, K = 10⁶, δ = 0.1. With chance 1/10 the start leads to a state where a1 "
        "pays 1/2 and a2 pays 1, and otherwise to one that pays 1. The log plays only a1, so the "
        "learner does too; π* plays a2 in that one state. Where the lemma's event holds, "
        "ι₁ ≤ 2Γ₁, and the unseen a2 adds 1/10.",
        {
            "SubOpt": show(loss),
            "Σ E_π* ι is at most": show(errors),
            "Σ E_π* ι in one run": f"{observed:.6g}",
            "the lemma holds with probability at most": show(rare),
        },
    )


def _jump(S: int) -> MDP:
    """From the start, state S, jump evenly to S states that each pay 1."""
    states = np.arange(S + 1)
    return MDP.from_outcomes(
        np.append(states[:S], np.full(S, S)),
        np.zeros(2 * S),
        np.tile(states[:S], 2),
        np.repeat([1, 1 / S], S),
        np.repeat([1, 0], S),
        horizon=2,
        start=S,
        states=range(S + 1),
        actions=["a1"],
    )


def _dependent_values(effort: Effort) -> Finding:
    n, ops = 20_000, intervals()
    terms = (
        binomial_mass(k, n, Fraction(1, n)) * (k - 1) * (1 - interval(k) ** -0.5)
        for k in range(2, 9)
    )
    mean, bonus = sum(terms), _bonus(Mean(), n, h=1, S=n + 1, A=1, H=2, K=n)
    rare = ops.exp(-2 * n * (mean - bonus) ** 2)

    mdp = _jump(n)
    data = Counts.sample(mdp, episodes=n, seed=effort.seed)
    V_hat = doce_pvi(data, Mean(), delta=DELTA).q[1][:, 0]
    observed = (data.empirical(1).backup(Mean(), V_hat) - mdp.step(1).backup(Mean(), V_hat))[n, 0]
    return Finding(
        certainly_less(bonus, mean)
        and certainly_less(rare, 1 - DELTA)
        and observed > to_float(bonus),
        "The event fails even for the mean. H = 2, A = 1, δ = 0.1, and the start leads evenly to "
        "20,000 states that each pay 1; K = 20,000. V̂₂ = 1 − 1/√N is largest where P̂ is. One "
        "episode moves (P̂ − P)V̂₂ by at most 1/K, so McDiarmid's inequality applies.",
        {
            "E (P̂ − P)V̂₂ is at least": show(mean),
            "(P̂ − P)V̂₂ in one run": f"{observed:.6g}",
            "Γ₁": show(bonus),
            "the event holds with probability at most": show(rare),
        },
    )


def _widened_bonus(effort: Effort) -> Finding:
    S, K = 300, 10**6
    data = Counts.sample(_jump(S), episodes=K, seed=effort.seed)
    first, second = doce_pvi_repaired(data, Mean(), delta=DELTA).q
    used = (data.empirical(1).backup(Mean(), second[:, 0]) - first)[S, 0]
    printed, widened = (
        dynamic_bonus(Mean(), K, h=1, repaired=repaired, S=S + 1, A=1, H=2, K=K)
        for repaired in (False, True)
    )
    return Finding(
        printed < widened and math.isclose(used, widened),
        "The start leads evenly to 300 states that each pay 1; H = 2, K = 10⁶, the mean.",
        {"printed Γ₁": f"{printed:.6g}", "the repaired learner's": f"{used:.6g}"},
    )


def _chain_bound(horizon: int) -> tuple[int, Interval, Interval]:
    """K = α^(1−H)/10; Theorem 3.1's bound, 2 Σ Γ_h at N = K/(C*S); and its logarithm L."""
    K = 10 ** (horizon - 2)
    sizes = {"S": 2, "A": 2, "H": horizon, "K": K}
    steps = (_bonus(CVaR(TENTH), Fraction(K, 4), h=h, **sizes) for h in range(1, horizon + 1))
    return K, 2 * sum(steps), log_term(**sizes)


def _mirror_chains(effort: Effort) -> Finding:
    risk, H, trials = CVaR(TENTH), 12, effort.trials(100)
    K, limit, _ = _chain_bound(H)
    chance = binomial_mass(0, K, TENTH ** (H - 1)) / 2
    ok = certainly_less(limit, HALF) and certainly_less(DELTA, chance)
    for paying in (0, 1):
        model = chain(horizon=H, paying=paying)
        ok &= model.concentrability(lambda *_, a=paying: a, model.uniform) == 2
        ok &= model.dynamic_value(risk) - model.dynamic_value(risk, model.uniform) == HALF

    problem = Problem(model.to_mdp(), risk, "dynamic")
    number = bound("oce-3.1", risk, K=K, delta=DELTA, **problem.sizes)
    data = problem.sample(episodes=K, trials=trials, rng=effort.rng())
    losses = problem.loss(doce_pvi(data, risk, delta=DELTA, seed=effort.seed).policy)
    hits = int((losses > number.printed).sum())
    ok &= math.isclose(number.printed, to_float(limit)) and number.valid >= losses.max()
    return Finding(
        ok and agrees(hits, trials, at_least=to_float(chance)),
        "S = A = 2, H = 12, cvar:0.1, a uniform log, C* = 2, K = 10¹⁰, δ = 0.1. Each action stays "
        "on a chain with chance 1/10, and otherwise leaves for a safe state. Only step H pays: 1 "
        "when safe, and on the chain 1 for one action and 0 for the other. The iterated CVaR is "
        "the chain's last reward. A log that never reaches the chain's end cannot tell which "
        "action pays, so for one of the two choices any learner, with any tie rule, puts at least "
        "half its weight on the wrong one.",
        {
            "the bound": show(limit),
            "SubOpt is at least": "1/2",
            "with probability at least (1 − 10⁻¹¹)^K / 2": show(chance),
            "runs of Algorithm 1 above the bound": f"{hits} of {trials}",
        },
    )


def _no_logarithm_helps(_: Effort) -> Finding:
    values, ok = {}, True
    for H, power in ((24, 2), (48, 8), (96, 16)):
        K, limit, L = _chain_bound(H)
        chance = (1 - K * TENTH ** (H - 1)) / 2
        ok &= certainly_less(limit * L**power, HALF) and certainly_less(DELTA, chance)
        values[f"H = {H}: the bound × L^{power}"] = show(limit * L**power)
    return Finding(
        ok,
        "The same chain at any H, with K = 10^(H−2), has SubOpt ≥ 1/2 with probability at least "
        "(1 − K·10^(1−H))/2 = 0.45. The bound is a polynomial in H times 10^(−H/2), so no constant "
        "and no power of L = log(SAHK/δ) restores it.",
        values,
    )


CLAIMS = (
    Claim(
        id="oce-B.1",
        title="The OCE moves no more than the mean",
        source="OCE Lemma B.1",
        statement="B V* − B V̂ ≤ E_P[V* − V̂].",
        assumptions="0 ≤ V̂ ≤ V*, and V̂ comes from Algorithm 1.",
        verdict=Verdict.REFUTED,
        evidence=_fork_witness("B V* − B V̂", "E[V* − V̂]", iota_on_right=False),
        cause="The proof takes u to be 1-Lipschitz. Below 0 its slope is at least 1, and for CVaR "
        "it is 1/α. The lemma is true for the mean.",
        repair="oce-B.1-repaired takes the expectation under a tilted kernel.",
    ),
    Claim(
        id="oce-B.2",
        title="The recursion of the gap",
        source="OCE Lemma B.2",
        statement="V*_h − V̂_h ≤ ⟨E_P[V*_{h+1} − V̂_{h+1}] + ι_h, π*⟩ − ⟨Q̂_h, π* − π̂⟩.",
        assumptions="With one action the last term is 0, so its sign, a misprint, does not matter.",
        verdict=Verdict.REFUTED,
        evidence=_fork_witness("V*₁ − V̂₁", "E[V*₂ − V̂₂] + ι₁"),
        rests_on=("oce-B.1",),
        cause="It uses Lemma B.1.",
        repair="oce-B.2-repaired takes the expectation under a tilted kernel.",
    ),
    Claim(
        id="oce-B.3",
        title="The gap is a sum of errors along π*",
        source="OCE Lemma B.3",
        statement="V*₁ − V̂₁ ≤ Σ_h E_π* ι_h.",
        verdict=Verdict.REFUTED,
        evidence=_fork_witness("V*₁ − V̂₁", "ι₁ + E ι₂"),
        rests_on=("oce-B.2",),
        cause="It iterates Lemma B.2. A risk-averse value weighs the bad states by more than "
        "their probability.",
        repair="oce-B.3-repaired sums under a tilted occupancy ω_h ≤ Λ_h d*_h.",
    ),
    Claim(
        id="oce-B.7",
        title="Suboptimality is a sum of errors along π*",
        source="OCE Lemma B.7",
        statement="With probability 1 − δ, |B V̂ − B̂ V̂| ≤ Γ_h everywhere, and "
        "SubOpt ≤ Σ_h E_π* ι_h.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.REFUTED,
        evidence=(Evidence(Kind.WITNESS, _blind_spot), Evidence(Kind.WITNESS, _dependent_values)),
        rests_on=("oce-B.3", "oce-B.5", "oce-B.6", "oce-B.8", "oce-B.9"),
        cause="The inequality uses Lemma B.3. The event uses Hoeffding's inequality on V̂_{h+1}, "
        "which depends on the same transitions.",
        repair="oce-B.7-repaired tilts the occupancy, and widens the bonus where S is large "
        "(oce-widened-bonus).",
    ),
    Claim(
        id="oce-widened-bonus",
        title="The repaired bonus grows with many states",
        source=PROOFS,
        statement="Where 2^(S+1) > (SAH/δ)³K⁴, the repaired Algorithm 1 takes the radius "
        "√((S log 2 + log(2SAH/δ))/2) in place of √(2 log(SAHK/δ)).",
        verdict=Verdict.HOLDS,
        evidence=(Evidence(Kind.EXACT, _widened_bonus),),
        rests_on=("oce-total-variation",),
    ),
    Claim(
        id="oce-3.1",
        title="Suboptimality of DOCE-PVI",
        source="OCE Theorem 3.1",
        statement="With probability 1 − δ, SubOpt ≤ Õ(√(C*S/K)·Σ_h w_h), where "
        "w_h = u(H − h) − u(h − H). The proof gives 2√(C*S/K)·Σ_h (1 + w_h√(2 log(SAHK/δ))).",
        assumptions=ASSUMPTIONS,
        verdict=statement("oce-3.1").verdict,
        evidence=(
            Evidence(Kind.WITNESS, _mirror_chains),
            Evidence(Kind.WITNESS, _no_logarithm_helps),
        ),
        rests_on=("oce-B.7", "oce-B.8", "oce-B.9"),
        cause="Through Lemma B.1, the proof weighs an error by its probability under π*. The "
        "iterated risk can multiply that weight by a slope of u at every step.",
        repair="oce-3.1-repaired multiplies C* at step h by Λ_h = Π_{i<h} u′(i − H), which is "
        "α^(1−h) for CVaR. The algorithm is unchanged unless S is very large.",
    ),
)
