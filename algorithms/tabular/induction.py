"""Greedy induction on a count table, which the papers' learners share: all but the backup."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError, LimitError
from ocerl.base.limits import MAX_CELLS
from ocerl.mdp.counts import Counts
from ocerl.mdp.policy import BudgetPolicy, MarkovPolicy, Policy
from ocerl.mdp.solve.budgets import BudgetGrid, lattice_unit, units
from ocerl.mdp.solve.induction import ObjectiveName, backward_induction, greedy
from ocerl.mdp.step import Step
from ocerl.risk.utilities import CVaR, Mean, Risk

Ties = Literal["random", "first"]
TableBackup = Callable[[int, Floats], Floats]
Result = TypeVar("Result", bound=Fit)

FINE_GRID = 0.01
"""The default budget step where the rewards share no coarser lattice."""
COARSE_GRID = 0.05
"""The largest default budget step where the best budget may lie off the rewards' lattice."""


class Learned(NamedTuple):
    """What the induction gives, before anything is promised of it."""

    policy: Policy
    value: Any
    q: tuple[Floats, ...]


def require_unit_rewards(algorithm: str, rewards: Floats) -> None:
    """Refuse rewards outside [0, 1]."""
    if not 0 <= rewards.min() <= rewards.max() <= 1:
        raise InputError(
            f"{algorithm} assumes rewards in [0, 1], and the log's run from "
            f"{rewards.min():g} to {rewards.max():g}; rescale them, or use certified"
        )


@dataclass(frozen=True)
class BaseRun:
    """One run of a tabular or a linear learner on checked data."""

    algorithm: str
    data: Counts
    risk: Risk
    delta: float
    seed: int
    ties: Ties
    bonus_scale: float
    departures: tuple[str, ...] = field(default=(), kw_only=True)
    """The options, besides `bonus_scale`, that are not the theorem's own."""

    def __post_init__(self) -> None:
        if self.ties not in ("random", "first") or not math.isfinite(self.bonus_scale):
            raise InputError('pass ties="random" or "first", and a finite bonus_scale')
        require_unit_rewards(self.algorithm, self.rewards)

    @cached_property
    def seen(self) -> list[tuple[Ints, Floats]]:
        """For each step, the rows and their rewards, as some trial saw them, in order of row."""
        return [_seen(step) for step in self.data.steps]

    @cached_property
    def rewards(self) -> Floats:
        """The distinct rewards."""
        return np.unique(np.concatenate([rewards for _, rewards in self.seen]))

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """S, A, H and K. Where episodes can end early, their absorbing end counts as a state."""
        data = self.data
        ends = any(step.next_state.min() < 0 for step in data.steps[:-1])
        return len(data.states) + ends, len(data.actions), data.horizon, data.episodes

    @property
    def shows_random_rewards(self) -> bool:
        """Whether some step, state and action paid two different rewards."""
        return any((np.diff(r)[np.diff(row) == 0] != 0).any() for row, r in self.seen)

    @property
    def fixed_start(self) -> bool:
        """Whether every episode began in one state."""
        return bool(np.count_nonzero(self.data.start, axis=-1).max() == 1)

    @property
    def departure(self) -> str:
        """That no theorem covers the options, or nothing if they are the theorem's own."""
        scaled = [f"a bonus scaled by {self.bonus_scale:g}"] if self.bonus_scale != 1 else []
        options = " or ".join([*scaled, *self.departures])
        return options and f"No theorem covers {options}."

    def u(self, t: Any) -> Any:
        """The utility, which must stay inside floating-point range."""
        with np.errstate(over="ignore"):
            value = self.risk.u(np.asarray(t, dtype=np.float64))
        if not (abs(value) < 1e290).all():
            raise LimitError(
                f"{self.algorithm} needs u({np.min(t):g}), which is out of floating-point range "
                f"for {self.risk}; use a milder risk or a shorter horizon"
            )
        return value

    def budget_grid(self, epsilon: float | None) -> BudgetGrid:
        """First budgets in [0, H]. By default the step divides the rewards where it can."""
        if epsilon is None:
            epsilon = lattice_unit(self.rewards, finest=FINE_GRID) or FINE_GRID
            if not isinstance(self.risk, Mean | CVaR):
                epsilon /= math.ceil(epsilon / COARSE_GRID - 1e-9)
        if not 1e-8 <= epsilon <= 1:
            raise InputError(
                f"epsilon is the budget grid's step; pass one in [1e-8, 1], not {epsilon}"
            )
        S, A, H, _ = self.sizes
        grid = BudgetGrid(epsilon, 0, int(units(H, epsilon)), 0, int(units(1, epsilon)))
        grid.require_room(H, math.prod(self.data.batch) * S * A, work=MAX_CELLS)
        return grid

    def learn_dynamic(self, backup: TableBackup) -> Learned:
        """Greedy induction from V̂_{H+1} = 0."""
        q, V, shared = self._induct(np.zeros(self.data.start.shape), backup, "dynamic")
        value = self.risk.solve(V, self.data.start / self.data.episodes)[0]
        return Learned(MarkovPolicy(**shared), value, q)

    def learn_static(self, grid: BudgetGrid, backup: TableBackup) -> Learned:
        """Greedy induction from V̂_{H+1}(s, b) = u(−b); then b̂₁ maximises b + V̂₁."""
        data, H = self.data, self.data.horizon
        last = self.u(-grid.budgets(H + 1))[:, None]
        terminal = np.broadcast_to(last, (*data.batch, len(last), len(data.states)))
        q, V, shared = self._induct(terminal, backup, "static")
        objective = grid.budgets(1) + (V @ (data.start / data.episodes)[..., None])[..., 0]
        first = tuple(grid.first(h) for h in range(1, H + 1))
        policy = BudgetPolicy(**shared, unit=grid.unit, first=first, initial=objective.argmax(-1))
        return Learned(policy, objective.max(axis=-1), q)

    def _induct(
        self, terminal: Floats, backup: TableBackup, objective: ObjectiveName
    ) -> tuple[tuple[Floats, ...], Floats, dict[str, Any]]:
        data, rng = self.data, np.random.default_rng(self.seed) if self.ties == "random" else None
        stages = list(
            backward_induction(
                data.horizon, terminal, backup, lambda h, Q: greedy(Q, data.step(h).allowed, rng)
            )
        )[::-1]
        policy = {
            "table": tuple(stage.choice for stage in stages),
            "states": data.states,
            "actions": data.actions,
            "risk": self.risk,
            "objective": objective,
            "fallback": tuple(range(len(data.actions))),
        }
        return tuple(stage.Q for stage in stages), stages[0].V, policy

    def result(
        self, kind: type[Result], learned: Learned, guarantee: str, *, valid: bool, **own: Any
    ) -> Result:
        """A `Fit` of this kind, with its `own` fields. A departure voids the guarantee."""
        value = np.asarray(learned.value)[()]
        assert learned.policy.objective is not None
        return kind(
            algorithm=self.algorithm,
            risk=self.risk,
            objective=learned.policy.objective,
            delta=self.delta,
            policy=learned.policy,
            value=value,
            certified_value=value if valid and not self.departure else None,
            guarantee=self.departure or guarantee,
            q=learned.q,
            **own,
        )


def _seen(step: Step) -> tuple[Ints, Floats]:
    """Rewards R[s, a] need no scan of the outcomes, which fill up as K grows."""
    if not step.extra.any():
        rows = np.flatnonzero(step.laws.totals.reshape(-1, step.base.size).any(axis=0))
        return rows, step.base.ravel()[rows]
    row, _, count = step.laws.entries
    met = count.any(axis=tuple(range(count.ndim - 1)))
    return row[met], step.rewards[met]


@dataclass(frozen=True)
class TabularRun(BaseRun):
    """One run of a tabular learner."""

    def __post_init__(self) -> None:
        self.risk.require_oce(self.algorithm)
        super().__post_init__()

    def require_fixed_start(self) -> None:
        """Refuse a log that breaks this assumption of the theorems."""
        if not self.fixed_start:
            raise InputError(
                f"{self.algorithm} assumes one fixed start, and the log has several; use "
                "certified, or give the model a start step"
            )

    def estimate(self, h: int) -> tuple[Step, Floats]:
        """The empirical law of step h (equation 3), and its visits N[*batch, S, A]."""
        return self.data.empirical(h), self.data.visits(h)

    def dynamic(self, backup: TableBackup, guarantee: str, *, valid: bool) -> Fit:
        """Learn for the dynamic objective."""
        return self.result(Fit, self.learn_dynamic(backup), guarantee, valid=valid)

    def static(self, grid: BudgetGrid, backup: TableBackup, guarantee: str, *, valid: bool) -> Fit:
        """Learn for the static objective."""
        return self.result(Fit, self.learn_static(grid, backup), guarantee, valid=valid)
