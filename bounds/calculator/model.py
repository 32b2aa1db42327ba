"""What a model and a logging policy say of a theorem's parameters and assumptions."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from ocerl.base.errors import InputError
from ocerl.bounds.calculator.numeric import Values
from ocerl.bounds.statement import (
    DETERMINISTIC_REWARDS,
    FIXED_START,
    REWARDS_ON_GRID,
    UNIT_REWARDS,
    Assumption,
    Norms,
)
from ocerl.bounds.symbols import A, H, S, U, c_star, d, h, kappa
from ocerl.mdp import linear_coverage
from ocerl.mdp.linear import LinearMDP
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.coverage import concentrability
from ocerl.mdp.solve.planning import plan
from ocerl.mdp.step import ENDED
from ocerl.risk.utilities import Risk


@dataclass(frozen=True)
class KnownModel:
    """A model, the policy that logs on it (None is uniform), and what is to be optimised."""

    model: MDP
    logging: MarkovPolicy | None
    risk: Risk
    objective: str

    def __post_init__(self) -> None:
        if not isinstance(self.model, MDP):
            raise InputError("model must be an MDP; pass, for instance, ocerl.read_model(...)")
        if not isinstance(self.logging, MarkovPolicy | None):
            raise InputError(
                "the logging policy must be a Markov policy, with no budget; pass, for instance, "
                "MarkovPolicy.from_probabilities(model, table)"
            )

    def filled(self, values: Values, norms: Norms | None) -> dict[sp.Basic, Any]:
        """`values` with the model's sizes, and its C* and κ where they are needed and not given."""
        sizes = self._sizes()
        for size in sizes.keys() & values.keys():
            if np.any(values[size] != sizes[size]):
                raise InputError(f"the model has {size} = {sizes[size]}; pass that, or no {size}")
        filled = {**values, **{size: sp.Integer(count) for size, count in sizes.items()}}
        # Under one-hot features C* is the sharper, so κ serves only a theorem that needs it.
        if norms and kappa not in values and (norms.covered or not self.one_hot):
            if least := self._kappa():
                filled[kappa] = sp.Rational(repr(least))
            elif norms.covered:
                raise InputError(
                    "κ is 0, as the log misses a direction of the features that a policy can "
                    "reach; pass a logging policy that explores more, or use ent-5.1"
                )
        if c_star not in values and not (norms and {kappa, U[h]} & filled.keys()):
            filled[c_star] = sp.Rational(f"{_c_star(self):.13g}")
        return filled

    @property
    def one_hot(self) -> bool:
        """Whether the features are the one-hot ones that a model without features is given."""
        return not isinstance(self.model, LinearMDP)

    def broken(self, epsilon: Any) -> set[Assumption]:
        """The assumptions that the model fails, with this step of the budget grid."""
        steps = set(self.model.steps)
        rewards = np.unique(np.concatenate([step.rewards for step in steps]))
        grids = np.unique(np.asarray(epsilon, dtype=float))
        multiples = rewards / grids[grids > 0, None]
        faults = {
            FIXED_START: np.count_nonzero(self.model.start) > 1,
            UNIT_REWARDS: rewards[0] < 0 or rewards[-1] > 1,
            DETERMINISTIC_REWARDS: any(step.extra.any() for step in steps),
            REWARDS_ON_GRID: not np.allclose(multiples, multiples.round(), rtol=0, atol=1e-9),
        }
        return {assumption for assumption, fails in faults.items() if fails}

    def _kappa(self) -> float:
        model = self.model if isinstance(self.model, LinearMDP) else LinearMDP.one_hot(self.model)
        return float(linear_coverage.kappa(model, self.logging, reachable=True))

    def _sizes(self) -> dict[sp.Symbol, int]:
        """An episode that terminates counts as going to one more state."""
        model = self.model
        ends = any(ENDED in step.next_state for step in set(model.steps))
        sizes = {H: model.horizon, S: len(model.states) + ends, A: len(model.actions)}
        return sizes | ({d: model.dimension} if isinstance(model, LinearMDP) else {})


@lru_cache(maxsize=1)
def _c_star(problem: KnownModel) -> float:
    """C* of the optimal policy that `plan` finds. A plot asks for it at each of its points."""
    best = plan(problem.model, problem.risk, objective=problem.objective).policy
    ratio = float(concentrability(problem.model, best, problem.logging))
    if math.isinf(ratio):
        raise InputError(
            "C* is infinite, as the optimal policy takes an action that the logging policy never "
            "takes there; pass a logging policy that explores more"
        )
    return max(ratio, 1)
