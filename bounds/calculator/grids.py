"""What a static learner's budget grid costs, in a default run or at a step that the user chose."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from ocerl.base.arrays import Floats
from ocerl.bounds.calculator.numeric import Values
from ocerl.bounds.calculator.parameters import is_symbolic
from ocerl.bounds.statement import Statement
from ocerl.bounds.symbols import H, epsilon, logged_step, rounding
from ocerl.mdp.solve.budgets import lattice_unit, units
from ocerl.mdp.solve.default_step import COARSE_STEP, FINE_STEP
from ocerl.risk.utilities import CVaR, Mean, Risk

_FINE, _COARSE = (sp.Rational(str(step)) for step in (FINE_STEP, COARSE_STEP))


def grid_defaults(
    statement: Statement, risk: Risk | None, values: Values, rewards: Floats | None
) -> dict[sp.Basic, Any]:
    """The step ε and the rounding η, given the model's `rewards` if they are known.

    Unknown rewards may lie anywhere on a default grid. On a grid that the user chose, they are
    taken to lie on its points.
    """
    step = values.get(epsilon, statement.defaults.get(epsilon))
    if step is logged_step:
        return _fitted_to_the_log(risk, rewards)
    if step is not None and rewards is not None:
        return {rounding: _rounded_off(rewards, step)}
    return {rounding: sp.S.Zero if epsilon in values else epsilon}


def _rounded_off(rewards: Floats, step: Any) -> Any:
    """The most that rounding down to a multiple of `step`, which may be an array, takes off."""

    def most(step: float) -> float:
        loss = (rewards - step * units(rewards, step)).max() if step else 0
        return float(f"{loss:.12g}") if loss > 1e-9 * step else 0.0

    if isinstance(step, np.ndarray):
        return np.vectorize(most)(step)
    return step if is_symbolic(step) else sp.Rational(repr(most(float(step))))


def _fitted_to_the_log(risk: Risk | None, rewards: Floats | None) -> dict[sp.Basic, Any]:
    """The worst that `default_step` can cost, over every log that the model could give.

    A log whose rewards share a lattice is not rounded. Its step then costs nothing under the mean
    and CVaR, whose best budget is a possible return, and else at most `COARSE_STEP`. Any other
    log gets `FINE_STEP`, and each of its H rewards is rounded down.
    """
    on_lattice = sp.S.Zero if isinstance(risk, Mean | CVaR) else _COARSE
    if rewards is not None and lattice_unit(rewards, finest=FINE_STEP):
        return {epsilon: on_lattice, rounding: sp.S.Zero}
    return {epsilon: sp.Max(_FINE, on_lattice - H * _FINE), rounding: _FINE}
