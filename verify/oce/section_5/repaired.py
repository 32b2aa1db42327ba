"""What the checks of the repaired linear theorems share."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.calculator.result import Bound
from ocerl.bounds.catalogue import statement
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.claim import Effort, Finding
from ocerl.verify.evidence.binomial import Tally, judge, tally
from ocerl.verify.evidence.linear_models import MODELS, random_problem
from ocerl.verify.evidence.trials import DELTA, Trials

RISKS = (Mean(), CVaR(0.5), Entropic(-0.5), MeanVariance(0.25))
PROOFS = "docs/proofs/linear.md"
DYNAMIC, STATIC = "oce-5.1-repaired", "oce-5.2-repaired"
EPSILON = 1 / 128
OPTIONS: dict[str, dict[str, Any]] = {DYNAMIC: {}, STATIC: {"epsilon": EPSILON}}
SETTING = (
    "A linear MDP with S states, a fixed start, deterministic rewards, ‖φ‖ ≤ 1, ‖θ‖ ≤ √d and "
    "‖∫f dμ‖ ≤ √d·max|f|; λ = 1; G is that of oce-uniform-concentration."
)


def dynamic_sum(risk: Risk, g: Floats, *, U: Floats, U_max: Floats) -> Any:
    """The bound of oce-5.1-repaired, as its proof has it, for the bonuses g [H]."""
    growth = np.cumprod([1, *risk.slope(np.arange(1.0, len(g)) - len(g))])
    return 2 * np.minimum(U @ (growth * g), U_max @ g)


def static_sum(risk: Risk, g: Floats, *, U: Floats, dimension: int, epsilon: float) -> Any:
    """The same for oce-5.2-repaired."""
    L = risk.slope(-float(len(g)))
    return 2 * U @ (g + L * math.sqrt(dimension)) + (L * len(g) + 1) * epsilon


def _bound(claim: str, trials: Trials) -> Bound:
    norms = trials.norms()
    if claim == STATIC:
        del norms["U_max"]
    return bound(claim, trials.problem.risk, **trials.sizes, **norms, **OPTIONS[claim])


def repaired_runs(
    claim: str, errors: Callable[[Trials, Any], Iterator[tuple[Floats, Floats]]], effort: Effort
) -> Finding:
    rng, theorem, lines = effort.rng(), statement(claim), defaultdict[str, Tally](Tally)
    for risk, _ in product(RISKS, range(effort.trials(1))):
        problem = random_problem(risk, theorem.objective, rng)
        trials = Trials.informative(problem, rng, lambda pilot: _bound(claim, pilot).valid)
        fit = trials.fit(theorem.algorithm, **OPTIONS[claim])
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


def _proofs_sum(claim: str, trials: Trials, g: Floats) -> Any:
    risk, norms = trials.problem.risk, trials.norms()
    if claim == DYNAMIC:
        return dynamic_sum(risk, g, **norms)
    return static_sum(risk, g, U=norms["U"], dimension=trials.model.dimension, epsilon=EPSILON)


def as_proved(claim: str, effort: Effort) -> Finding:
    rng, theorem, agreed = effort.rng(), statement(claim), []
    for risk, episodes in product(RISKS, (100, 10**5)):
        trials = Trials.of(
            random_problem(risk, theorem.objective, rng), rng, episodes=episodes, n=3
        )
        used, stated = trials.fit(theorem.algorithm, **OPTIONS[claim]).bonus, _bound(claim, trials)
        agreed.append(np.allclose(used, np.transpose(stated.claimed.bonuses), rtol=1e-9))
        agreed.append(np.allclose(_proofs_sum(claim, trials, used), stated.valid, rtol=1e-9))
    return Finding(
        all(agreed),
        "For each utility, at K = 100 and 10⁵, the learner's bonus is the theorem's, and the "
        "calculator's bound is the proof's sum with that bonus.",
    )
