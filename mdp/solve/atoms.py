"""Probability mass on returns, with equal or nearby returns merged."""

from typing import Any, NamedTuple

import numpy as np

from ocerl.base.arrays import Floats, Ints


class Atoms(NamedTuple):
    """Mass that shares a trial, a budget index j, a place and a return so far in [low, high].

    The place is a state, or after the policy has acted, a row s·A + a.
    """

    trial: Ints
    j: Ints
    low: Floats
    high: Floats
    excess: Floats
    """How far the mean return of this mass is above `low`."""
    place: Ints
    mass: Floats

    def take(self, index: Any) -> "Atoms":
        """Some of the atoms."""
        return Atoms(*(column[index] for column in self))

    def plus(self, amount: Floats) -> "Atoms":
        """The atoms after a sure amount is added to each return."""
        return self._replace(low=self.low + amount, high=self.high + amount)

    def levels(self, typical: float) -> Floats:
        """The returns, mapped in order onto [0, 1].

        Past a typical size the scale is logarithmic, so that one huge reward does not crowd all
        the other returns together.
        """
        levels = np.arcsinh(self.low / typical)
        return np.asarray((levels - levels.min()) / (np.ptp(levels) or 1))

    def keys(self, levels: Floats, resolution: int) -> tuple[Ints, Ints]:
        """A key for each atom's trial, budget and level, and the distinct keys in ascending order.

        Levels are told apart to one part in `resolution`.
        """
        j = self.j - self.j.min()
        if j.max() > 1 << 20:  # only their order matters, and the levels need the bits
            j = np.unique(j, return_inverse=True)[1]
        owner = self.trial * (j.max() + 1) + j
        resolution = min(resolution, (1 << 61) // int(owner.max() + 1))
        key = owner * (resolution + 1) + np.rint(levels * resolution).astype(np.int64)
        ascending = np.sort(key)
        return key, ascending[np.diff(ascending, prepend=-1) > 0]

    def merged(self, key: Ints, distinct: Ints) -> tuple["Atoms", Ints]:
        """One atom for each key, whose range holds its members; and the group of each member.

        The caller adds up the mass and the excess, which it may want to keep apart by place.
        """
        group = distinct.searchsorted(key)
        member = np.empty(len(distinct), dtype=np.intp)
        member[group] = np.arange(len(group))
        groups = self.take(member)
        np.minimum.at(groups.low, group, self.low)
        np.maximum.at(groups.high, group, self.high)
        return groups, group

    def total_excess(self, groups: "Atoms", group: Ints) -> Floats:
        """Each atom's mass, times how far its mean is above the low end of its group."""
        return self.mass * (self.excess + (self.low - groups.low[group]))
