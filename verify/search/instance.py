"""The small problems that the search moves through, and how it picks K for each."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ocerl.base.limits import MAX_EPISODES
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.coverage import occupancy
from ocerl.mdp.solve.planning import plan
from ocerl.risk.utilities import Risk
from ocerl.verify.evidence.problem import Problem


class Arm(NamedTuple):
    """An action pays `reward`. It leads to `detour` with probability `chance`, else to `to`."""

    reward: float
    to: int
    detour: int
    chance: float

    def __str__(self) -> str:
        if not self.chance or self.to == self.detour:
            return f"pays {self.reward:g}, goes to {self.to}"
        odds = f"{self.detour} with probability {self.chance:g}, else to {self.to}"
        return f"pays {self.reward:g}, goes to {odds}"


class State(NamedTuple):
    """A state's actions. The log plays the best with probability `trust`, and the rest evenly."""

    arms: tuple[Arm, ...]
    trust: float


@dataclass(frozen=True)
class Instance:
    """A stationary model that starts in state 0, with its logging policy and its risk."""

    states: tuple[State, ...]
    horizon: int
    risk: Risk
    objective: str

    @cached_property
    def mdp(self) -> MDP:
        """The model."""
        reward, to, detour, chance = np.array([s.arms for s in self.states], dtype=float).T.mT
        arrive, stray = (x[..., None] == np.arange(len(self.states)) for x in (to, detour))
        P = (1 - chance[..., None]) * arrive + chance[..., None] * stray
        return MDP.from_arrays(P, reward, horizon=self.horizon, start=0)

    @cached_property
    def best(self) -> MarkovPolicy:
        """The optimal policy of the dynamic objective, which the log follows in part."""
        policy = plan(self.mdp, self.risk, objective="dynamic").policy
        assert isinstance(policy, MarkovPolicy)
        return policy

    @cached_property
    def logging(self) -> MarkovPolicy:
        """The logging policy."""
        actions, trust = len(self.mdp.actions), np.array([[state.trust] for state in self.states])
        is_best = np.array(self.best.table)[..., None] == np.arange(actions)
        chances = np.where(is_best, trust, (1 - trust) / (actions - 1))
        return MarkovPolicy.from_probabilities(self.mdp, chances)

    @cached_property
    def problem(self) -> Problem:
        """The model with its risk and its logging policy."""
        return Problem(self.mdp, self.risk, self.objective, self.logging)

    def weak_spot(self, *, wrong: bool) -> float:
        """The share of the log at the decision whose stake is largest against its noise.

        A decision's stake is what one wrong action there costs from the start. Its noise goes as
        one over the root of the share of the best action or, with `wrong`, of the wrong one. This
        finds the rare paths and the poorly logged actions that matter.
        """
        mdp, best, problem = self.mdp, np.array(self.best.table), self.problem
        h, s, a = np.nonzero(best[..., None] != np.arange(len(mdp.actions)))
        # The first policy makes no mistake, and each of the others makes one.
        table = np.repeat(best[:, None], len(h) + 1, axis=1)
        table[h, 1 + np.arange(len(h)), s] = a
        losses = problem.loss(replace(self.best, table=tuple(table)))
        share = occupancy(mdp, self.logging)[h, s, a if wrong else best[h, s]]
        share = np.where(share > 1 / MAX_EPISODES, share, 1)
        return float(share[((losses[1:] - losses[0] - 1e-12) / np.sqrt(share)).argmax()])

    def __str__(self) -> str:
        lines = []
        for s, (arms, trust) in enumerate(self.states):
            lines.append(f"state {s}: the log plays the best action with probability {trust:.8g}")
            lines += [f"  action {a} {arm}" for a, arm in enumerate(arms)]
        return "\n".join(lines)
