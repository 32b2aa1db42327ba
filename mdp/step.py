"""One step of a model: the outcomes of each state and action."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ocerl.base.arrays import Bools, Floats, Ints
from ocerl.mdp.laws import Laws
from ocerl.mdp.row_risk import row_risk
from ocerl.risk.utilities import Mean, Risk

ENDED = -1
"""The next state of an outcome that terminates the episode, which then earns nothing more."""
UNKNOWN = -2
"""The next state of a logged row that does not say where it led."""


@dataclass(frozen=True, eq=False)
class Step:
    """Row s·A + a of `laws` is over outcomes o, which pay base[s, a] + extra[o].

    A row has its reward in `base` or in `extra`, never in both. The weights are probabilities
    in a model and counts in a count table.
    """

    laws: Laws
    next_state: Ints
    """[outcomes]"""
    extra: Floats
    """[outcomes]"""
    base: Floats
    """[S, A]"""
    allowed: Bools
    """[S, A]. In a model, a state that allows no action is terminal."""

    @classmethod
    def from_entries(
        cls, row: Ints, next_state: Ints, reward: Floats, weight: Floats, *, allowed: Bools
    ) -> "Step":
        """Build a step from a list of outcomes, in any order; repeated ones add up."""
        kept = weight > 0 if not weight.all() else slice(None)
        row, next_state, reward, weight = row[kept], next_state[kept], reward[kept], weight[kept]
        base = np.zeros(allowed.size)
        base[row] = reward
        base[row[reward != base[row]]] = 0
        extras, code = np.unique(reward - base[row], return_inverse=True)
        kinds = max(len(extras), 1)
        pairs, outcome = np.unique(next_state.astype(np.int64) * kinds + code, return_inverse=True)
        if not len(pairs):
            pairs, extras = np.array([ENDED]), np.zeros(1)
        laws = Laws.from_entries(row, outcome, weight, (allowed.size, len(pairs)))
        return cls(
            laws, pairs // kinds, extras[pairs % kinds], base.reshape(allowed.shape), allowed
        )

    def by_pair(self, rows: Floats) -> Floats:
        """Reshape [..., S·A] to [..., S, A]."""
        return rows.reshape(*rows.shape[:-1], *self.base.shape)

    @property
    def totals(self) -> Floats:
        """[*batch, S, A]: in a count table, the visits N(s, a)."""
        return self.by_pair(self.laws.totals)

    @cached_property
    def rewards(self) -> Floats:
        """The reward of each of `laws.entries`."""
        row, outcome, _ = self.laws.entries
        return self.base.ravel()[row] + self.extra[outcome]

    @cached_property
    def mean_reward(self) -> Floats:
        """[*batch, S, A], for probabilities; 0 where a row is empty."""
        return self.base * (self.totals > 0) + self.by_pair(self.laws.mean(self.extra))

    @cached_property
    def has_choice(self) -> Bools:
        """[S]: whether a state's actions differ in where they lead or in what they pay."""
        marks = np.random.default_rng(0).random(len(self.extra))
        fingerprint = self.by_pair(self.laws.mean(marks))
        return np.asarray((np.ptp(fingerprint, axis=1) > 1e-12) | (np.ptp(self.base, axis=1) > 0))

    @cached_property
    def _by_next_state(self) -> Laws | None:
        """The kernel [S·A, S], where rewards by next state make the outcomes far more."""
        S = len(self.base)
        if self.laws.batch or len(self.extra) <= 2 * (S + 1):
            return None
        row, outcome, weight = self.laws.entries
        goes_on = self.next_state[outcome] >= 0
        entries = row[goes_on], self.next_state[outcome[goes_on]], weight[goes_on]
        return Laws.from_entries(*entries, (self.base.size, S))

    @cached_property
    def parts(self) -> list[tuple[slice, Laws]]:
        """Runs of states with their rows, few enough for their budgets to stay in the cache."""
        S, A = self.base.shape
        size = max(1, 512 // A)
        return [
            (slice(s, s + size), self.laws.part(s * A, (s + size) * A)) for s in range(0, S, size)
        ]

    def at_next_state(self, V: Floats) -> Floats:
        """V [..., S] at each outcome, and 0 where the episode ended or the state is unknown."""
        return np.concatenate([V, np.zeros((*V.shape[:-1], 2))], axis=-1)[..., self.next_state]

    def risk_of(self, risk: Risk, values: Floats) -> Floats:
        """[..., S, A]: the risk of values [..., outcomes]; arbitrary where a row is empty."""
        return self.by_pair(row_risk(risk, self.laws, values))

    def backup(self, risk: Risk, V: Floats) -> Floats:
        """[..., S, A]: the risk of the reward plus the next value."""
        if isinstance(risk, Mean) and self._by_next_state is not None:
            Q = self.by_pair(self._by_next_state.mean(V))
            Q += self.mean_reward
            return Q
        Q = self.risk_of(risk, self.extra + self.at_next_state(V))
        Q += self.base
        return Q
