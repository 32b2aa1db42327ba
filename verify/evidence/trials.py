"""Any upper bound and any of our learners, applied to a tabular problem.

The linear learners and theorems get one-hot features. Rewards must be multiples of `FINE_GRID`.
"""

import math
from typing import Any

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.learn import learn
from ocerl.base.errors import InputError
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.catalogue import statement
from ocerl.bounds.statement import Statement
from ocerl.mdp.linear import LinearMDP
from ocerl.mdp.linear_coverage import kappa
from ocerl.mdp.solve.budgets import lattice_unit
from ocerl.risk.utilities import CVaR, Mean
from ocerl.verify.evidence.problem import Problem

FINE_GRID = 1 / 16
"""The step of a static learner's budgets, where the rewards' own lattice would lose value."""

_OPTIONS: dict[str, dict[str, Any]] = {
    "oce-3.2-repaired-random": {"random_rewards": True},
    "ent-5.2": {"theorem": "5.2"},
}


def run_learner(
    algorithm: str,
    problem: Problem,
    *,
    episodes: int,
    trials: int,
    delta: float,
    rng: np.random.Generator,
    **options: Any,
) -> Fit:
    """Sample `trials` logs of the problem, and learn from each."""
    S, A = len(problem.mdp.states), len(problem.mdp.actions)
    if "plsvi" in algorithm or "rspvi" in algorithm:
        options["features"] = np.eye(S * A).reshape(S, A, -1)
    if algorithm == "va-rspvi":
        options["auxiliary"] = problem.sample(episodes=episodes, trials=trials, rng=rng)
    if algorithm.startswith("soce"):
        options["epsilon"] = _grid(algorithm, problem)[0]
    return learn(
        problem.sample(episodes=episodes, trials=trials, rng=rng),
        problem.risk,
        objective=problem.objective,
        algorithm=algorithm,
        delta=delta,
        reward_range=(0, 1),
        seed=int(rng.integers(1 << 30)),
        **options,
    )


def _grid(algorithm: str, problem: Problem) -> tuple[float, float]:
    """A static learner's grid step, and the ε that its bound must pay for it.

    The mean and CVaR peak at a possible return, so the rewards' lattice loses nothing, except to
    the one learner that rounds a lower estimate of the reward.
    """
    if isinstance(problem.risk, Mean | CVaR) and algorithm != "soce-plsvi-repaired":
        return lattice_unit(np.append(problem.mdp.rewards, 1), finest=FINE_GRID) or FINE_GRID, 0
    return FINE_GRID, FINE_GRID


class TheoremTrial:
    """An upper bound of the calculator, with the learner that it speaks of."""

    def __init__(self, claim: str) -> None:
        self.statement: Statement = statement(claim)
        if self.statement.side != "upper":
            raise InputError(f"{claim} is a lower bound; pass an upper one, such as oce-3.1")

    @property
    def objective(self) -> str:
        """Where a theorem covers both objectives they agree, and the dynamic one is quicker."""
        return "static" if self.statement.objective == "static" else "dynamic"

    def bound(self, problem: Problem, *, episodes: Any, delta: float) -> tuple[Any, Any]:
        """The theorem's own formula at one K or an array of them, and whether it applies there."""
        claimed, sizes = self.statement, dict(problem.sizes)
        if self.objective == "static":
            step, sizes["epsilon"] = _grid(claimed.algorithm, problem)
            if _OPTIONS.get(claimed.id, {}).get("random_rewards"):
                sizes["outcomes"] = sizes["S"] * round(1 / step + 1)
        if claimed.norms and claimed.norms.covered:
            model = LinearMDP.one_hot(problem.mdp)
            sizes["kappa"] = kappa(model, problem.logging, reachable=True)
        if sizes["c_star"] == math.inf or sizes.get("kappa") == 0:
            return math.inf, False
        one_hot = claimed.norms is not None
        found = bound(claimed.id, problem.risk, K=episodes, delta=delta, one_hot=one_hot, **sizes)
        return found.printed, found.claimed.applies

    def run(self, problem: Problem, *, delta: float, **settings: Any) -> Fit:
        """`run_learner` for the theorem's learner, so that the bound holds at 1 − δ overall."""
        claimed = self.statement
        # A closed form in C* spends half of δ on the norms of the features.
        share = 2 if claimed.norms and not claimed.norms.covered else 1
        options = _OPTIONS.get(claimed.id, {})
        return run_learner(claimed.algorithm, problem, delta=delta / share, **options, **settings)
