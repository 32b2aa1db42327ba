"""How the search picks the number of episodes K: so that the log is misleading at one decision."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import numpy as np

from ocerl.base.limits import MAX_EPISODES
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.coverage import occupancy
from ocerl.mdp.solve.nested import optimal_values
from ocerl.mdp.solve.objective import Objective
from ocerl.verify.search.instance import Instance

LEAST_GAP = 1e-10
"""A smaller difference between two values may be no more than rounding."""


class Aim(Enum):
    """A way for a log to mislead. Its value lists the first choices of `Candidate.evidence`."""

    MISS = (0.3, 1)
    """The log tends not to show the best action at all."""
    GLIMPSE = (1, 2)
    """It shows a wrong action once or twice, and that action may be lucky."""
    BLUR = (0.1, 1, 3, 10, 30, 100, 1e3, 1e4)
    """It shows the best action often, but not often enough to tell it from the next best."""


@dataclass(frozen=True)
class Candidate:
    """An instance with a number of episodes, which follows from the aim as the instance changes."""

    instance: Instance
    aim: Aim
    evidence: float
    """The expected number of visits to the action that the aim is about. For `BLUR`, this is
    multiplied by the square of the gap between the two actions' values."""

    @cached_property
    def episodes(self) -> int:
        """K, rounded to two significant digits, and no more than can be sampled."""
        episodes = self.evidence / evidence_per_episode(self.instance, self.aim)
        return int(np.clip(float(f"{episodes:.1e}"), 1, MAX_EPISODES))

    def with_episodes(self, episodes: float) -> "Candidate":
        """The same instance and aim, at about this K."""
        evidence = episodes * evidence_per_episode(self.instance, self.aim)
        return Candidate(self.instance, self.aim, evidence)


def evidence_per_episode(instance: Instance, aim: Aim) -> float:
    """What one episode shows of the decision whose stake is largest against that evidence.

    A decision's stake is what one wrong action there costs from the start. Bounds fall as 1/√K,
    so a mistake counts for its stake over the root of the evidence. This finds the rare paths,
    the poorly logged actions and the near ties that matter.
    """
    core = instance.core
    mdp, best = core.mdp, core.best
    h, s, a = np.nonzero(best[..., None] != np.arange(core.A))
    # The first policy makes no mistake, and each of the others makes one.
    table = np.repeat(best[:, None], len(h) + 1, axis=1)
    table[h, 1 + np.arange(len(h)), s] = a
    policies = MarkovPolicy(table=tuple(table), states=mdp.states, actions=mdp.actions)
    losses = core.problem.loss(policies)
    stake = losses[1:] - losses[0]

    watched = a if aim is Aim.GLIMPSE else best[h, s]
    evidence = occupancy(instance.mdp, instance.logging)[h, s, watched]
    if aim is Aim.BLUR:
        V = optimal_values(mdp, Objective("dynamic", core.risk))[0]
        gap = V[h, s] - mdp.step(1).backup(core.risk, V[1:])[h, s, a]
        evidence = evidence * gap**2
        # Between decisions that count alike, the nearer tie shows how the bound falls with K.
        stake = stake / np.maximum(gap, LEAST_GAP) ** 0.1
    usable = (evidence > 1 / MAX_EPISODES) & (losses[1:] - losses[0] > LEAST_GAP)
    if not usable.any():
        return 1
    return float(evidence[usable][(stake[usable] / np.sqrt(evidence[usable])).argmax()])
