"""Models with finitely many states and actions."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ocerl.base.arrays import Floats, distribution, step_index
from ocerl.base.errors import InputError
from ocerl.base.limits import checked_horizon, require_room
from ocerl.mdp.construction import Names, steps_from_arrays, steps_from_outcomes
from ocerl.mdp.laws import DenseLaws
from ocerl.mdp.step import ENDED, Step

Labels = Sequence[Hashable]
Start = Hashable | Mapping[Any, float] | ArrayLike
"""A state's label, a mapping from labels to probabilities, or a probability for each state."""


@dataclass(frozen=True, eq=False, repr=False)
class MDP:
    """A model with steps h = 1..H. A random start is a chance move before step 1."""

    steps: tuple[Step, ...]
    """One for each h; a stationary model repeats one object."""
    start: Floats
    states: Labels
    actions: Labels
    endless: bool = field(default=False, kw_only=True)
    """Whether the model has no horizon. `steps` then holds the one step that repeats for ever."""

    def __post_init__(self) -> None:
        cells = len(self.steps) * len(self.states)
        require_room(cells, "steps × states", "shorten the horizon or merge states")

    def __repr__(self) -> str:
        H = None if self.endless else self.horizon
        sizes = f"S={len(self.states)}, A={len(self.actions)}, H={H}"
        return f"{type(self).__name__}({sizes})"

    @property
    def horizon(self) -> int:
        """The number of steps, H. A model that is `endless` has none, and raises InputError."""
        if self.endless:
            raise InputError(
                "this needs a horizon, and the model has none; build it with one, or call "
                "mdp.with_horizon(H)"
            )
        return len(self.steps)

    def step(self, h: int) -> Step:
        """The step h, counted from 1."""
        return self.steps[0 if self.endless else step_index(h, self.horizon)]

    @cached_property
    def terminal_states(self) -> list[Hashable]:
        """The labels of the states that allow no action at any step."""
        live = np.any([step.allowed.any(axis=1) for step in set(self.steps)], axis=0)
        return [self.states[s] for s in np.flatnonzero(~live).tolist()]

    @cached_property
    def rewards(self) -> Floats:
        """The distinct rewards in ascending order, with the 0 that an ended episode earns."""
        parts = [x.ravel() for step in set(self.steps) for x in (step.base, step.extra)]
        return np.unique(np.concatenate([[0], *parts]))

    @classmethod
    def from_arrays(
        cls,
        P: Any,
        R: ArrayLike,
        *,
        horizon: int | None,
        start: Start,
        allowed: ArrayLike | None = None,
        states: Labels | None = None,
        actions: Labels | None = None,
    ) -> "MDP":
        """Build a model from P[s, a, s'] and either R[s, a] or R[s, a, s'].

        For a model that changes with the step, give both P and R a leading axis h. P may be a
        scipy sparse matrix [s·A + a, s']. `allowed[s, a]` is False for actions that a state
        lacks; a state that allows none is terminal.
        """
        steps, names = steps_from_arrays(P, R, horizon, allowed, states, actions)
        return MDP(steps, _start_law(start, names.states), *names, endless=horizon is None)

    @classmethod
    def from_outcomes(
        cls,
        state: ArrayLike,
        action: ArrayLike,
        next_state: ArrayLike,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        horizon: int | None,
        start: Start,
        states: Labels,
        actions: Labels,
        step: ArrayLike | None = None,
    ) -> "MDP":
        """Build a model from columns with one entry for each outcome; repeated ones add up.

        States and actions are indices into the labels, and `next_state` is −1 where the episode
        terminates. `step` counts from 1; without it the model is stationary. A state allows
        the actions that it has outcomes for.
        """
        columns = (state, action, next_state, probability, reward)
        steps = steps_from_outcomes(columns, step, horizon, Names(states, actions))
        return MDP(steps, _start_law(start, states), states, actions, endless=horizon is None)

    @classmethod
    def from_gymnasium(cls, env: Any, *, horizon: int | None, start: Start | None = None) -> "MDP":
        """Read the table `P` of a toy-text environment; the start defaults to its own."""
        core = getattr(env, "unwrapped", env)
        if not hasattr(core, "P"):
            raise InputError(f"{env} has no table P of transitions; pass a toy-text environment")
        if start is None and (start := getattr(core, "initial_state_distrib", None)) is None:
            raise InputError(f"{env} does not state its start; pass start=")
        outcomes = [
            (s, a, ENDED if terminated else successor, p, r)
            for s, by_action in core.P.items()
            for a, listed in by_action.items()
            for p, successor, r, terminated in listed
        ]
        return cls.from_outcomes(
            *zip(*outcomes, strict=True),
            horizon=horizon,
            start=start,
            states=range(core.observation_space.n),
            actions=range(core.action_space.n),
        )

    def starting_at(self, start: Start) -> Self:
        """The same model from another start."""
        return replace(self, start=_start_law(start, self.states))

    def with_horizon(self, horizon: int | None) -> Self:
        """The same stationary model with another horizon, or with none."""
        if len(set(self.steps)) > 1:
            raise InputError("the model changes with the step, so its horizon cannot be changed")
        repeats = 1 if horizon is None else checked_horizon(horizon)
        return replace(self, steps=self.steps[:1] * repeats, endless=horizon is None)

    def with_start_step(self) -> "MDP":
        """The same problem from a fixed start: one more state, last, and one more step, first."""
        S, A = len(self.states), len(self.actions)
        outcomes = np.flatnonzero(self.start)
        laws = DenseLaws(np.tile(self.start[outcomes], ((S + 1) * A, 1)))
        nothing, everywhere = np.zeros((S + 1, A)), np.ones((S + 1, A), dtype=bool)
        opening = Step(laws, outcomes, np.zeros(len(outcomes)), nothing, everywhere)
        widened = {step: _with_idle_state(step) for step in set(self.steps)}
        steps = (opening, *(widened[self.step(h)] for h in range(1, self.horizon + 1)))
        return MDP(steps, np.eye(1, S + 1, S)[0], (*self.states, "start"), self.actions)


def _with_idle_state(step: Step) -> Step:
    """Add a last state that stays where it is and pays nothing."""
    S, A = step.base.shape
    row, outcome, weight = step.laws.entries
    return Step.from_entries(
        np.append(row, S * A + np.arange(A)),
        np.append(step.next_state[outcome], np.full(A, S)),
        np.append(step.rewards, np.zeros(A)),
        np.append(weight, np.ones(A)),
        allowed=np.vstack([step.allowed, np.ones(A, dtype=bool)]),
    )


def require_model(mdp: object) -> None:
    """Refuse a path or a log where a model belongs."""
    if not isinstance(mdp, MDP):
        raise InputError(f"a {type(mdp).__name__} is not a model; pass an MDP or read_model(...)")


def positions(labels: Labels) -> dict[str, int]:
    """Each label's index, keyed by its text, so that 3 and "3" name one state."""
    return {str(label): i for i, label in enumerate(labels)}


def _start_law(start: Any, states: Labels) -> Floats:
    if np.ndim(start) == 1 and not (isinstance(start, tuple) and start in states):
        if len(start) != len(states):
            raise InputError(f"start has {len(start)} entries; give one for each of {len(states)}")
        return distribution(start, "start")
    law, index = np.zeros(len(states)), positions(states)
    for label, p in (start if isinstance(start, Mapping) else {start: 1}).items():
        if str(label) not in index:
            known = ", ".join(list(index)[:6]) + (", ..." if len(index) > 6 else "")
            raise InputError(f"the start {str(label)!r} is not a state; pass one of {known}")
        if not 0 <= p <= 1:
            raise InputError(f"the start {str(label)!r} has chance {p}; give one in [0, 1]")
        law[index[str(label)]] = p
    return distribution(law, "start")
