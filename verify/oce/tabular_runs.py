"""The quantities of the OCE paper's Appendix B, for runs of its tabular learners.

They are written from the paper's definitions, on dense arrays and apart from the learners' own
code, so that the lemmas about them also hold each learner against its box. Lists are indexed by
h − 1, and every array leads with an axis of trials.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.learn import learn
from ocerl.base.arrays import Floats
from ocerl.mdp.counts import Counts
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import Interval, interval
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.claim import Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import Tally, judge, tally

PROOFS = "docs/proofs/tabular.md"
ASSUMPTIONS = "Rewards are deterministic and in [0, 1], and the start is fixed."
DELTA = 0.1
RISKS = (Mean(), CVaR(0.4), Entropic(-0.7), MeanVariance(0.6))
S, A, H = 3, 2, 3
LEVELS = 4
"""Rewards and budgets are multiples of 1/LEVELS."""

_SETTING = (
    f"Random models with S = {S}, A = {A} and H = {H}, four utilities, and skewed logs of 40 and "
    "10⁶ episodes."
)


def log_term(*, S: int, A: int, H: int, K: int) -> Interval:
    """An interval that contains L = log(SAHK/δ), at δ = DELTA."""
    return intervals().log(S * A * H * K / interval(DELTA))


def ball_radius(*, atoms: int, pairs: int) -> float:
    """√N times the total variation that none of `pairs` laws exceeds, but for a chance of δ/2."""
    return math.sqrt((atoms * math.log(2) + math.log(2 * pairs / DELTA)) / 2)


@dataclass(frozen=True, eq=False)
class AnalysedRun:
    """A batch of logs from one model, and what a printed or a repaired learner made of them."""

    P: Floats
    """[H, S, A, S]"""
    R: Floats
    """[H, S, A]"""
    mdp: MDP
    logging: MarkovPolicy
    risk: Risk
    data: Counts
    repaired: bool

    @cached_property
    def visits(self) -> Floats:
        """N_h(s, a)"""
        return np.array([self.data.visits(h) for h in range(1, H + 1)])

    @cached_property
    def P_hat(self) -> Floats:
        """Equation 3."""
        counts = np.array([step.laws.weights for step in self.data.steps])
        return np.asarray(counts.reshape(H, -1, S, A, S) / np.maximum(1, self.visits)[..., None])

    def _learn(self, algorithm: str, objective: str, **options: Any) -> Fit:
        name = algorithm + "-repaired" * self.repaired
        return learn(
            self.data, self.risk, objective=objective, algorithm=name, delta=DELTA, **options
        )


AnyRun = TypeVar("AnyRun", bound=AnalysedRun)


def runs(kind: type[AnyRun], effort: Effort, *, repaired: bool, trials: int) -> Iterator[AnyRun]:
    """Random models and skewed logs, with so few episodes that pairs are missed, and with many."""
    rng = effort.rng()
    for _, risk, episodes in product(range(effort.trials(1)), RISKS, (40, 10**6)):
        P = rng.dirichlet(np.full(S, 0.7), size=(H, S, A))
        R = rng.integers(LEVELS + 1, size=(H, S, A)) / LEVELS
        mdp = MDP.from_arrays(P, R, horizon=H, start=0)
        logging = MarkovPolicy.from_probabilities(mdp, rng.dirichlet(np.ones(A), size=(H, S)))
        data = Counts.sample(mdp, episodes=episodes, policy=logging, seed=rng, trials=trials)
        yield kind(P, R, mdp, logging, risk, data, repaired)


def always(
    kind: type[AnyRun], excess: Callable[[AnyRun], Any], *, repaired: bool = False, summary: str
) -> Evidence:
    """Evidence that `excess`, a left side less its right side, is nowhere positive in any run."""

    def run(effort: Effort) -> Finding:
        cases = runs(kind, effort, repaired=repaired, trials=8)
        total = sum((tally(excess(case), 0) for case in cases), Tally())
        return Finding(
            total.trials > 0 and not total.failures,
            f"{_SETTING} {summary}",
            {"comparisons": str(total.trials), "failures": str(total.failures)},
        )

    return Evidence(Kind.PROPERTY, run)


def usually(kind: type[AnyRun], excess: Callable[[AnyRun], Any], *, summary: str) -> Evidence:
    """Evidence that `excess` [trials] of a repaired run is positive with chance at most δ/2."""

    def run(effort: Effort) -> Finding:
        tallies = {str(risk): Tally() for risk in RISKS}
        for case in runs(kind, effort, repaired=True, trials=200):
            tallies[str(case.risk)] += tally(excess(case), 0)
        return judge(f"{_SETTING} {summary}", tallies, delta=DELTA / 2)

    return Evidence(Kind.MONTE_CARLO, run)
