"""The risk of every row of a matrix of laws, using the values that the rows share."""

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.laws import DenseLaws, Laws, SparseLaws
from ocerl.risk.kernels import WORTH_COMPILING
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk

LARGEST_EXPONENT = 600
"""Up to this, sums of exponentials stay well inside the range of a float."""
_SQUARABLE = 1e150


def row_risk(risk: Risk, laws: Laws, values: Floats) -> Floats:
    """The risk of values [*batch, outcomes] under each row; arbitrary where a row is empty."""
    if isinstance(risk, Mean):
        return laws.mean(values)
    if isinstance(risk, Entropic) and abs(float(risk.beta)) * np.ptp(values) < LARGEST_EXPONENT:
        beta = float(risk.beta)
        anchor = anchor_of(values, beta)
        return from_excess(laws.mean(np.expm1(beta * (values - anchor))), beta, anchor)
    if isinstance(risk, MeanVariance) and np.ptp(values) < _SQUARABLE:
        c, below_best = float(risk.c), values.max(axis=-1, keepdims=True) - values
        shortfall = laws.mean(below_best)
        if shortfall.max(initial=0) <= 0.5 / c:  # u's cap binds in no row
            return laws.mean(values) - c * (laws.mean(below_best**2) - shortfall**2)
    if isinstance(risk, CVaR) and values.ndim == 1 and not laws.batch:
        if isinstance(laws, SparseLaws) and laws.weights.size >= WORTH_COMPILING:
            return selected_cvar(laws, values, None, float(risk.alpha))
        # Dense rows share one sort, which stays quick for longer.
        if isinstance(laws, DenseLaws) and laws.weights.size >= 4 * WORTH_COMPILING:
            from ocerl.risk.tails import by_sweep

            values = np.array(values, dtype=np.float64)
            return by_sweep(laws.columns, values, values.argsort(), laws.totals, float(risk.alpha))
    result = np.zeros((*np.broadcast_shapes(laws.batch, values.shape[:-1]), laws.shape[-2]))
    for rows, outcomes, weights in laws.blocks:
        with np.errstate(all="ignore"):  # Some rows may be empty in some trials only.
            result[..., rows] = risk.value(values.take(outcomes, axis=-1), weights)
    return np.where(laws.totals > 0, result, 0) if laws.batch else result


def anchor_of(values: Floats, beta: float) -> Floats:
    """The value from which every β·(value − anchor) is at least 0, so that nothing underflows."""
    extreme = np.min if beta > 0 else np.max
    return np.asarray(extreme(values, axis=-1, keepdims=True))


def from_excess(excess: Floats, beta: float, anchor: Floats) -> Floats:
    """Turn E exp(β(X − anchor)) − 1 into the entropic value, in place."""
    np.log1p(excess, out=excess)
    excess /= beta
    excess += anchor
    return excess


def selected_cvar(laws: SparseLaws, values: Floats, rewards: Floats | None, alpha: float) -> Floats:
    """The CVaR of each row, whose entries are worth their outcome's value plus their reward."""
    from ocerl.risk.tails import by_selection

    starts, outcome, guess = laws.for_selection
    values = np.array(values, dtype=np.float64)
    return by_selection(starts, laws.weights, values, outcome, rewards, alpha, guess)[0]
