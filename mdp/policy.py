"""Policies: tables of actions with their labels, and acting on them step by step."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ocerl.base.arrays import Floats, Ints, distribution, floats
from ocerl.base.errors import InputError
from ocerl.mdp.model import MDP, Labels, positions
from ocerl.mdp.solve.budgets import BudgetGrid, spent_units
from ocerl.mdp.solve.objective import ObjectiveName
from ocerl.risk.utilities import Risk

NO_CHOICE = -1
"""In a table of actions: the policy has nothing to go on here, and takes its fallback."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Policy(ABC):
    """What every tabular policy has. Leading `batch` axes hold the policies of many trials."""

    table: tuple[Any, ...] = field(repr=False)
    """One array for each step."""
    states: Labels = field(repr=False)
    actions: Labels
    risk: Risk | None = None
    objective: ObjectiveName | None = None
    fallback: tuple[int, ...] = ()
    """Where it has no choice, it takes the first allowed of these actions, else any allowed.

    If there are any, they also stand in for a choice that a model does not allow.
    """
    discount: float = 1.0
    """The discount that it was made for. A budget falls by γ^(h−1) times the reward of step h."""
    endless: bool = False
    """Whether the last table serves every later step too, so that the policy acts for ever."""

    @property
    def horizon(self) -> int:
        """H, the number of steps. A policy that acts for ever has none."""
        if self.endless:
            raise InputError("this policy has no horizon; pass one that was made for a horizon")
        return len(self.table)

    @property
    def deterministic(self) -> bool:
        """Whether the table holds actions; if not, it has a last axis of probabilities."""
        return bool(self.table[0].dtype.kind != "f")

    @property
    @abstractmethod
    def batch(self) -> tuple[int, ...]:
        """The leading axes."""

    @abstractmethod
    def at(self, h: int, trial: Ints, j: Ints, state: Ints) -> Any:
        """The table's entries for flat trial numbers, budget indices and states."""

    def first_budget(self) -> Ints:
        """[*batch]: the budget index at step 1."""
        return np.zeros(self.batch, dtype=np.int64)

    def spent(self, h: int, trial: Ints, row: Ints, reward: Floats) -> Ints:
        """How far the budget index falls when row s·A + a pays `reward`."""
        return np.zeros(np.shape(reward), dtype=np.int64)

    def begin(self, *, seed: int | None = None) -> "Episode":
        """Start an episode. The seed matters only to a random policy."""
        if self.batch:
            raise InputError("this holds the policies of many trials; only a single one can act")
        return Episode(self, np.random.default_rng(seed))

    @cached_property
    def _state_index(self) -> dict[str, int]:
        return positions(self.states)

    def on(self, mdp: MDP) -> Self:
        """The same policy in a model's own indices, matched by label, with fallbacks filled in."""
        if self.horizon != mdp.horizon:
            raise InputError(
                f"the policy has {self.horizon} steps and the model {mdp.horizon}; make them equal"
            )
        same = self.states is mdp.states and self.actions is mdp.actions
        yields = bool(self.fallback) and not all(step.allowed.all() for step in set(mdp.steps))
        if same and not yields and all(table.min() >= 0 for table in self.table):
            return self
        known = positions(mdp.actions)
        if strangers := [str(action) for action in self.actions if str(action) not in known]:
            raise InputError(f"the model has no action {strangers[0]!r}; use the policy's labels")
        own = np.array([self._state_index.get(str(state), -1) for state in mdp.states])
        if own.max() < 0:
            raise InputError("the model has none of the policy's states; use the policy's labels")
        theirs = np.array([known[str(action)] for action in self.actions])
        order = np.append(theirs[list(self.fallback)], np.arange(len(mdp.actions)))
        tables = []
        for table, step in zip(self.table, mdp.steps, strict=True):
            default = order[step.allowed[:, order].argmax(axis=1)]
            barred = ~step.allowed & yields
            if self.deterministic:
                chosen = table[..., own]
                default = default.astype(np.min_scalar_type(-len(mdp.actions) - 1))
                mapped = theirs.astype(default.dtype)[chosen]
                idle = (own < 0) | (chosen == NO_CHOICE) | barred[np.arange(len(own)), mapped]
                tables.append(np.where(idle, default, mapped))
            else:
                identity = np.eye(len(mdp.actions))
                law = table[..., own, :] @ identity[theirs] * (own >= 0)[:, None]
                law = law * ~barred + (law * barred).sum(-1, keepdims=True) * identity[default]
                tables.append(np.where(law.any(axis=-1, keepdims=True), law, identity[default]))
        aligned = replace(self, table=tuple(tables), states=mdp.states, actions=mdp.actions)
        return aligned._reindexed(own, theirs)

    def _reindexed(self, own: Ints, theirs: Ints) -> Self:
        """Move any further tables by state and action to a model's indices."""
        return self


@dataclass(frozen=True, eq=False, kw_only=True)
class MarkovPolicy(Policy):
    """table[h − 1] is actions [*batch, S], or probabilities [*batch, S, A]."""

    @classmethod
    def uniform(cls, mdp: MDP) -> Self:
        """Every allowed action is equally likely."""

        def spread(allowed: Any) -> Any:
            choices = allowed | ~allowed.any(axis=1, keepdims=True)
            return choices / choices.sum(axis=1, keepdims=True)

        laws = {step: spread(step.allowed) for step in set(mdp.steps)}
        table = tuple(laws[step] for step in mdp.steps)
        return cls(table=table, states=mdp.states, actions=mdp.actions)

    @classmethod
    def from_actions(cls, mdp: MDP, actions: ArrayLike) -> Self:
        """From action indices [S] or [H, S]."""
        table, A = np.array(actions), len(mdp.actions)
        if table.dtype.kind not in "iu" or table.min() < 0 or table.max() >= A:
            raise InputError(f"the actions must be whole numbers from 0 to {A - 1}")
        return cls._for_each_step(mdp, table, (len(mdp.states),))

    @classmethod
    def from_probabilities(cls, mdp: MDP, probabilities: ArrayLike) -> Self:
        """From probabilities [S, A] or [H, S, A]. A row of zeros is for a state with no choice.

        It is accepted where the state is terminal or its actions are all alike.
        """
        table = np.atleast_2d(floats(probabilities, "the policy"))
        blank = np.asarray(~table.any(axis=-1, keepdims=True))
        filled = distribution(np.where(blank, 1 / table.shape[-1], table), "the policy")
        policy = cls._for_each_step(mdp, filled, (len(mdp.states), len(mdp.actions)))
        blanks = np.broadcast_to(blank.squeeze(-1), (mdp.horizon, len(mdp.states)))
        for step, states in zip(mdp.steps, blanks, strict=True):
            if len(wrong := np.flatnonzero(states & step.has_choice)):
                raise InputError(
                    f"the policy's probabilities in state {mdp.states[wrong[0]]} are all 0; make "
                    "them sum to 1"
                )
        return policy

    @classmethod
    def _for_each_step(cls, mdp: MDP, table: Any, shape: tuple[int, ...]) -> Self:
        if table.shape not in (shape, (mdp.horizon, *shape)):
            raise InputError(
                f"the policy has shape {table.shape}; give {shape} or {(mdp.horizon, *shape)}"
            )
        tables = tuple(np.broadcast_to(table, (mdp.horizon, *shape)))
        return cls(table=tables, states=mdp.states, actions=mdp.actions)

    @property
    def batch(self) -> tuple[int, ...]:
        return tuple(self.table[0].shape[: -1 if self.deterministic else -2])

    def probabilities(self, h: int) -> Floats:
        """[*batch, S, A] at step h."""
        table: Floats = self.table[h - 1]
        if self.deterministic:
            return np.asarray((table[..., None] == np.arange(len(self.actions))).astype(np.float64))
        return table

    def at(self, h: int, trial: Ints, j: Ints, state: Ints) -> Any:
        table = self.table[h - 1]
        return table.reshape(-1, *table.shape[len(self.batch) :])[trial, state]


@dataclass(frozen=True, eq=False, kw_only=True)
class BudgetPolicy(Policy):
    """table[h − 1] is actions [*batch, budgets, S], for budgets offset + unit·j from j = first.

    The budget starts at j = `initial` and falls by each reward, rounded down to the grid.
    Beyond either end of a table, the policy acts as at that end.
    """

    unit: float
    first: tuple[int, ...] = field(repr=False)
    initial: Any
    """[*batch]"""
    offset: float = 0.0
    credits: tuple[Ints, ...] | None = field(default=None, repr=False)
    """If given, [*batch, S, A] for each step: the grid steps taken off in place of the reward."""
    resolution: float | None = None
    """A paid reward is first rounded to the nearest multiple of this, as the log showed it."""

    @classmethod
    def on_grid(cls, grid: BudgetGrid, *, table: tuple[Ints, ...], place: Any, **rest: Any) -> Self:
        """A policy that spends as `grid` does, from the first budget `grid.budgets(1)[place]`."""
        return cls(
            table=table,
            unit=grid.unit,
            offset=grid.offset,
            first=tuple(map(grid.first, range(1, len(table) + 1))),
            initial=(grid.low + np.asarray(place, dtype=np.int64))[()],
            discount=grid.discount,
            resolution=grid.resolution,
            **rest,
        )

    def grid(self, rewards: ArrayLike) -> BudgetGrid:
        """The budgets that the policy can come to hold, if rewards stay within these."""
        j = self.first_budget()
        paid = spent_units(rewards, self.unit, resolution=self.resolution)
        paid = np.append(paid if self.credits is None else self.credits, 0)
        spans = int(j.min()), int(j.max()), int(paid.min()), int(paid.max())
        return BudgetGrid(self.unit, *spans, self.offset, self.discount, self.resolution)

    @property
    def batch(self) -> tuple[int, ...]:
        return tuple(self.table[0].shape[:-2])

    def at(self, h: int, trial: Ints, j: Ints, state: Ints) -> Any:
        table = self.table[h - 1]
        place = np.clip(j - self.first[h - 1], 0, table.shape[-2] - 1)
        return table.reshape(-1, *table.shape[-2:])[trial, place, state]

    def first_budget(self) -> Ints:
        return np.broadcast_to(np.asarray(self.initial, dtype=np.int64), self.batch)

    def spent(self, h: int, trial: Ints, row: Ints, reward: Floats) -> Ints:
        if self.credits is None:
            weight = self.discount ** (h - 1)
            return spent_units(reward, self.unit, weight=weight, resolution=self.resolution)
        credit: Ints = self.credits[h - 1].reshape(-1, len(self.states) * len(self.actions))
        return np.where(row < 0, 0, credit[trial, row])

    def _reindexed(self, own: Ints, theirs: Ints) -> Self:
        if self.credits is None:
            return self
        moved = np.eye(len(self.actions), dtype=np.int64)[theirs]
        credits = tuple(c[..., own, :] @ moved * (own >= 0)[:, None] for c in self.credits)
        return replace(self, credits=credits)


class Episode:
    """A policy in use: call `act` with each state, then `observe` with the reward."""

    def __init__(self, policy: Policy, rng: np.random.Generator) -> None:
        self.policy, self.h, self._rng = policy, 1, rng
        self._j, self._trial = policy.first_budget(), np.array(0)
        self._row: int | None = None

    @property
    def budget(self) -> float | None:
        """The budget that is left, for a policy that tracks one."""
        policy = self.policy
        return (
            policy.offset + policy.unit * int(self._j) if isinstance(policy, BudgetPolicy) else None
        )

    def act(self, state: Hashable, *, allowed: Iterable[Hashable] | None = None) -> Hashable:
        """The action's label. It falls back where it has no choice, or none among `allowed`."""
        policy = self.policy
        if self.h > policy.horizon:
            raise InputError(f"the policy has only {policy.horizon} steps; call begin() again")
        if self._row is not None and isinstance(policy, BudgetPolicy):
            raise InputError("this policy tracks a budget; call observe(reward) after each act")
        s = policy._state_index.get(str(state))
        a = NO_CHOICE if s is None else policy.at(self.h, self._trial, self._j, np.array(s))
        if np.ndim(a):
            a = self._rng.choice(len(policy.actions), p=a) if np.any(a) else NO_CHOICE
        if allowed is not None and a != NO_CHOICE:
            allowed = list(allowed)
            a = a if str(policy.actions[int(a)]) in map(str, allowed) else NO_CHOICE
        action = self._fall_back(state, allowed) if a == NO_CHOICE else policy.actions[int(a)]
        self._row = -1 if s is None or a == NO_CHOICE else s * len(policy.actions) + int(a)
        self.h += 1
        return action

    def observe(self, reward: float) -> None:
        """Take the last action's reward off the budget."""
        if self._row is None or not np.isfinite(reward):
            raise InputError("observe takes one finite reward after each act")
        spent = self.policy.spent(self.h - 1, self._trial, np.array(self._row), np.array(reward))
        self._j, self._row = self._j - spent, None

    def _fall_back(self, state: Hashable, allowed: Iterable[Hashable] | None) -> Hashable:
        preferred = [self.policy.actions[a] for a in self.policy.fallback]
        if allowed is not None:
            offered = {str(action): action for action in allowed}
            preferred = [offered[str(a)] for a in preferred if str(a) in offered]
            preferred += offered.values()
        if not preferred:
            raise InputError(f"the policy has no action for state {state!r}; pass allowed=")
        return preferred[0]
