"""Count tables: all that a tabular learner needs of a log."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ocerl.base.arrays import Floats, generator, whole
from ocerl.base.errors import InputError
from ocerl.base.limits import MAX_EPISODES, require_room
from ocerl.mdp.laws import multinomial
from ocerl.mdp.model import MDP, Labels
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.returns import require_allowed
from ocerl.mdp.step import Step


@dataclass(frozen=True, eq=False, repr=False)
class Counts:
    """How often each outcome of each step, state and action was seen in K episodes.

    A sampled table keeps its model's layout, unseen outcomes and rewards included. A learner
    may read only what has a positive count.
    """

    steps: tuple[Step, ...]
    start: Floats
    """[*batch, S]: the episodes that began in each state."""
    states: Labels
    actions: Labels
    episodes: int

    def __repr__(self) -> str:
        sizes = f"S={len(self.states)}, A={len(self.actions)}, H={self.horizon}"
        return f"Counts({sizes}, K={self.episodes}, batch={self.batch})"

    @property
    def horizon(self) -> int:
        """H"""
        return len(self.steps)

    @property
    def batch(self) -> tuple[int, ...]:
        """The leading axis of trials, if any."""
        return self.start.shape[:-1]

    def step(self, h: int) -> Step:
        """The counts at step h, counted from 1."""
        return self.steps[h - 1]

    def visits(self, h: int) -> Floats:
        """N_h(s, a), as [*batch, S, A]."""
        return self.step(h).totals

    def empirical(self, h: int) -> Step:
        """The observed frequencies at step h. An unvisited pair has an empty row."""
        return replace(self.step(h), laws=self.step(h).laws.normalised())

    def counts(self) -> Self:
        """Itself, so that a learner can take a log or a count table alike."""
        return self

    @classmethod
    def sample(
        cls,
        mdp: MDP,
        *,
        episodes: float,
        policy: MarkovPolicy | None = None,
        seed: int | np.random.Generator = 0,
        trials: int | None = None,
    ) -> Self:
        """The counts of K episodes, by chained multinomials, at a cost that does not grow with K.

        The logging policy is uniform by default. `trials` draws that many independent tables.
        """
        K, rng = whole(episodes, "episodes"), generator(seed)
        batch = () if trials is None else (whole(trials, "trials"),)
        require_room(K, "the number of episodes", "sample fewer", limit=MAX_EPISODES)
        cells = (trials or 1) * sum(step.laws.weights.size for step in mdp.steps)
        require_room(cells, "trials × steps × outcomes", "draw fewer trials at once")
        logger = logging_policy(mdp, policy)
        present = start = multinomial(rng, np.full(batch, K), mdp.start)
        steps = []
        for h, step in enumerate(mdp.steps, 1):
            visits = multinomial(rng, present, logger.probabilities(h)).reshape(*batch, -1)
            require_allowed(mdp, h, np.nonzero(visits)[-1])
            laws, arrivals = step.laws.draw(rng, visits)
            steps.append(replace(step, laws=laws))
            present = np.zeros((*batch, len(mdp.states) + 1), dtype=np.int64)
            np.add.at(present.T, step.next_state, arrivals.T)
            present = present[..., :-1]
        return cls(tuple(steps), start.astype(np.float64), mdp.states, mdp.actions, K)


def logging_policy(mdp: MDP, policy: MarkovPolicy | None) -> MarkovPolicy:
    """The policy to sample episodes from, on the model's indices; uniform by default."""
    if (idle := np.flatnonzero(mdp.start * ~mdp.step(1).allowed.any(axis=1))).size:
        raise InputError(f"the start {mdp.states[idle[0]]} is terminal; start somewhere else")
    if policy is not None and (not isinstance(policy, MarkovPolicy) or policy.batch):
        raise InputError("the logging policy must be a single MarkovPolicy")
    return (policy or MarkovPolicy.uniform(mdp)).on(mdp)
