"""Count tables: all that a tabular learner needs of a log."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from ocerl.base.arrays import Floats, distribution, generator, step_index, whole
from ocerl.base.errors import InputError
from ocerl.base.limits import MAX_EPISODES, MAX_PARTS, require_room
from ocerl.mdp.laws import multinomial
from ocerl.mdp.model import MDP, Labels, require_model
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.returns import require_allowed
from ocerl.mdp.step import Step

Parts = int | Sequence[float]
"""A number of equal parts, or the share of the episodes in each part."""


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
    parts: tuple["Counts", ...] = ()
    """Independent tables of whole episodes that add up to this one, if it was made in parts."""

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
        return self.steps[step_index(h, self.horizon)]

    def visits(self, h: int) -> Floats:
        """N_h(s, a), as [*batch, S, A]."""
        return self.step(h).totals

    def empirical(self, h: int) -> Step:
        """The observed frequencies at step h. An unvisited pair has an empty row."""
        return replace(self.step(h), laws=self.step(h).laws.normalised())

    def counts(self, *, parts: Parts | None = None, seed: int | np.random.Generator = 0) -> Self:
        """Return the table itself, so that a learner can take a log or a count table alike.

        Args:
            parts: The parts that the caller needs. A table cannot be split once it is counted,
                so it must have been made with this many; their sizes stay as they are.
            seed: Unused. A log needs it to split its episodes.

        Returns:
            This table.

        Raises:
            InputError: The table does not have that many parts.

        Examples:
            >>> import ocerl
            >>> table = ocerl.Counts.sample(ocerl.instances.model_win(horizon=2), episodes=9)
            >>> table.counts() is table
            True
        """
        if parts is not None and len(part_sizes(self.episodes, parts)) != len(self.parts):
            raise InputError(
                f"this needs independent parts of the episodes, and the count table has "
                f"{len(self.parts)}; pass the log itself, or make the table with parts={parts}"
            )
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
        parts: Parts | None = None,
    ) -> "Counts":
        """Draw the counts of K episodes, at a cost that does not grow with K.

        Args:
            mdp: The model to play.
            episodes: K, a whole number up to 10¹⁸, which may be spelt like 1e6.
            policy: The logging policy. By default it is uniform over the allowed actions.
            seed: A seed or a numpy generator.
            trials: Draw this many independent tables at once, along a leading axis.
            parts: Keep the episodes in independent parts: a number of equal parts, or the
                share of each, such as `(0.3, 0.7)`.

        Returns:
            The table of all K episodes, with the table of each part in `parts`.

        Raises:
            InputError: A number is not whole, the shares do not sum to 1, the model has no
                horizon, or the policy takes an action that the model does not allow.
            LimitError: The tables would not fit in memory.

        Examples:
            >>> import ocerl
            >>> mdp = ocerl.instances.model_win(horizon=2)
            >>> table = ocerl.Counts.sample(mdp, episodes=1e9, parts=(0.3, 0.7))
            >>> [part.episodes for part in table.parts]
            [300000000, 700000000]
        """
        require_model(mdp)
        K, rng = whole(episodes, "episodes"), generator(seed)
        batch = () if trials is None else (whole(trials, "trials"),)
        require_room(K, "the number of episodes", "sample fewer", limit=MAX_EPISODES)
        sizes = [] if parts is None else part_sizes(K, parts)
        outcomes = sum(mdp.step(h).laws.weights.size for h in range(1, mdp.horizon + 1))
        cells = math.prod(batch) * (1 + len(sizes)) * outcomes
        require_room(cells, "trials × steps × outcomes", "draw fewer trials or parts at once")
        logger = logging_policy(mdp, policy)
        if parts is None:
            return _drawn(mdp, logger, K, batch, rng)
        tables = tuple(_drawn(mdp, logger, size, batch, rng) for size in sizes)
        steps = tuple(map(_added, zip(*(table.steps for table in tables), strict=True)))
        start = np.sum([table.start for table in tables], axis=0)
        return cls(steps, start, mdp.states, mdp.actions, K, tables)


def part_sizes(episodes: int, parts: Parts) -> list[int]:
    """The episodes in each part, which add up to `episodes`. With very few, a part may be empty."""
    if np.ndim(parts) == 0:
        number = whole(parts, "parts")
        require_room(number, "the number of parts", "ask for fewer", limit=MAX_PARTS)
        shares = [Fraction(1)] * number
    else:
        shares = [Fraction(str(share)) for share in distribution(parts, "parts").ravel()]
    total = sum(shares)
    ends = [round(episodes * share / total) for share in accumulate(shares)]
    return [end - first for first, end in pairwise([0, *ends])]


def _drawn(
    mdp: MDP, logger: MarkovPolicy, episodes: int, batch: tuple[int, ...], rng: np.random.Generator
) -> Counts:
    """Split the episodes among the starts, then at each step among actions and among outcomes."""
    present = start = multinomial(rng, np.full(batch, episodes), mdp.start)
    steps = []
    for h, step in enumerate(mdp.steps, 1):
        visits = multinomial(rng, present, logger.probabilities(h)).reshape(*batch, -1)
        require_allowed(mdp, h, np.nonzero(visits)[-1])
        laws, arrivals = step.laws.draw(rng, visits)
        steps.append(replace(step, laws=laws))
        present = np.zeros((*batch, len(mdp.states) + 1), dtype=np.int64)
        np.add.at(present.T, step.next_state, arrivals.T)
        present = present[..., :-1]
    return Counts(tuple(steps), start.astype(np.float64), mdp.states, mdp.actions, episodes)


def _added(steps: Sequence[Step]) -> Step:
    """The sum of counts that were drawn from one step of a model, and so share its layout."""
    laws: Any = steps[0].laws
    return replace(steps[0], laws=replace(laws, weights=sum(step.laws.weights for step in steps)))


def logging_policy(mdp: MDP, policy: MarkovPolicy | None) -> MarkovPolicy:
    """The policy to sample episodes from, on the model's indices; uniform by default."""
    if (idle := np.flatnonzero(mdp.start * ~mdp.step(1).allowed.any(axis=1))).size:
        raise InputError(f"the start {mdp.states[idle[0]]} is terminal; start somewhere else")
    if policy is not None and (not isinstance(policy, MarkovPolicy) or policy.batch):
        raise InputError("the logging policy must be a single MarkovPolicy")
    return (policy or MarkovPolicy.uniform(mdp)).on(mdp)
