"""The problems on which the tabular theorems are tried, and a check of their formulas."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np

from ocerl.bounds.calculator.bound import bound
from ocerl.mdp.hard_family import hard_family
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk
from ocerl.verify.claim import Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import LEAST_TRIALS, Tally, judge, tally
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.evidence.trials import TheoremTrial
from ocerl.verify.oce.tabular_runs import DELTA

# Under a lower α, every policy of the hard family has the CVaR 0, and no bound could fail.
RISKS = ("mean", "cvar:0.9", "entropic:-1", "mean-variance:0.5", "utility:min(1.1*t, t/2)")
MODELS = 4
"""Each utility's trials on random models are shared among this many."""

EPISODES = 10.0 ** np.arange(1, 19)
Family = Callable[[Risk, str, np.random.Generator], list[Problem]]
HARD = "The hard family with a start step: H = 5, S = 5, A = 2 and C* = 2."
RANDOM = f"Random models with H = S = 3 and A = 2, {MODELS} or more a utility, under skewed logs."
_CHOICE_OF_K = (
    "K is the least power of ten at which the bound is below the loss of acting at random, and "
    "10¹⁸ where the bound is 0."
)


def random_model(rng: np.random.Generator, *, levels: int, payouts: int) -> MDP:
    """Each pair pays one of `payouts` multiples of 1/`levels`, jointly with its next state."""
    h, s, a, to, payout = np.indices((3, 3, 2, 3, payouts)).reshape(5, -1)
    p = rng.dirichlet(np.ones(3 * payouts), size=(3, 3, 2)).ravel()
    reward = rng.integers(levels + 1, size=(3, 3, 2, payouts))[h, s, a, payout] / levels
    labels: dict[str, Any] = {"start": 0, "states": range(3), "actions": range(2)}
    return MDP.from_outcomes(s, a, to, p, reward, step=h + 1, horizon=3, **labels)


def assembled(claim: str, terms: Callable[..., Any], **more: float) -> Evidence:
    """Evidence that the calculator's formula is what the proof's steps add up to."""

    def run(_: Effort) -> Finding:
        errors = []
        for risk, (S, A, H, K) in product(
            map(parse_risk, RISKS), ((3, 2, 4, 50), (400, 5, 7, 10**9))
        ):
            sizes: dict[str, Any] = {"S": S, "A": A, "H": H, "K": K, "c_star": 2.5, **more}
            total = terms(risk, np.arange(1.0, H + 1), **sizes).sum()
            errors.append(
                abs(bound(claim, risk, delta=DELTA, **sizes).printed - total) / (1 + total)
            )
        return Finding(
            bool(np.max(errors) < 1e-12),
            "The calculator's formula equals the sum of the proof's terms, built from the bonus "
            "that the learner was checked against, for five utilities at two sizes.",
            {"largest relative difference": f"{np.max(errors):.1e}"},
        )

    return Evidence(Kind.EXACT, run)


def hard_problems(risk: Risk, objective: str, rng: np.random.Generator) -> list[Problem]:
    """Appendix C's family with a start step, and with its arms as far apart as it allows."""
    hard = hard_family(S=3, A=2, H=4, C=2, K=7, start_step=True, seed=int(rng.integers(1 << 30)))
    return [Problem(hard.mdp, risk, objective, hard.logging, hard.optimal)]


def random_problems(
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


def tallies(claim: str, family: Family, effort: Effort, **options: Any) -> dict[str, Tally]:
    theorem, rng, lines = TheoremTrial(claim), effort.rng(), defaultdict[str, Tally](Tally)
    rounds = math.isqrt(effort.scale)
    for risk, _ in product(map(parse_risk, RISKS), range(rounds)):
        problems = family(risk, theorem.objective, rng)
        trials = math.ceil(effort.trials(LEAST_TRIALS) / (rounds * len(problems)))
        for problem in problems:
            for name, counted in _trials(theorem, problem, trials=trials, rng=rng, **options):
                lines[f"{risk}, {name}"] += counted
    return lines


def holds_on(claim: str, family: Family, summary: str, **options: Any) -> Evidence:
    def run(effort: Effort) -> Finding:
        lines = tallies(claim, family, effort, **options)
        return judge(f"{summary} {_CHOICE_OF_K}", lines, delta=DELTA)

    return Evidence(Kind.MONTE_CARLO, run)


def holds_on_both(claim: str) -> tuple[Evidence, Evidence]:
    return holds_on(claim, hard_problems, HARD), holds_on(claim, random_problems, RANDOM)


SAMPLING = ("oce-visit-counts", "oce-coverage-sum")
