"""A user's bound and learner, checked and put in one form."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.learners import LEARNERS
from ocerl.base.arrays import Floats, require_delta
from ocerl.base.errors import InputError
from ocerl.mdp.counts import Counts
from ocerl.mdp.policy import MarkovPolicy, Policy
from ocerl.mdp.solve.induction import checked_objective
from ocerl.risk.utilities import Risk
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.evidence.trials import TheoremTrial, Trials

Formula = Callable[..., Any]
"""A bound, as a function of any of the keywords in `PARAMETERS`."""
UserLearner = Callable[[Counts, Risk], Any]
"""From one count table to a `Fit`, a policy, or the action indices [H, S]."""

PARAMETERS = ("H", "S", "A", "K", "c_star", "delta", "risk")


@dataclass(frozen=True)
class Conjecture:
    """With probability 1 − δ, the learner's deployed policy loses at most the bound."""

    bound: TheoremTrial | Formula
    learner: TheoremTrial | str | UserLearner
    objective: str
    delta: float

    @classmethod
    def read(
        cls,
        bound: str | Formula,
        learner: str | UserLearner | None,
        objective: str | None,
        delta: float,
    ) -> "Conjecture":
        """Check the user's arguments, and fill in what a theorem or a learner implies."""
        require_delta(delta)
        stated = TheoremTrial(bound) if isinstance(bound, str) else _checked_formula(bound)
        offered: tuple[str, ...] = ("dynamic", "static")
        runner: TheoremTrial | str | UserLearner
        if isinstance(learner, str) and learner.lower() in LEARNERS:
            runner, offered = learner.lower(), LEARNERS[learner.lower()].objectives
        elif _takes(learner, "counts", "risk"):
            runner = learner
        elif learner is None and isinstance(stated, TheoremTrial):
            runner = stated
        else:
            raise InputError(
                f"the bound needs a learner, not {learner!r}; pass a function of (counts, risk) or "
                f"one of {', '.join(LEARNERS)}"
            )
        if isinstance(stated, TheoremTrial):
            if stated.objective not in offered:
                raise InputError(
                    f"{bound} is about the {stated.objective} objective; {learner} is not"
                )
            offered = (stated.objective,) if objective is None else stated.learner.objectives
        chosen = offered if objective is None else (checked_objective(objective),)
        if len(chosen) > 1 or chosen[0] not in offered:
            raise InputError(f"pass objective={' or '.join(map(repr, offered))}")
        return cls(stated, runner, chosen[0], delta)

    def limit(self, problem: Problem, episodes: int) -> float:
        """The bound; infinite where it claims nothing."""
        if isinstance(self.bound, TheoremTrial):
            value, applies = self.bound.bound(problem, episodes=episodes, delta=self.delta)
            return float(value) if applies else math.inf
        known = {**problem.sizes, "K": float(episodes), "delta": self.delta, "risk": problem.risk}
        given = {name: known[name] for name in _wanted(self.bound)}
        if given.get("c_star") == math.inf:
            return math.inf
        try:
            with np.errstate(over="ignore", divide="ignore"):
                value = self.bound(**given)
        except OverflowError:
            return math.inf
        if np.ndim(value) or not hasattr(value, "__float__") or math.isnan(value):
            raise InputError(f"the bound gave {value!r} at {given}; return one number, or inf")
        return float(value)

    def losses(
        self, problem: Problem, episodes: int, *, trials: int, rng: np.random.Generator
    ) -> Floats:
        """The suboptimality on each of `trials` fresh logs."""
        learner = self.learner
        if isinstance(learner, TheoremTrial):
            fit = learner.run(problem, episodes=episodes, trials=trials, delta=self.delta, rng=rng)
            policy = fit.policy
        elif isinstance(learner, str):
            drawn = Trials.of(problem, rng, episodes=episodes, n=trials, algorithm=learner)
            policy = drawn.fit(learner, delta=self.delta, seed=int(rng.integers(1 << 30))).policy
        else:
            logs = (problem.sample(episodes=episodes, trials=None, rng=rng) for _ in range(trials))
            policies = (_as_policy(learner(log, problem.risk), problem) for log in logs)
            return np.array([problem.loss(policy) for policy in policies])
        return np.asarray(problem.loss(policy))


def _wanted(formula: Formula) -> list[str]:
    parameters = inspect.signature(formula).parameters
    takes_all = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return [name for name in PARAMETERS if takes_all or name in parameters]


def _takes(function: Any, *arguments: object) -> TypeGuard[UserLearner]:
    try:
        inspect.signature(function).bind(*arguments)
    except (TypeError, ValueError):
        return False
    return True


def _checked_formula(formula: Formula) -> Formula:
    try:
        inspect.signature(formula).bind(**dict.fromkeys(_wanted(formula)))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"cannot use the bound ({error}); pass a theorem such as 'oce-3.1', or a function of "
            f"any of {', '.join(PARAMETERS)}"
        ) from None
    return formula


def _as_policy(answer: Any, problem: Problem) -> Policy:
    policy = answer.policy if isinstance(answer, Fit) else answer
    if isinstance(policy, Policy):
        return policy
    if not np.ndim(policy):
        raise InputError(
            f"the learner returned {policy!r}; return a Fit, a policy, or action indices [H, S]"
        )
    return MarkovPolicy.from_actions(problem.mdp, policy)
