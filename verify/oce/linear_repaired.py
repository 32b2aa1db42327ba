"""The repairs of the OCE paper's Theorems 5.1 and 5.2."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.calculator.result import Bound
from ocerl.bounds.catalogue import statement
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import Tally, judge, tally
from ocerl.verify.evidence.linear_trials import (
    DELTA,
    MODELS,
    PROOFS,
    RISKS,
    Trials,
    by_next_state,
    dynamic_sum,
    random_problem,
    static_sum,
)

DYNAMIC, STATIC = "oce-5.1-repaired", "oce-5.2-repaired"
_EPSILON = 1 / 128
_OPTIONS: dict[str, dict[str, Any]] = {DYNAMIC: {}, STATIC: {"epsilon": _EPSILON}}
_SETTING = (
    "A linear MDP with S states, a fixed start, deterministic rewards, ‖φ‖ ≤ 1, ‖θ‖ ≤ √d and "
    "‖∫f dμ‖ ≤ √d·max|f|; λ = 1; G is that of oce-uniform-concentration."
)


def _bound(claim: str, trials: Trials) -> Bound:
    norms = trials.norms()
    if claim == STATIC:
        del norms["U_max"]
    return bound(claim, trials.problem.risk, **trials.sizes, **norms, **_OPTIONS[claim])


def _dynamic_errors(trials: Trials, fit: Any) -> Iterator[tuple[Floats, Floats]]:
    """The proof's (1): for each step, B V̂ − Q̂ and the most that it may be."""
    later = [Q.max(axis=-1) for Q in fit.q[1:]] + [np.zeros(fit.q[0].shape[:-1])]
    for i, (step, ridge) in enumerate(zip(trials.model.steps, trials.regressions, strict=True)):
        yield step.backup(fit.risk, later[i]) - fit.q[i], 2 * fit.bonus[i] * ridge.norm


def _static_errors(trials: Trials, fit: Any) -> Iterator[tuple[Floats, Floats]]:
    """The proof's (2): P V̂ − Y at every 16th budget and r − r_lo, with the most each may be."""
    H, (n, _, S, _), per_unit = len(fit.q), fit.q[0].shape, round(1 / _EPSILON)
    final = fit.risk.u(-_EPSILON * np.arange(-H * per_unit, H * per_unit + 1))
    later = [Q.max(axis=-1) for Q in fit.q[1:]] + [np.tile(final[:, None], (n, 1, S))]
    bias, trial = math.sqrt(trials.model.dimension), np.arange(n)[:, None, None, None]
    for i, (step, ridge) in enumerate(zip(trials.model.steps, trials.regressions, strict=True)):
        paid, budgets = fit.policy.credits[i], np.arange(0, fit.q[i].shape[1], 16)
        # The next step's table starts one whole reward lower.
        after = budgets[:, None, None] + per_unit - paid[:, None]
        expected = np.vecdot(later[i][trial, after], by_next_state(step))
        yield expected - fit.q[i][:, budgets], 2 * fit.bonus[i] * ridge.norm[:, None]
        yield step.mean_reward - _EPSILON * paid, 2 * bias * ridge.norm + _EPSILON


def _runs(
    claim: str, errors: Callable[[Trials, Any], Iterator[tuple[Floats, Floats]]], effort: Effort
) -> Finding:
    rng, theorem, lines = effort.rng(), statement(claim), defaultdict[str, Tally](Tally)
    for risk, _ in product(RISKS, range(effort.trials(1))):
        problem = random_problem(risk, theorem.objective, rng)
        trials = Trials.informative(problem, rng, lambda pilot: _bound(claim, pilot).valid)
        fit = trials.fit(theorem.algorithm, **_OPTIONS[claim])
        found = trials.tallies(fit, _bound(claim, trials).valid)
        outside = [
            np.maximum(-error, error - allowed).reshape(len(error), -1).max(axis=1)
            for error, allowed in errors(trials, fit)
        ]
        found["every step's error is in range"] = tally(np.max(outside, axis=0), 0)
        for name, counted in found.items():
            lines[f"{risk}, {name}"] += counted
    choice = "K is the least power of ten at which the bound is well below that loss."
    return judge(f"{MODELS} {choice}", lines, delta=DELTA)


def _credits_as_proved(effort: Effort) -> Finding:
    rng, charged, proved = effort.rng(), [], []
    for episodes in (100, 10**4):
        trials = Trials.of(random_problem(RISKS[0], "static", rng), rng, episodes=episodes, n=3)
        charged += trials.fit(statement(STATIC).algorithm, **_OPTIONS[STATIC]).policy.credits
        bias = math.sqrt(trials.model.dimension)
        proved += [(x.reward - bias * x.norm).clip(0, 1) // _EPSILON for x in trials.regressions]
    return Finding(
        np.array_equal(charged, proved) and bool(np.any(charged)),
        "At K = 100 and 10⁴, the policy charges its budget exactly ⌊clip(r̂ − √d·‖φ‖, 0, 1)⌋.",
    )


def _proofs_sum(claim: str, trials: Trials, g: Floats) -> Any:
    risk, norms = trials.problem.risk, trials.norms()
    if claim == DYNAMIC:
        return dynamic_sum(risk, g, **norms)
    return static_sum(risk, g, U=norms["U"], dimension=trials.model.dimension, epsilon=_EPSILON)


def _as_proved(claim: str, effort: Effort) -> Finding:
    rng, theorem, agreed = effort.rng(), statement(claim), []
    for risk, episodes in product(RISKS, (100, 10**5)):
        trials = Trials.of(
            random_problem(risk, theorem.objective, rng), rng, episodes=episodes, n=3
        )
        used, stated = trials.fit(theorem.algorithm, **_OPTIONS[claim]).bonus, _bound(claim, trials)
        agreed.append(np.allclose(used, np.transpose(stated.claimed.bonuses), rtol=1e-9))
        agreed.append(np.allclose(_proofs_sum(claim, trials, used), stated.valid, rtol=1e-9))
    return Finding(
        all(agreed),
        "For each utility, at K = 100 and 10⁵, the learner's bonus is the theorem's, and the "
        "calculator's bound is the proof's sum with that bonus.",
    )


CLAIMS = (
    Claim(
        id=DYNAMIC,
        title="DOCE-PLSVI with a bonus for the range of u below 0",
        source=PROOFS,
        statement="Run Algorithm 3 with β = g_h = (1 + M_h)√d + M_h·G, where M_h = −u(h−H). With "
        "probability 1 − δ, V̂₁ ≤ V^π̂ and SubOpt ≤ V* − V̂₁ ≤ 2·min{Σ_h (Π_{j<h} u′(j−H))·g_h·U_h, "
        "Σ_h g_h·n̄_h}. U_h is the mean of ‖φ‖ in the norm of Λ_h⁻¹ along π*, and n̄_h its maximum.",
        assumptions=_SETTING,
        verdict=statement(DYNAMIC).verdict,
        evidence=(
            Evidence(Kind.MONTE_CARLO, partial(_runs, DYNAMIC, _dynamic_errors)),
            Evidence(Kind.PROPERTY, partial(_as_proved, DYNAMIC)),
        ),
        rests_on=("oce-A.1", "oce-B.1-repaired", "oce-D.1-repaired", "oce-uniform-concentration"),
    ),
    Claim(
        id=STATIC,
        title="SOCE-PLSVI regressed at the budget after the reward",
        source=PROOFS,
        statement="Regress V̂(s′, b′) − u(−b′) at each budget b′ after the reward, with "
        "β = g_h = (u(−h) − u(−H))(√d + G), and charge the budget a lower bound on the reward, "
        "rounded down to a grid of step ε. With probability 1 − δ, b̂ + V̂₁ is at most the deployed "
        "policy's OCE, and within 2·Σ_h (g_h + L√d)·U_h + (LH + 1)ε of the optimum, L = u′(−H).",
        assumptions=_SETTING,
        verdict=statement(STATIC).verdict,
        evidence=(
            Evidence(Kind.MONTE_CARLO, partial(_runs, STATIC, _static_errors)),
            Evidence(Kind.PROPERTY, partial(_as_proved, STATIC)),
            Evidence(Kind.PROPERTY, _credits_as_proved),
        ),
        rests_on=("oce-A.1", "oce-D.5-repaired", "oce-uniform-concentration"),
    ),
)
