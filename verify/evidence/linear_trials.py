"""Repeated trials of the linear learners, on models whose features are not one-hot."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ocerl.algorithms.learn import learn
from ocerl.base.arrays import Floats
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear import LinearMDP
from ocerl.mdp.linear_coverage import feature_norms
from ocerl.mdp.linear_instances import low_rank
from ocerl.mdp.solve.coverage import occupancy
from ocerl.mdp.step import Step
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.evidence.binomial import LEAST_TRIALS, Tally, tally
from ocerl.verify.evidence.problem import Problem

DELTA = 0.1
RISKS = (Mean(), CVaR(0.5), Entropic(-0.5), MeanVariance(0.25))
PROOFS = "docs/proofs/linear.md"
MODELS = (
    "Random linear models with S = 4, A = d = H = 3, dense features and a uniform log, in which "
    "acting at random loses at least 0.3 in the mean."
)
_EPISODES = 10.0 ** np.arange(1, 19)


def random_model(rng: np.random.Generator, *, dimension: int = 3, horizon: int = 3) -> LinearMDP:
    """A model with a fixed start, redrawn until acting at random loses 0.1 a step in the mean."""
    while True:
        seed = int(rng.integers(1 << 30))
        model = low_rank(states=4, actions=3, dimension=dimension, horizon=horizon, seed=seed)
        if Problem(model, Mean(), "dynamic").blind_loss >= horizon / 10:
            return model


def by_next_state(step: Step) -> Floats:
    """[*batch, S, A, S]: the probabilities or counts of a step that never ends an episode."""
    S, A = step.base.shape
    table = step.laws.times(np.eye(S)[step.next_state])
    return table.reshape(*table.shape[:-2], S, A, S)


@dataclass(frozen=True, eq=False)
class Trials:
    """Independent count tables from a problem whose model is linear."""

    problem: Problem
    data: Counts

    @classmethod
    def of(
        cls, problem: Problem, rng: np.random.Generator, *, episodes: float, n: int = LEAST_TRIALS
    ) -> Self:
        """Draw n tables."""
        return cls(problem, problem.sample(episodes=int(episodes), trials=n, rng=rng))

    @classmethod
    def informative(
        cls, problem: Problem, rng: np.random.Generator, limit: Callable[[Self], Any]
    ) -> Self:
        """Draw at the least power of ten where a pilot's `limit` is well below the blind loss."""
        low, high = 0, len(_EPISODES) - 1
        while low < high:
            middle = (low + high) // 2
            pilot = cls.of(problem, rng, episodes=_EPISODES[middle], n=1)
            enough = np.all(limit(pilot) < 0.8 * problem.blind_loss)
            low, high = (low, middle) if enough else (middle + 1, high)
        return cls.of(problem, rng, episodes=_EPISODES[low])

    @property
    def model(self) -> LinearMDP:
        """The problem's model."""
        assert isinstance(self.problem.mdp, LinearMDP)
        return self.problem.mdp

    @property
    def sizes(self) -> dict[str, Any]:
        """H, S, A, d, K and δ, under the names that `bound` takes."""
        S, A, d = self.model.features.shape
        H, K = self.model.horizon, self.data.episodes
        return {"H": H, "S": S, "A": A, "d": d, "K": K, "delta": DELTA}

    def fit(self, algorithm: str, **options: Any) -> Any:
        """Run a learner on every table."""
        problem, features = self.problem, self.model.features
        options = {"delta": DELTA, "features": features, **options}
        return learn(
            self.data, problem.risk, objective=problem.objective, algorithm=algorithm, **options
        )

    def norms(self, *, ridge: float = 1, variances: Floats | None = None) -> dict[str, Any]:
        """`U` and `U_max`, [trials, H]: the mean and the largest ‖φ‖ along π*."""
        n = feature_norms(self.model, self.data, ridge=ridge, variances=variances)
        mass = occupancy(self.model, self.problem.target or self.problem.optimum.policy)
        return {"U": (n * mass).sum(axis=(2, 3)), "U_max": (n * (mass > 0)).max(axis=(2, 3))}

    def tallies(self, fit: Any, limit: Any) -> dict[str, Tally]:
        """The three things that a pessimistic theorem promises, where `limit` is not vacuous."""
        problem = self.problem
        loss, gap = problem.loss(fit.policy), problem.optimum.value - fit.value
        informative = np.broadcast_to(limit < problem.blind_loss, gap.shape)
        return {
            "SubOpt ≤ bound": tally(loss, limit, worst=problem.blind_loss),
            "V* − V̂ ≤ bound": tally(gap, limit, worst=problem.blind_loss),
            "V̂ ≤ V^π̂": tally((loss - gap)[informative], 0),
        }

    @cached_property
    def regressions(self) -> list["PlainRidge"]:
        """The regression of each step, at λ = 1."""
        steps = zip(self.model.steps, self.data.steps, strict=True)
        return [PlainRidge.of(self.model.features, true, seen) for true, seen in steps]


@dataclass(frozen=True, eq=False)
class PlainRidge:
    """One step's regression by an explicit inverse, sharing no code with the learners."""

    weights: Floats
    """[trials, S, A, S, A]: the weight that the estimate at a pair gives one sample of another."""
    kernel: Floats
    """P̂, which is signed: [trials, S, A, S]"""
    reward: Floats
    """r̂: [trials, S, A]"""
    norm: Floats
    """‖φ‖ in the norm of Λ⁻¹: [trials, S, A]"""

    @classmethod
    def of(cls, phi: Floats, true: Step, seen: Step) -> Self:
        """From the features, the model's step and its counts."""
        gram = np.eye(phi.shape[-1]) + np.einsum("tsa,sai,saj->tij", seen.totals, phi, phi)
        weights = np.einsum("sai,tij,xyj->tsaxy", phi, np.linalg.inv(gram), phi, optimize=True)
        return cls(
            weights,
            np.einsum("tsaxy,txyz->tsaz", weights, by_next_state(seen)),
            np.einsum("tsaxy,txy->tsa", weights, seen.totals * true.mean_reward),
            np.sqrt(np.einsum("tsasa->tsa", weights)),
        )


def random_problem(risk: Risk, objective: str, rng: np.random.Generator, **sizes: int) -> Problem:
    """A `random_model` under a uniform log."""
    return Problem(random_model(rng, **sizes), risk, objective)


def dynamic_sum(risk: Risk, g: Floats, *, U: Floats, U_max: Floats) -> Any:
    """The bound of oce-5.1-repaired, as its proof has it, for the bonuses g [H]."""
    growth = np.cumprod([1, *risk.slope(np.arange(1.0, len(g)) - len(g))])
    return 2 * np.minimum(U @ (growth * g), U_max @ g)


def static_sum(risk: Risk, g: Floats, *, U: Floats, dimension: int, epsilon: float) -> Any:
    """The same for oce-5.2-repaired."""
    L = risk.slope(-float(len(g)))
    return 2 * U @ (g + L * math.sqrt(dimension)) + (L * len(g) + 1) * epsilon
