"""The static optimum max_b {b + max_π E u(return − b)}, by induction on states and budgets."""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from ocerl.base.arrays import MINUS_INFINITY, Floats, Ints
from ocerl.base.errors import InputError
from ocerl.base.limits import MAX_CELLS
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import BudgetPolicy
from ocerl.mdp.solve.budgets import MAX_WORK, BudgetGrid, lattice_unit, units
from ocerl.mdp.solve.induction import backward_induction, greedy
from ocerl.risk.utilities import CVaR, Risk

_GRID_WORK = 500_000_000
"""Without a lattice, the grid is as fine as this many budgets × states × actions in all allow."""
_SEARCH_COST = 20
"""The search between grid points costs about this many inductions."""
Utility = Callable[[Floats], Floats]


def plan_static(mdp: MDP, risk: Risk, epsilon: float | None) -> tuple[float, float, BudgetPolicy]:
    """A lower and an upper value of the optimum, and a policy that is worth the lower."""
    if epsilon is not None and not 0 < epsilon < math.inf:
        raise InputError(f"epsilon must be a positive number, not {epsilon}")
    H, span = mdp.horizon, float(np.ptp(mdp.rewards)) or 1.0
    width = max(max(step.laws.shape) for step in set(mdp.steps))
    # CVaR peaks at a possible return, which is on the lattice; other utilities peak anywhere.
    on_points = isinstance(risk, CVaR)
    per_step = (2 * H + 1) * width
    room = min(MAX_CELLS, MAX_WORK / H) / (1 if on_points else _SEARCH_COST) / per_step
    lattice = None if epsilon else lattice_unit(mdp.rewards, finest=span / max(room - 1, 1))
    if unit := lattice or epsilon:
        grid = _grid(mdp, unit)
    else:
        grid = _focused_grid(mdp, risk, width)
        unit = grid.unit
    grid.require_room(H, width)
    on_lattice = (units(mdp.rewards, unit) == -units(-mdp.rewards, unit)).all()
    if on_lattice and not on_points:
        grid = _between_points(mdp, risk, grid)
    objective, tables = _induct(mdp, grid, risk.u)
    best = int(objective.argmax())
    policy = BudgetPolicy(
        table=tables,
        states=mdp.states,
        actions=mdp.actions,
        risk=risk,
        objective="static",
        unit=unit,
        offset=grid.offset,
        first=tuple(grid.first(h) for h in range(1, H + 1)),
        initial=grid.low + best,
    )
    if on_lattice:
        return float(objective[best]), float(objective[best]), policy
    # Between grid points the objective rises no faster than b.
    upper = _induct(_rounded_up(mdp, unit), grid, risk.u)[0].max() + unit
    return float(objective[best]), float(upper), policy


def _grid(mdp: MDP, unit: float) -> BudgetGrid:
    """The best first budget lies among the possible returns (Lemma A.1)."""
    if not np.ptp(mdp.rewards) / unit < MAX_CELLS:
        raise InputError(f"epsilon = {unit:g} is too fine for these rewards; use a larger one")
    least, most = int(units(mdp.rewards[0], unit)), -int(units(-mdp.rewards[-1], unit))
    return BudgetGrid(unit, mdp.horizon * least, mdp.horizon * most, least, most)


def _focused_grid(mdp: MDP, risk: Risk, width: int) -> BudgetGrid:
    """Rule out most first budgets on a coarse grid; cover the rest as finely as work allows."""
    H, span = mdp.horizon, np.ptp(mdp.rewards)

    def unit_for(first_budgets: float, work: float) -> float:
        levels = work / (H * width * (first_budgets / span + H / 2))
        return float(span / int(np.clip(levels, 4, 10_000)))

    coarse = _grid(mdp, unit_for(H * span, _GRID_WORK / 8))
    coarse.require_room(H, width)
    floor = _induct(mdp, coarse, risk.u)[0].max()
    ceilings = _induct(_rounded_up(mdp, coarse.unit), coarse, risk.u)[0] + coarse.unit
    low, high = coarse.budgets(1)[ceilings >= floor][[0, -1]] + [0, coarse.unit]
    fine = _grid(mdp, unit_for(high - low, _GRID_WORK))
    return replace(fine, low=int(units(low, fine.unit)), high=-int(units(-high, fine.unit)))


def _rounded_up(mdp: MDP, unit: float) -> MDP:
    def up(rewards: Floats) -> Floats:
        return -unit * units(-rewards, unit).astype(np.float64)

    raised = {
        step: replace(step, base=up(step.base), extra=up(step.extra)) for step in set(mdp.steps)
    }
    return replace(mdp, steps=tuple(raised[step] for step in mdp.steps))


def _induct(mdp: MDP, grid: BudgetGrid, u: Utility) -> tuple[Floats, tuple[Ints, ...]]:
    """b + max_π E u(return − b) for each first budget b, and the actions that attain it."""

    def ended(h: int) -> Floats:
        return np.maximum(u(-grid.budgets(h)), MINUS_INFINITY)

    def choose(h: int, parts: Iterator[tuple[slice, Floats]]) -> tuple[Floats, Ints]:
        chosen = [greedy(Q, mdp.step(h).allowed[states]) for states, Q in parts]
        V, actions = (np.concatenate(x, axis=-1) for x in zip(*chosen, strict=True))
        return V, actions

    last = ended(mdp.horizon + 1)
    terminal = np.broadcast_to(last[..., None], (*last.shape, len(mdp.states)))
    tables = []
    for stage in backward_induction(
        mdp.horizon,
        terminal,
        lambda h, V: grid.backup_in_parts(h, mdp.step(h), V, ended(h + 1)),
        choose,
    ):
        tables.append(stage.choice)
    return grid.budgets(1) + stage.V @ mdp.start, tuple(reversed(tables))


def _between_points(mdp: MDP, risk: Risk, grid: BudgetGrid) -> BudgetGrid:
    """Shift the grid onto the best first budget, by branch and bound over its offset.

    Within a radius of a budget, u lies under its tangent there. That makes each policy's
    objective linear in b and their maximum convex, so the two ends bound it.
    """

    def bounds(cell: BudgetGrid, radius: float) -> tuple[Floats, Floats]:
        def u_and_tangents(t: Floats) -> Floats:
            u, rise = risk.u(t), risk.slope(t) * radius
            with np.errstate(invalid="ignore"):
                ends = np.stack([u + rise, u - rise])
            return np.vstack([u, np.where(np.isfinite(ends), ends, risk.u(t + radius))])

        middle, left, right = _induct(mdp, cell, u_and_tangents)[0]
        return middle, np.maximum(left - radius, right + radius)

    tolerance = 1e-11 * min(grid.unit * (grid.high - grid.low + 1), 50)
    best, winner = -math.inf, grid
    cells = [(-math.inf, 0.0, grid.unit / 2, grid.low, grid.high)]
    while cells and -cells[0][0] > best + tolerance:
        _, offset, radius, low, high = heapq.heappop(cells)
        cell = replace(grid, offset=offset, low=low, high=high)
        values, ceilings = bounds(cell, radius)
        if values.max() > best:
            best, j = float(values.max()), low + int(values.argmax())
            winner = replace(cell, low=j, high=j)
        alive = low + np.flatnonzero(ceilings > best + max(tolerance, 1e-14 * abs(best)))
        if len(alive) and radius > tolerance:
            for side in (-radius / 2, radius / 2):
                half = (-ceilings.max(), offset + side, radius / 2, int(alive[0]), int(alive[-1]))
                heapq.heappush(cells, half)
    return winner
