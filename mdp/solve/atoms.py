"""Probability mass on returns, with equal or nearby returns merged."""

from typing import Any, NamedTuple

import numpy as np

from ocerl.base.arrays import Floats, Ints


class Scale(NamedTuple):
    """Maps returns in order onto levels in [0, 1].

    Past a typical size it is logarithmic, so that one huge reward does not crowd all the other
    returns together.
    """

    typical: float
    origin: float
    length: float

    @classmethod
    def spanning(cls, returns: Floats, typical: float) -> "Scale":
        """The scale on which these returns run from 0 to 1."""
        origin, end = np.arcsinh(np.array([returns.min(), returns.max()]) / typical)
        return cls(typical, origin, (end - origin) or 1.0)

    def level(self, returns: Floats) -> Floats:
        """The levels of returns."""
        return np.asarray(
            ((np.arcsinh(returns / self.typical) - self.origin) / self.length).clip(0, 1)
        )

    def at(self, levels: Floats) -> Floats:
        """The returns at levels."""
        return np.asarray(self.typical * np.sinh(self.origin + levels * self.length))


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

    def coarser_outside(self, low: int, high: int) -> "Atoms":
        """Round each j outside [low, high] outward, by up to 1/128 of its distance from there."""
        distance = np.maximum(low - self.j, self.j - high).clip(0)
        bits = (np.frexp(distance)[1] - 8).clip(0)
        down, up = self.j >> bits << bits, -(-self.j >> bits << bits)
        return self._replace(j=np.where(self.j < low, down, up))

    def split(self, scale: "Scale", resolution: int) -> "Atoms":
        """Each atom as two on the nearest of `resolution` + 1 levels, with the same mean.

        The atoms must be single returns. No concave utility prefers the result.
        """
        level = np.minimum(scale.level(self.low) * resolution // 1, resolution - 1)
        below, above = (scale.at((level + side) / resolution) for side in (0, 1))
        share = ((self.low - below) / np.maximum(above - below, 1e-300)).clip(0, 1)
        both, ends = self.take(np.tile(np.arange(len(level)), 2)), np.append(below, above)
        mass = both.mass * np.append(1 - share, share)
        return both._replace(low=ends, high=ends, mass=mass).take(mass > 0)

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
