"""The law of the total return under any policy, by carrying mass forward."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError
from ocerl.base.limits import require_room
from ocerl.mdp.laws import Laws
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import Policy
from ocerl.mdp.step import Step
from ocerl.risk.utilities import Risk

MAX_ATOMS = 2_000_000
"""Past this many (state, budget, return) atoms in a step, near returns share an interval."""
_FINEST = 1 << 40


class Atoms(NamedTuple):
    """Mass that shares a trial, a budget index j, a place and a return so far in [low, high].

    The place is a state, or after the policy has acted, a row s·A + a.
    """

    trial: Ints
    j: Ints
    low: Floats
    high: Floats
    place: Ints
    mass: Floats

    def take(self, index: Any) -> "Atoms":
        """Some of the atoms."""
        return Atoms(*(column[index] for column in self))


@dataclass(frozen=True)
class ReturnLaw:
    """Atoms [*batch, n] of the total return: each is between `values` and `upper`.

    The two are equal unless there are too many distinct returns to keep apart.
    """

    values: Floats
    upper: Floats
    probabilities: Floats

    def oce(self, risk: Risk) -> tuple[Floats, Floats]:
        """A lower and an upper value of the risk."""
        low, high = (risk.solve(x, self.probabilities)[0] for x in (self.values, self.upper))
        return low, np.maximum(low, high)


def return_law(mdp: MDP, policy: Policy) -> ReturnLaw:
    """The law of the sum of rewards."""
    ended = [done for _, done in forward(mdp, policy)]
    atoms = Atoms(*map(np.concatenate, zip(*ended, strict=True)))
    groups, group = _merge(atoms, *_keys(atoms._replace(j=np.zeros_like(atoms.j)), _FINEST))
    column = np.arange(len(groups.trial)) - np.searchsorted(groups.trial, groups.trial)
    table = np.zeros((3, math.prod(policy.batch), column.max() + 1))
    table[:, groups.trial, column] = groups.low, groups.high, np.bincount(group, atoms.mass)
    return ReturnLaw(*table.reshape(3, *policy.batch, -1))


def forward(
    mdp: MDP, policy: Policy, *, resolution: int = _FINEST
) -> Iterator[tuple[Atoms, Atoms]]:
    """For h = 1..H: the mass on each row, and the mass whose episode then ends.

    Returns are kept apart to one part in `resolution` of their range; at 0, not at all.
    """
    policy = policy.on(mdp)
    trials = math.prod(policy.batch)
    trial, state = np.nonzero(np.broadcast_to(mdp.start, (trials, len(mdp.start))))
    zero = np.zeros(len(trial))
    atoms = Atoms(trial, policy.first_budget().ravel()[trial], zero, zero, state, mdp.start[state])
    for h, step in enumerate(mdp.steps, 1):
        if not len(atoms.mass):
            return
        acted = _act(policy, h, atoms)
        require_allowed(mdp, h, acted.place)
        atoms, resolution = _move(policy, h, step, acted, resolution)
        over = (atoms.place < 0) | (h == mdp.horizon)
        yield acted, atoms.take(over)
        atoms = atoms.take(~over)


def require_allowed(mdp: MDP, h: int, rows: Ints) -> None:
    """Refuse a policy that takes an action in a state that lacks it."""
    allowed = mdp.step(h).allowed
    wrong = rows[(~allowed & allowed.any(axis=1, keepdims=True)).ravel()[rows]]
    if len(wrong):
        s, a = divmod(int(wrong[0]), len(mdp.actions))
        raise InputError(
            f"at step {h} the policy takes action {mdp.actions[a]} in state {mdp.states[s]}, "
            "which the model does not allow; change the policy there"
        )


def _act(policy: Policy, h: int, atoms: Atoms) -> Atoms:
    choice = policy.at(h, atoms.trial, atoms.j, atoms.place)
    if not policy.deterministic:
        atom, action = np.nonzero(choice)
        atoms = atoms.take(atom)
        atoms, choice = atoms._replace(mass=atoms.mass * choice[atom, action]), action
    return atoms._replace(place=atoms.place * len(policy.actions) + choice)


def _move(policy: Policy, h: int, step: Step, atoms: Atoms, finest: int) -> tuple[Atoms, int]:
    """Pay the base reward, merge equal returns, and spread each over its outcomes.

    Also returns the resolution that there was room for.
    """
    from scipy.sparse import coo_array

    def pay(atoms: Atoms, row: Ints, reward: Floats) -> Atoms:
        j = atoms.j - policy.spent(h, atoms.trial, row, reward)
        return atoms._replace(j=j, low=atoms.low + reward, high=atoms.high + reward)

    rows, outcomes = step.laws.shape
    room = MAX_ATOMS + 10_000 * math.prod(policy.batch)
    atoms = pay(atoms, atoms.place, step.base.ravel()[atoms.place])
    widths = np.bincount(step.laws.entries.row, minlength=rows)
    unmerged = widths[atoms.place].sum()
    for resolution in (finest, *(4**n for n in range(9, -1, -1) if 4**n < finest)):
        key, distinct = _keys(atoms, resolution)
        size = min(unmerged, len(distinct) * outcomes)
        # Once the answer is a range anyway, time matters more than its last digits.
        if size <= (room if resolution == _FINEST else room / 4):
            break
    groups, group = _merge(atoms, key, distinct)
    mass = Laws.from_entries(group, atoms.place, atoms.mass, (len(distinct), rows))
    size = min(size, widths[mass.entries.outcome].sum()) if size > room else size
    require_room(size, "budgets × outcomes", "use a policy with a coarser grid", limit=20 * room)
    spread = coo_array(mass.matrix @ step.laws.matrix)
    atoms = groups.take(spread.row)._replace(place=step.next_state[spread.col], mass=spread.data)
    return pay(atoms, np.full(spread.nnz, -1), step.extra[spread.col]), resolution


def _keys(atoms: Atoms, resolution: int) -> tuple[Ints, Ints]:
    """A key for each atom's trial, budget and return, and the distinct keys in ascending order.

    Returns are told apart to one part in `resolution` of their range.
    """
    j = atoms.j - atoms.j.min()
    owner = atoms.trial * (j.max() + 1) + j
    resolution = min(resolution, (1 << 61) // int(owner.max() + 1))
    level = (atoms.low - atoms.low.min()) / (np.ptp(atoms.low) or 1) * resolution
    key = owner * (resolution + 1) + np.rint(level).astype(np.int64)
    ascending = np.sort(key)
    return key, ascending[np.diff(ascending, prepend=-1) > 0]


def _merge(atoms: Atoms, key: Ints, distinct: Ints) -> tuple[Atoms, Ints]:
    """One atom for each key, whose range covers its members; and the group of each member."""
    group = distinct.searchsorted(key)
    member = np.empty(len(distinct), dtype=np.intp)
    member[group] = np.arange(len(group))
    groups = atoms.take(member)
    np.minimum.at(groups.low, group, atoms.low)
    np.maximum.at(groups.high, group, atoms.high)
    return groups, group
