"""One step back through the confidence sets, for either objective.

Values are [trials, S, budgets], and action values [trials, S, budgets, A]. Without a budget, that
axis has length 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ocerl.algorithms.certified.confidence.model import Block, ConfidenceModel
from ocerl.algorithms.certified.confidence.worst import mean, utility, worst_mean, worst_risk
from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError
from ocerl.base.limits import MAX_CELLS, require_room
from ocerl.mdp.solve.budgets import MAX_OVERDRAFT, BudgetGrid, lattice_unit, spent_units
from ocerl.mdp.step import UNKNOWN
from ocerl.risk.utilities import CVaR, Risk

NO_BUDGET = BudgetGrid(unit=np.inf, low=0, high=0, least=0, most=0)
MAX_WORK = 10**10
"""The most cells × budgets, summed over the steps."""
_GRID_WORK = 5 * 10**7
"""A grid that is not the rewards' own lattice is as fine as this much work allows."""
_AT_ONCE = 1 << 16
_TILT = 1e-11
"""The estimate's utility gains this much slope, so that the mean return breaks its ties."""


class Values(NamedTuple):
    """What a policy is worth from a step on."""

    lower: Floats
    estimate: Floats


class ActionValues(NamedTuple):
    """The same, for each first action."""

    lower: Floats
    estimate: Floats
    if_known: Floats
    """What `lower` would be if this one law were known to be as observed."""
    variance: Floats
    """Of the terms behind `estimate`, over the rows logged."""


@dataclass(frozen=True)
class RobustBackup:
    """With `nested`, a value is the risk of reward plus next value; without, E u(return − b)."""

    model: ConfidenceModel
    risk: Risk
    grid: BudgetGrid
    nested: bool

    def __post_init__(self) -> None:
        H, remedy = self.model.horizon, "pass a larger epsilon, or use the dynamic objective"
        table = self.grid.size(H + 1) * self.model.steps[H].visits.size
        require_room(table, "budgets × states × actions", remedy, limit=MAX_CELLS // 5)
        work = sum(_cells(self.model, h) * self.grid.size(h) for h in range(1, H + 1))
        require_room(work, "outcomes × budgets over all steps", remedy, limit=MAX_WORK)

    def sure(self, total: float, h: int) -> Values:
        """[budgets]: the value at step h of a return that is certain to be `total`."""
        if self.nested:
            return Values(*np.full((2, self.grid.size(h)), total))
        t = total - self.grid.budgets(h)
        u = utility(self.risk, t)
        return Values(u, u + _TILT * t)

    def terminal(self) -> Values:
        """The values after step H."""
        shape = (*self.model.steps[0].visits.shape[:2], self.grid.size(self.model.horizon + 1))
        return Values(*(np.broadcast_to(x, shape) for x in self.sure(0, self.model.horizon + 1)))

    def __call__(self, h: int, V: Values) -> ActionValues:
        """The action values at step h. A pair that was not seen is worth the worst return."""
        trials, S, A = self.model.steps[h].visits.shape
        worst = self.sure(self.model.floor(h), h)
        Q = np.empty((4, trials, S, A, self.grid.size(h)))
        Q[:] = np.stack([*worst, worst.lower, np.zeros_like(worst.lower)])[:, None, None, None]
        for block, values in self._through_sets(h, V):
            Q[:, block.trial, block.state, block.action] = values
        return ActionValues(*Q.swapaxes(-1, -2))

    def start(self, V: Values) -> Values:
        """[trials, budgets]: the objective before the start is drawn, for each first budget."""
        value = np.empty((2, self.model.trials, self.grid.size(1)))
        for block, values in self._through_sets(0, V):
            value[:, block.trial] = values[:2]
        lower, estimate = value
        if not self.nested:
            b = self.grid.budgets(1)
            lower, estimate = lower + b - self.model.horizon * self._overdraft(), estimate + b
        return Values(np.maximum(lower, self.model.floor(1)), estimate)

    def shifts(self, h: int, block: Block) -> Ints:
        """[sets, width]: how far each cell moves a budget's place, from this grid to the next."""
        if h == 0:
            return np.zeros_like(block.cells.law)
        paid = np.where(block.cells.next_state == UNKNOWN, 0, block.cells.reward)
        return self.grid.most - spent_units(paid, self.grid.unit)

    def _overdraft(self) -> float:
        """The most by which one step takes more off the budget than it paid."""
        rewards, unit = self.model.rewards, self.grid.unit
        if self.model.banded:
            return MAX_OVERDRAFT * unit
        return float((unit * spent_units(rewards, unit) - rewards).max())

    def _through_sets(self, h: int, V: Values) -> Iterator[tuple[Block, list[Floats]]]:
        """The four action values, [sets, budgets], a few sets at a time."""
        budgets, model = self.grid.size(max(h, 1)), self.model
        if model.banded:  # a reward above its cell's leaves a smaller budget
            V = V._replace(lower=np.minimum.accumulate(V.lower, axis=-1))
        # An unseen outcome's reward need not be on the grid, so it is paid here.
        unseen = model.floor(h + 1) + (0 if self.nested or h == 0 else model.reward_range[0])
        tables = []
        for own, *ends in zip(V, self.sure(unseen, h + 1), self.sure(0, h + 1), strict=True):
            extra = np.broadcast_to(ends, (len(own), 2, own.shape[-1]))
            tables.append(sliding_window_view(np.concatenate([own, extra], axis=1), budgets, -1))
        for whole in model.steps[h].blocks:
            size = max(1, _AT_ONCE // (whole.cells.law.shape[1] * budgets))
            for first in range(0, len(whole.trial), size):
                block = whole.take(slice(first, first + size))
                cells = block.cells
                place = block.trial[:, None], cells.next_state, self.shifts(h, block)
                lower, estimate = (table[place] for table in tables)
                if self.nested:
                    lower += cells.reward[..., None]
                    estimate += cells.mean_reward[..., None]
                    worst = worst_risk(self.risk, cells, lower)
                    plain = [
                        self.risk.solve(x.swapaxes(1, 2), cells.frequency[:, None])[0]
                        for x in (estimate, lower)
                    ]
                    average = mean(cells.frequency, estimate)
                else:
                    worst = worst_mean(cells, lower)
                    plain = [mean(cells.frequency, x) for x in (estimate, lower)]
                    average = plain[0]
                variance = mean(cells.frequency, squared(estimate - average[:, None]))
                yield block, [worst, *plain, variance]


def squared(x: Floats) -> Floats:
    """x², kept finite where a utility of −∞ has its stand-in."""
    clipped: Floats = x.clip(-1e120, 1e120)
    clipped *= clipped
    return clipped


def budget_grid(model: ConfidenceModel, risk: Risk, epsilon: float | None = None) -> BudgetGrid:
    """A grid for the static objective. The sets hold on every grid, so it may follow the data."""
    H, span = model.horizon, float(np.ptp(model.rewards)) or 1.0
    if epsilon is not None and not span / MAX_CELLS < epsilon < np.inf:
        raise InputError(f"epsilon is the budget grid's step; pass a positive one, not {epsilon}")
    affordable = _GRID_WORK / (1.5 * H * sum(_cells(model, h) for h in range(1, H + 1)))
    points = int(np.clip(affordable, 32, 256))
    finest = span / max(points, min(20 * affordable, 10**5 / H))
    lattice = lattice_unit(model.rewards, finest=finest)
    if lattice and not isinstance(risk, CVaR):  # only CVaR's best first budget is on the lattice
        lattice /= max(1, min(affordable, 64) * lattice // span)
    unit = epsilon or lattice or span / points
    least, fall = spent_units([model.rewards[0], -model.rewards[-1]], unit).tolist()
    return BudgetGrid(unit, H * least, -H * fall, least, -fall)


def _cells(model: ConfidenceModel, h: int) -> int:
    return sum(block.cells.law.size for block in model.steps[h].blocks)
