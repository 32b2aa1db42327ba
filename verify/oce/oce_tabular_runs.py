"""Runs of the OCE paper's tabular learners against their bounds, printed and repaired."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ocerl.bounds.catalogue import statement
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.hard_family import hard_family
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import LEAST_TRIALS, Tally, binomial_limits, judge, tally
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.evidence.trials import FINE_GRID, TheoremTrial
from ocerl.verify.oce.bellman_errors import ASSUMPTIONS, DELTA, PROOFS
from ocerl.verify.oce.oce_static_theorem import TWO_ARMS_WITNESS
from ocerl.verify.oce.tabular_formulas import (
    RISKS,
    assembled,
    dynamic_sum,
    follows_the_random_box,
    printed_dynamic_sum,
    printed_static_sum,
    random_model,
    static_sum,
)

MODELS = 4
"""Each utility's trials on random models are shared among this many."""
EPISODES = 10.0 ** np.arange(1, 19)
Family = Callable[[Risk, str, np.random.Generator], list[Problem]]

_HARD = "The hard family with a start step: H = 5, S = 5, A = 2 and C* = 2."
_RANDOM = f"Random models with H = S = 3 and A = 2, {MODELS} or more a utility, under skewed logs."
_CHOICE_OF_K = (
    "K is the least power of ten at which the bound is below the loss of acting at random, and "
    "10¹⁸ where the bound is 0."
)


def _hard(risk: Risk, objective: str, rng: np.random.Generator) -> list[Problem]:
    """Appendix C's family with a start step, and with its arms as far apart as it allows."""
    hard = hard_family(S=3, A=2, H=4, C=2, K=7, start_step=True, seed=int(rng.integers(1 << 30)))
    return [Problem(hard.mdp, risk, objective, hard.logging, hard.optimal)]


def _random(
    risk: Risk, objective: str, rng: np.random.Generator, *, levels: int = 4, payouts: int = 1
) -> list[Problem]:
    """Random models and skewed logs, among those on which acting at random loses at least 0.3."""
    problems: list[Problem] = []
    while len(problems) < MODELS:
        mdp = random_model(rng, levels=levels, payouts=payouts)
        logging = MarkovPolicy.from_probabilities(mdp, rng.dirichlet(np.ones(2), size=3))
        problem = Problem(mdp, risk, objective, logging)
        if problem.blind_loss >= 0.3:
            problems.append(problem)
    return problems


def _trials(
    theorem: TheoremTrial, problem: Problem, *, allowance: float = 0, **settings: Any
) -> Iterator[tuple[str, Tally]]:
    """Run a theorem's learner at the least K that makes its bound say something.

    `allowance` is added to the bound.
    """
    limits = theorem.bound(problem, episodes=EPISODES, delta=DELTA)[0] + allowance
    first = int((limits < problem.blind_loss).argmax()) if limits.any() else -1
    fit = theorem.run(problem, episodes=int(EPISODES[first]), delta=DELTA, **settings)
    loss, gap = problem.loss(fit.policy), problem.optimum.value - fit.value
    yield "SubOpt ≤ bound", tally(loss, limits[first], worst=problem.blind_loss)
    if theorem.statement.sound:
        yield "V* − V̂ ≤ bound", tally(gap, limits[first], worst=problem.blind_loss)
        yield "V̂ ≤ V^π̂", tally(loss - gap, 0)


def _tallies(claim: str, family: Family, effort: Effort, **options: Any) -> dict[str, Tally]:
    theorem, rng, lines = TheoremTrial(claim), effort.rng(), defaultdict[str, Tally](Tally)
    rounds = math.isqrt(effort.scale)
    for risk, _ in product(map(parse_risk, RISKS), range(rounds)):
        problems = family(risk, theorem.objective, rng)
        trials = math.ceil(effort.trials(LEAST_TRIALS) / (rounds * len(problems)))
        for problem in problems:
            for name, counted in _trials(theorem, problem, trials=trials, rng=rng, **options):
                lines[f"{risk}, {name}"] += counted
    return lines


def _holds_on(claim: str, family: Family, summary: str, **options: Any) -> Evidence:
    def run(effort: Effort) -> Finding:
        lines = _tallies(claim, family, effort, **options)
        return judge(f"{summary} {_CHOICE_OF_K}", lines, delta=DELTA)

    return Evidence(Kind.MONTE_CARLO, run)


def _holds_on_both(claim: str) -> tuple[Evidence, Evidence]:
    return _holds_on(claim, _hard, _HARD), _holds_on(claim, _random, _RANDOM)


def _fails_on_hard(effort: Effort) -> Finding:
    lines = _tallies("oce-3.2", _hard, Effort(effort.seed))
    return Finding(
        any(binomial_limits(line.failures, line.trials)[0] > DELTA for line in lines.values()),
        "The same family, with unvisited pairs as printed. The log plays one action outside the "
        "bandit states, and the deployed policy prefers those that it never saw.",
        {name: str(line) for name, line in lines.items()},
    )


_SAMPLING = ("oce-visit-counts", "oce-coverage-sum")
_STATIC_ASSUMPTIONS = (
    "C* is that of the optimal policy, which may depend on the budget and plays at most n ≤ SA "
    "pairs at a step. Rewards are multiples of ε."
)

CLAIMS = (
    Claim(
        id="oce-3.1-empirical",
        title="Theorem 3.1's number, on ordinary models",
        source="OCE Theorem 3.1",
        statement="On the hard family and on random models, the suboptimality of Algorithm 1 stays "
        "under the printed bound. This does not show the theorem: see oce-3.1.",
        verdict=Verdict.HOLDS,
        evidence=(*_holds_on_both("oce-3.1"), assembled("oce-3.1", printed_dynamic_sum)),
    ),
    Claim(
        id="oce-3.2-empirical",
        title="Theorem 3.2's number, on ordinary models",
        source="OCE Theorem 3.2",
        statement="On the hard family and on random models, the suboptimality of Algorithm 2 stays "
        "under the printed bound. This does not show the theorem: see oce-3.2.",
        verdict=Verdict.CONDITIONAL,
        evidence=(
            _holds_on("oce-3.2", _random, _RANDOM),
            _holds_on(
                "oce-3.2", _hard, f"{_HARD} Unvisited pairs get u(−b).", unvisited_floor=True
            ),
            Evidence(Kind.MONTE_CARLO, _fails_on_hard),
            assembled("oce-3.2", printed_static_sum),
            TWO_ARMS_WITNESS,
        ),
        cause="Pairs that the log never visits can break it at any K (oce-unvisited-pairs). Under "
        "CVaR the bound is 0, so K must also be so large that the learner is exactly optimal.",
        repair="oce-3.2-repaired holds at every K.",
    ),
    Claim(
        id="oce-3.1-repaired",
        title="Suboptimality of DOCE-PVI, repaired",
        source=PROOFS,
        statement="With probability 1 − δ, V̂₁ ≤ V^π̂₁ and SubOpt ≤ V*₁ − V̂₁ ≤ Σ_h [2(1 + w_h ρ)"
        "√(2z_h) + 8(H − h + 1) z_h log(2SH/δ)]. Here z_h = Λ_h C*S/K, Λ_h = Π_{i<h} u′(i − H), "
        "w_h = u(H − h) − u(h − H) and ρ² = max(2 log(SAHK/δ), (S log 2 + log(2SAH/δ))/2).",
        assumptions=f"{ASSUMPTIONS} C* is that of a deterministic optimal policy.",
        verdict=statement("oce-3.1-repaired").verdict,
        evidence=(
            *_holds_on_both("oce-3.1-repaired"),
            assembled("oce-3.1-repaired", dynamic_sum),
        ),
        rests_on=("oce-B.3-repaired", "oce-B.7-repaired", "oce-widened-bonus", *_SAMPLING),
    ),
    Claim(
        id="oce-3.2-repaired",
        title="Suboptimality of SOCE-PVI, repaired",
        source=PROOFS,
        statement="With probability 1 − δ, V̂ = b̂₁ + V̂₁(b̂₁) is at most the deployed policy's "
        "value, and SubOpt ≤ V* − V̂ ≤ ε + Σ_h [2(u(−h) − u(−H))√(Mz) + 8(u(1 − h) − u(−H)) zℓ]. "
        "Here z = C*n/K, ℓ = log(2SAH/δ) and M = S log 2 + ℓ.",
        assumptions=f"{ASSUMPTIONS} {_STATIC_ASSUMPTIONS}",
        verdict=statement("oce-3.2-repaired").verdict,
        evidence=(
            *_holds_on_both("oce-3.2-repaired"),
            assembled("oce-3.2-repaired", static_sum, epsilon=0.5),
        ),
        rests_on=("oce-B.13-repaired", "oce-budget-grid", *_SAMPLING),
    ),
    Claim(
        id="oce-3.2-repaired-random",
        title="The same, with random rewards",
        source=PROOFS,
        statement="With random rewards, oce-3.2-repaired holds with u(1 − h) in place of u(−h), "
        "and with the number of possible pairs of next state and reward in place of S in M.",
        assumptions=f"Rewards are in [0, 1], and the start is fixed. {_STATIC_ASSUMPTIONS}",
        verdict=statement("oce-3.2-repaired-random").verdict,
        evidence=(
            _holds_on("oce-3.2-repaired-random", _hard, _HARD),
            _holds_on(
                "oce-3.2-repaired-random",
                partial(_random, payouts=2),
                f"{_RANDOM} Each pair pays one of two rewards, jointly with its next state.",
            ),
            Evidence(Kind.PROPERTY, follows_the_random_box),
            assembled("oce-3.2-repaired-random", partial(static_sum, random=True), epsilon=0.05),
        ),
        rests_on=("oce-3.2-repaired",),
    ),
    Claim(
        id="oce-3.2-repaired-rounded",
        title="The same, with rewards off the grid",
        source=PROOFS,
        statement="If rewards are rounded down to the grid, in learning and in deployment, "
        "oce-3.2-repaired holds with Hε added to its bound.",
        assumptions=ASSUMPTIONS,
        verdict=Verdict.HOLDS,
        evidence=(
            _holds_on(
                "oce-3.2-repaired",
                partial(_random, levels=19),
                f"{_RANDOM} Rewards are multiples of 1/19, and ε = 1/16.",
                allowance=3 * FINE_GRID,
            ),
        ),
        rests_on=("oce-3.2-repaired",),
    ),
)
