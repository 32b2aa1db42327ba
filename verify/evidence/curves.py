"""A learner's suboptimality against K, and whether a claimed trend shows in such curves."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.utilities import Risk
from ocerl.verify.claim import Finding
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.evidence.trials import Trials

CLEAR = "more than 4 standard errors and more than 2% of the larger curve's peak"
"""The difference between two means that counts for or against a trend."""


@dataclass(frozen=True)
class CurveLearner:
    """An algorithm with its objective and options. The papers' learners break ties at random."""

    algorithm: str
    objective: str
    options: Mapping[str, Any] = field(default_factory=dict)

    def losses(
        self,
        mdp: MDP,
        risk: Risk,
        episodes: Sequence[int],
        *,
        trials: int,
        rng: np.random.Generator,
        logging: MarkovPolicy | None = None,
    ) -> Floats:
        """[K, trials]: the exact suboptimality, as deployed, of what it learns from fresh logs."""
        problem, losses = Problem(mdp, risk, self.objective, logging), []
        for K in episodes:
            drawn = Trials.of(problem, rng, episodes=K, n=trials, algorithm=self.algorithm)
            fit = drawn.fit(self.algorithm, seed=int(rng.integers(2**32)), **self.options)
            losses.append(problem.loss(fit.policy))
        # Twelve decimals drop the rounding that an optimal policy's value carries.
        return np.asarray(np.abs(np.round(losses, 12)))


def standard_error(losses: Floats) -> Floats:
    """Of the mean over the last axis."""
    return np.asarray(losses.std(axis=-1, ddof=1) / np.sqrt(losses.shape[-1]))


@dataclass(frozen=True)
class Trend:
    """A claim that some quantities are above others, with how often they clearly were."""

    claim: str
    agree: int
    disagree: int
    undecided: int

    @classmethod
    def between(cls, claim: str, pairs: Iterable[tuple[Floats, Floats]]) -> "Trend":
        """Judge pairs of losses [K, trials], of which the first is claimed to be the larger."""
        signs = []
        for larger, smaller in pairs:
            above, below = larger.mean(axis=-1), smaller.mean(axis=-1)
            noise = np.hypot(standard_error(larger), standard_error(smaller))
            clear = np.maximum(4 * noise, 0.02 * max(above.max(), below.max()))
            signs += (np.sign(above - below) * (abs(above - below) > clear)).tolist()
        return cls(claim, signs.count(1), signs.count(-1), signs.count(0))

    @property
    def outcome(self) -> str:
        """One of holds, holds in part, fails and undecided."""
        if self.agree:
            return "holds in part" if self.disagree else "holds"
        return "fails" if self.disagree else "undecided"

    def __str__(self) -> str:
        return f"{self.outcome} ({self.agree} for, {self.disagree} against, {self.undecided} close)"


def trend_finding(ok: bool, trends: tuple[Trend, ...]) -> Finding:
    """A finding that shows how each trend fared."""
    summary = f"Mean suboptimalities are compared in pairs. A difference counts if it is {CLEAR}."
    return Finding(ok, summary, {trend.claim: str(trend) for trend in trends})
