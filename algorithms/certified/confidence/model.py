"""The confidence sets of a whole log: which rows each step draws on, and how δ is shared."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np

from ocerl.algorithms.certified.confidence.binomial import fair_share
from ocerl.algorithms.certified.confidence.sets import Cells, confidence_cells
from ocerl.algorithms.certified.confidence.tally import Tally, runs
from ocerl.base.arrays import LARGEST, Floats, Ints, require_delta
from ocerl.base.errors import InputError
from ocerl.base.limits import MAX_EPISODES, require_room
from ocerl.base.threads import each
from ocerl.mdp.counts import Counts
from ocerl.mdp.step import ENDED, UNKNOWN

_MANY_STATES = 10_000
_ROWS_AT_ONCE = 1 << 16
_ROUNDING = 1e-14
"""Lower limits are cut by this share, or near 1 they could round the unseen mass away."""


@dataclass(frozen=True)
class Block:
    """Sets of like size, as rows of cells [sets, width] whose last is repeated with no mass."""

    trial: Ints
    state: Ints
    action: Ints
    cells: Cells

    def take(self, sets: Any) -> "Block":
        """Some of the sets."""
        return Block(self.trial[sets], self.state[sets], self.action[sets], self.cells.take(sets))


@dataclass(frozen=True)
class StepSets:
    """The set of each state and action that was seen."""

    blocks: tuple[Block, ...]
    visits: Floats
    """[trials, S, A]: the rows behind each set."""


@dataclass(frozen=True)
class ConfidenceModel:
    """Sets that all hold with probability 1 − δ (Theorem 1 of docs/proofs/certified.md)."""

    counts: Counts
    reward_range: tuple[float, float]
    stationary: bool
    steps: tuple[StepSets, ...]
    """For h = 0..H, where step 0 is the start."""

    @classmethod
    def from_counts(
        cls,
        counts: Counts,
        *,
        delta: float,
        reward_range: tuple[float, float] | None,
        stationary: bool,
    ) -> "ConfidenceModel":
        """Give each of the H + 1 steps an equal share of δ."""
        H, (lowest, highest) = counts.horizon, _checked_range(reward_range)
        require_delta(delta)
        if stationary not in (True, False):
            raise InputError(f"stationary is {stationary!r}; pass True or False")
        if _seem_continuous(counts):
            raise InputError(
                "certified needs states that recur, and this log's seem continuous; bin them, or "
                "pass features= and a linear algorithm such as rspvi"
            )
        if not counts.episodes:
            raise InputError("the log has no episodes; give at least one")
        size = sum(step.laws.weights.size for step in counts.steps)
        rows = each(partial(Tally.of_step, counts), range(1, H + 1), rows=size)
        _require_in_range(counts, rows, lowest, highest)
        share, pooled = delta / (H + 1), stationary and H > 1

        def sets(tallies: Sequence[Tally], level: float) -> StepSets:
            return _step_sets(counts, tallies, level, lowest, anytime=pooled)

        if pooled:
            require_room(
                counts.episodes * H, "episodes × steps", "pool fewer", limit=9 * MAX_EPISODES
            )
            # Where step H led is left out: logs omit it, or mark endings there in another way.
            early = [sets(rows[:-1], (H - 1) * share)] * (H - 1)
        else:
            early = each(lambda tally: sets([tally], share), rows[:-1], rows=size)
        start = _step_sets(counts, [Tally.of_starts(counts)], share, 0, anytime=False)
        # At step H only the rewards matter.
        paying = rows if pooled else rows[-1:]
        last = sets(
            [replace(t, next_state=np.broadcast_to(ENDED, t.law.shape)) for t in paying], share
        )
        return cls(counts, (lowest, highest), stationary, (start, *early, last))

    @property
    def horizon(self) -> int:
        """H"""
        return self.counts.horizon

    @property
    def trials(self) -> int:
        """The size of the batch, or 1."""
        return math.prod(self.counts.batch)

    def floor(self, h: int) -> float:
        """The least that steps h..H can pay. The episode may be over, and then they pay 0."""
        return min(0.0, (self.horizon - h + 1) * self.reward_range[0])

    def ceiling(self, h: int) -> float:
        """The most that they can pay."""
        return max(0.0, (self.horizon - h + 1) * self.reward_range[1])

    @cached_property
    def banded(self) -> bool:
        """Whether some cell's true reward may be above the one that it states."""
        return any(block.cells.banded.any() for block in self._paying_blocks)

    @cached_property
    def rewards(self) -> Floats:
        """The cells' rewards in ascending order, with the 0 that an ended episode earns."""
        stated = [b.cells.reward[b.cells.next_state != UNKNOWN] for b in self._paying_blocks]
        return np.unique(np.concatenate([[0.0], *stated]))

    @property
    def _paying_blocks(self) -> list[Block]:
        distinct = {id(step): step for step in self.steps[1:]}
        return [block for step in distinct.values() for block in step.blocks]


def _step_sets(
    counts: Counts, tallies: Sequence[Tally], level: float, lowest: float, *, anytime: bool
) -> StepSets:
    """Share the level among the pairs seen in each trial, and build their sets a few at a time."""
    shape = (math.prod(counts.batch), len(counts.states), len(counts.actions))
    visits, rows = np.zeros((2, math.prod(shape)))
    for tally in tallies:
        visits += np.bincount(tally.law, tally.count, len(visits))
        rows += np.bincount(tally.law, minlength=len(visits))
    pairs, number = np.flatnonzero(visits), (visits > 0).cumsum() - 1
    trial, state, action = np.unravel_index(pairs, shape)
    levels = level * fair_share(np.bincount(trial)[trial], anytime=anytime)

    blocks = []
    edges = [*runs(rows[pairs].cumsum() // _ROWS_AT_ONCE), len(pairs)]
    for first, end in pairwise(edges):
        span = pairs[first], pairs[end - 1] + 1
        some = Tally.joined([t.take(slice(*t.law.searchsorted(span))) for t in tallies])
        some = replace(some, law=number[some.law] - first).distinct()
        cells = confidence_cells(some, levels[first:end], lowest=lowest, anytime=anytime)
        for laws, padded in _rectangles(cells):
            at = first + laws
            blocks.append(Block(trial[at], state[at], action[at], padded))
    return StepSets(tuple(blocks), visits.reshape(shape))


def _rectangles(cells: Cells) -> Iterator[tuple[Ints, Cells]]:
    """Groups of laws with about as many cells, and those cells as [laws, width]."""
    order, widths = cells.law.argsort(kind="stable"), np.bincount(cells.law)
    first, scale = widths.cumsum() - widths, np.ceil(2 * np.log2(widths))
    for group in np.unique(scale):
        laws = np.flatnonzero(scale == group)
        columns = np.arange(widths[laws].max())
        real = columns < widths[laws, None]
        padded = cells.take(order[first[laws, None] + np.minimum(columns, widths[laws, None] - 1)])
        yield (
            laws,
            replace(padded.scaled(real * (1 - _ROUNDING), real, real), centre=padded.centre * real),
        )


def _seem_continuous(counts: Counts) -> bool:
    """Whether the states are points, or are many and almost never repeat."""
    if isinstance(counts.states, np.ndarray) and counts.states.ndim > 1:
        return True
    if len(counts.states) < _MANY_STATES or counts.batch:
        return False
    rows = np.sum([step.totals.sum(axis=-1) for step in counts.steps], axis=0)
    return bool(np.count_nonzero(rows) > max(_MANY_STATES, 0.9 * rows.sum()))


def _checked_range(reward_range: tuple[float, float] | None) -> tuple[float, float]:
    try:
        lowest, highest = map(float, reward_range or ())
    except (TypeError, ValueError):
        lowest = highest = math.nan
    if not -LARGEST < lowest <= highest < LARGEST:
        raise InputError(
            f"reward_range is {reward_range}; pass (lowest, highest), the least and the most that "
            "one step could ever pay. A log cannot show them, as it may have missed a rare loss"
        )
    return lowest, highest


def _require_in_range(counts: Counts, rows: Sequence[Tally], lowest: float, highest: float) -> None:
    for h, tally in enumerate(rows, 1):
        for i in np.flatnonzero(~((lowest <= tally.reward) & (tally.reward <= highest)))[:1]:
            state, action = divmod(
                int(tally.law[i]) % counts.step(h).base.size, len(counts.actions)
            )
            raise InputError(
                f"at step {h}, action {counts.actions[action]} in state {counts.states[state]} "
                f"paid {tally.reward[i]}, outside the reward range [{lowest:g}, {highest:g}]; "
                "widen the range"
            )
