"""Follow a policy through the log's own frequencies, for an estimate and for advice on data."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ocerl.algorithms.certified.confidence.backup import RobustBackup
from ocerl.algorithms.certified.confidence.model import ConfidenceModel
from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError
from ocerl.mdp.model import positions
from ocerl.mdp.policy import NO_CHOICE, Policy
from ocerl.mdp.solve.budgets import BudgetGrid
from ocerl.mdp.solve.induction import greedy
from ocerl.mdp.step import ENDED, UNKNOWN

_PLACES = 5


class Gain(NamedTuple):
    """[trials, S, budgets]: the action whose law it would pay most to know, and how much."""

    size: Floats
    action: Ints

    @classmethod
    def largest(cls, gains: Floats) -> "Gain":
        """From the gain of each action, on the last axis."""
        return cls(*greedy(np.maximum(gains, 0)))


class LoggedPolicy:
    """A policy in a log's indices, matched by label.

    `actions` has the log's, then those that only the policy has, then None for no action at all.
    """

    def __init__(self, policy: Policy, model: ConfidenceModel) -> None:
        counts = model.counts
        if not isinstance(policy, Policy):
            raise InputError(f"cannot certify a {type(policy).__name__}; pass a tabular policy")
        if policy.horizon != counts.horizon:
            raise InputError(
                f"the policy has {policy.horizon} steps and the log {counts.horizon}; match them"
            )
        if policy.batch not in ((), counts.batch):
            raise InputError(f"this holds the policies of {policy.batch[0]} trials; pass just one")
        known, logged = positions(policy.states), positions(counts.actions)
        self._state = np.array([known.get(str(state), -1) for state in counts.states])
        if self._state.max() < 0:
            raise InputError("the log has none of the policy's states; use the policy's labels")
        others = [action for action in policy.actions if str(action) not in logged]
        index = positions([*counts.actions, *others])
        self.actions: list[Hashable] = [*counts.actions, *others, None]
        self._action = np.array([index[str(action)] for action in policy.actions])
        self._fallback = self._action[policy.fallback[0]] if policy.fallback else len(index)
        self._policy, self._trial = policy, np.arange(model.trials) * bool(policy.batch)

    def chances(self, h: int, grid: BudgetGrid) -> Floats:
        """[trials, S, budgets, actions]: the probability of each action at step h."""
        j = grid.first(h) + np.arange(grid.size(h))
        trial, state, j = np.broadcast_arrays(self._trial[:, None, None], self._state[:, None], j)
        entry = self._policy.at(h, trial, j, state)
        chances = np.zeros((*state.shape, len(self.actions)))
        if self._policy.deterministic:
            chosen = (entry != NO_CHOICE)[..., None]
            np.put_along_axis(chances, self._action[entry][..., None], chosen, axis=-1)
        else:
            chances[..., self._action] = entry
        chances[state < 0] = 0
        chances[..., self._fallback] += ~chances.any(axis=-1)
        return chances

    def widened(self, Q: Floats, value: Floats) -> Floats:
        """Q on all of `actions`, with value [budgets] for those that the log lacks."""
        lacking = np.broadcast_to(value[:, None], (*Q.shape[:-1], len(self.actions) - Q.shape[-1]))
        return np.concatenate([Q, lacking], axis=-1)


def estimated_risk(backup: RobustBackup, policy: Policy, first_budget: Ints) -> Floats:
    """[trials]: the risk of the total return, with rewards rounded down to the budget's grid."""
    model, grid = backup.model, backup.grid
    start, returns, masses = grid.budgets(1)[first_budget][:, None], [], []
    for h, acting, after in _walk(backup, LoggedPolicy(policy, model), first_budget):
        seen = model.steps[h].visits[:, :, None] > 0
        blind = acting.sum(axis=(1, 3)) - (acting[..., : seen.shape[-1]] * seen).sum(axis=(1, 3))
        paid = start - grid.budgets(h + 1)
        returns += [start - grid.budgets(h) + model.floor(h), paid + model.floor(h), paid]
        masses += [blind * (blind > 1e-14), after[:, UNKNOWN], after[:, ENDED]]
    return backup.risk.solve(np.hstack(returns), np.hstack(masses))[0]


def where_data_would_help(
    backup: RobustBackup, policy: Policy, first_budget: Ints, gains: Sequence[Gain]
) -> list[dict[str, Any]]:
    """The states and actions with the largest gains, each weighted by the chance of being there."""
    counts, followed = backup.model.counts, LoggedPolicy(policy, backup.model)
    states, actions = counts.states, followed.actions
    total, rows = np.zeros((2, len(states), len(actions)))
    for (h, acting, _), gain in zip(_walk(backup, followed, first_budget), gains, strict=True):
        np.add.at(total, (np.arange(len(states))[:, None], gain.action), acting.sum(-1) * gain.size)
        rows[:, : len(counts.actions)] += counts.visits(h)
    ranked = np.unravel_index((-total).argsort(axis=None, kind="stable")[:_PLACES], total.shape)
    return [
        {
            "state": str(states[s]),
            "action": None if actions[a] is None else str(actions[a]),
            "rows": int(rows[s, a]),
            "share": float(total[s, a] / total.sum()),
        }
        for s, a in zip(*ranked, strict=True)
        if total[s, a] > 0
    ]


def _walk(
    backup: RobustBackup, policy: LoggedPolicy, first_budget: Ints
) -> Iterator[tuple[int, Floats, Floats]]:
    """For h = 1..H, the mass that acts, [trials, S, budgets, actions], and where it then is.

    The latter is [trials, S + 2, budgets], and can be indexed by ENDED and UNKNOWN.
    """
    model, grid = backup.model, backup.grid
    S = len(model.counts.states)
    acting = np.zeros((model.trials, S, grid.size(1), 1))
    acting[np.arange(model.trials), 0, first_budget] = 1
    for h, step in enumerate(model.steps):
        after = np.zeros((model.trials, S + 2, grid.size(h + 1)))
        for block in step.blocks:
            mass = acting[block.trial, block.state, :, block.action]
            sets, j = np.nonzero(mass)
            budget = backup.shifts(h, block)[sets] + j[:, None]
            place = block.trial[sets, None], block.cells.next_state[sets], budget
            np.add.at(after, place, mass[sets, j, None] * block.cells.frequency[sets])
        if h:
            yield h, acting, after
        if h < model.horizon:
            acting = after[:, :S, :, None] * policy.chances(h + 1, grid)
