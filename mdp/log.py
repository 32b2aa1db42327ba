"""Logs of episodes."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ocerl.base.arrays import Floats, Ints, floats, generator, indexed, require_finite, whole
from ocerl.base.errors import InputError
from ocerl.base.limits import checked_horizon, require_room
from ocerl.base.threads import each
from ocerl.mdp.counts import Counts, logging_policy
from ocerl.mdp.model import MDP, Labels
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.returns import require_allowed
from ocerl.mdp.step import UNKNOWN, Step

_FEW_REWARDS = 10_000
_ROWS_AT_ONCE = 1 << 16
"""Rows are counted in blocks of this size, which stay in the processor's cache."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Log:
    """One entry for each logged step, in order of episode and then of step."""

    step: Ints
    """h, from 1; each 1 begins an episode."""
    state: Ints
    """An index into `states`."""
    action: Ints
    """An index into `actions`."""
    reward: Floats
    next_state: Ints
    """An index into `states`, or ENDED, or UNKNOWN."""
    states: Any
    """Labels, or for continuous states an array [n, ...] of those that were met."""
    actions: Labels
    horizon: int

    def __repr__(self) -> str:
        sizes = f"S={len(self.states)}, A={len(self.actions)}, H={self.horizon}"
        return f"Log({sizes}, K={self.episodes}, rows={len(self.step)})"

    @cached_property
    def episode(self) -> Ints:
        """The episode of each row, from 0."""
        return np.cumsum(self.step == 1, dtype=np.int32) - 1

    @property
    def episodes(self) -> int:
        """K"""
        return int(np.count_nonzero(self.step == 1))

    def counts(self) -> Counts:
        """The count table. A log does not say which actions a state lacks, so all are allowed."""
        S, A = len(self.states), len(self.actions)
        require_room(self.horizon * S * A, "steps × states × actions", "merge states or actions")
        h, state, action, after, reward, count = self._tally()
        allowed, row = np.ones((S, A), dtype=bool), state.astype(np.int64) * A + action
        bounds = np.searchsorted(h, np.arange(1, self.horizon + 2))
        groups = [slice(*ends) for ends in pairwise(bounds)]

        def counted(g: slice) -> Step:
            return Step.from_entries(row[g], after[g], reward[g], count[g], allowed=allowed)

        steps = tuple(each(counted, groups, rows=len(row)))
        start = np.bincount(state[groups[0]], count[groups[0]], minlength=S).astype(np.float64)
        return Counts(steps, start, self.states, self.actions, self.episodes)

    def _tally(self) -> tuple[Ints, Ints, Ints, Ints, Floats, Floats]:
        """Step, state, action, next state, reward and count, in order of step.

        Where the rewards are few, equal rows are merged by sorting one integer key.
        """
        blocks = [slice(i, i + _ROWS_AT_ONCE) for i in range(0, len(self.step), _ROWS_AT_ONCE)]
        some = [np.unique(self.reward[block])[: _FEW_REWARDS + 1].copy() for block in blocks]
        rewards = np.unique(np.concatenate(some))
        S, A = len(self.states), len(self.actions)
        shape = (self.horizon + 1, S, A, S - UNKNOWN, len(rewards))
        if len(rewards) > _FEW_REWARDS or math.prod(shape) >= 2**63:
            order = self.step.astype(np.min_scalar_type(self.horizon)).argsort(kind="stable")
            columns = (self.step, self.state, self.action, self.next_state)
            h, state, action, after = each(lambda x: x[order], columns, rows=len(order))
            return h, state, action, after, self.reward[order], np.ones(len(order))
        key = np.empty(len(self.step), np.uint32 if math.prod(shape) < 2**32 else np.int64)
        for b in blocks:
            outcome = (self.next_state[b] - UNKNOWN, rewards.searchsorted(self.reward[b]))
            pair = (self.state[b], self.action[b])
            key[b] = np.ravel_multi_index((self.step[b], *pair, *outcome), shape)
        key, count = np.unique(key, return_counts=True)
        h, state, action, after, paid = np.unravel_index(key.astype(np.intp), shape)
        return h, state, action, after + UNKNOWN, rewards[paid], count.astype(np.float64)

    @classmethod
    def from_arrays(cls, states: ArrayLike, actions: ArrayLike, rewards: ArrayLike) -> Self:
        """From K full episodes: actions [K, H], rewards [K, H] and states [K, H] or [K, H + 1].

        States and actions are labels; further axes make each state a point of a continuous
        space. `read_log` takes episodes of unequal lengths.
        """
        reward = floats(rewards, "rewards")
        try:
            met, taken = np.asarray(states), np.asarray(actions)
        except ValueError:
            raise InputError("the episodes differ in length; use read_log for those") from None
        K, H = reward.shape if reward.ndim == 2 else (0, 0)
        if not K * H or taken.shape != (K, H) or met.shape[:2] not in ((K, H), (K, H + 1)):
            raise InputError(
                f"states, actions and rewards have shapes {met.shape}, {taken.shape} and "
                f"{reward.shape}; give actions [K, H], rewards [K, H] and states [K, H] or "
                "[K, H + 1], with further axes for vectors"
            )
        for name, array in (("states", met), ("actions", taken), ("rewards", reward)):
            if array.dtype.kind == "f":
                require_finite(array, indexed(name))
        labels: Any
        index: Ints
        if met.ndim > 2:
            labels = floats(met, "states").reshape(-1, *met.shape[2:])
            index = np.arange(len(labels)).reshape(K, -1)
        else:
            labels, index = _labelled(met, "states")
        index = np.hstack([index, np.full((K, 1), UNKNOWN)])
        action_labels, action = _labelled(taken.ravel(), "actions")
        return cls(
            step=np.tile(np.arange(1, H + 1), K),
            state=index[:, :H].ravel(),
            action=action,
            reward=reward.ravel(),
            next_state=index[:, 1 : H + 1].ravel(),
            states=labels,
            actions=action_labels,
            horizon=checked_horizon(H),
        )

    @classmethod
    def sample(
        cls,
        mdp: MDP,
        *,
        episodes: float,
        policy: MarkovPolicy | None = None,
        seed: int | np.random.Generator = 0,
    ) -> Self:
        """Play K episodes. The logging policy is uniform by default."""
        K, rng = whole(episodes, "episodes"), generator(seed)
        require_room(K * mdp.horizon, "episodes × steps", "use Counts.sample, which lists no rows")
        logger, A = logging_policy(mdp, policy), len(mdp.actions)
        episode, state = np.arange(K), rng.choice(len(mdp.states), size=K, p=mdp.start)
        parts = []
        for h, step in enumerate(mdp.steps, 1):
            law = logger.probabilities(h)
            owner, choices = np.nonzero(law)
            action = choices[_draw(rng, owner, law[owner, choices], state)]
            require_allowed(mdp, h, state * A + action)
            rows, outcomes, weights = step.laws.entries
            entry = _draw(rng, rows, weights, state * A + action)
            after = step.next_state[outcomes[entry]]
            parts.append(
                (episode, np.full(len(state), h), state, action, step.rewards[entry], after)
            )
            episode, state = episode[after >= 0], after[after >= 0].astype(np.int64)
        number, *columns = map(np.concatenate, zip(*parts, strict=True))
        order = number.argsort(kind="stable")
        names = ("step", "state", "action", "reward", "next_state")
        rows_by_name = {name: x[order] for name, x in zip(names, columns, strict=True)}
        return cls(**rows_by_name, states=mdp.states, actions=mdp.actions, horizon=mdp.horizon)


def _labelled(cells: NDArray[Any], name: str) -> tuple[Labels, Ints]:
    """The distinct labels, and each cell's index among them. As in a file, 2.0 is the label 2."""
    try:
        distinct, index = np.unique(cells, return_inverse=True)
    except TypeError:
        raise InputError(
            f"{name} has a missing label, or mixes text with numbers; give labels of one kind"
        ) from None
    labels = distinct.tolist()
    return [int(x) if isinstance(x, float) and x.is_integer() else x for x in labels], index


def _draw(rng: np.random.Generator, owner: Ints, weight: Floats, rows: Ints) -> Ints:
    """One entry of each of `rows`, given entries in order of the row that owns them."""
    bounds = np.searchsorted(owner, np.arange(owner[-1] + 2))
    edges = np.append(0, weight.cumsum())
    first, last = bounds[rows], bounds[rows + 1] - 1
    entry = np.searchsorted(edges, edges[first] + rng.random(len(rows)), side="right") - 1
    return np.asarray(np.minimum(entry, last))
