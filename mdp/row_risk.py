"""The risk of every row of a matrix of laws, using the values that the rows share."""

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.laws import Block, DenseLaws, Laws
from ocerl.risk.utilities import CVaR, Entropic, Mean, Risk

_MANY_ROWS = 200
"""From here on, a step for each outcome across all rows beats a sort for each row."""
_NARROW = 16
_ROWS_AT_ONCE = 16384


def row_risk(risk: Risk, laws: Laws, values: Floats) -> Floats:
    """The risk of values [*batch, outcomes] under each row; arbitrary where a row is empty."""
    if isinstance(risk, Mean):
        return laws.mean(values)
    if isinstance(risk, Entropic) and abs(float(risk.beta)) * np.ptp(values) < 600:
        return _entropic(laws, values, float(risk.beta))
    shared_cvar = isinstance(risk, CVaR) and values.ndim == 1 and not laws.batch
    alpha = float(risk.alpha) if isinstance(risk, CVaR) else 1
    if shared_cvar and isinstance(laws, DenseLaws) and laws.shape[0] >= _MANY_ROWS:
        return _cvar_dense(laws, values, alpha)
    result = np.zeros((*np.broadcast_shapes(laws.batch, values.shape[:-1]), laws.shape[-2]))
    for block in laws.blocks:
        rows, outcomes, weights = block
        if shared_cvar and weights.shape[1] <= _NARROW and len(rows) >= max(len(values), 2000):
            result[rows] = _cvar_narrow(block, values, alpha)
            continue
        with np.errstate(all="ignore"):  # rows that are empty in some trials only
            result[..., rows] = risk.solve(values.take(outcomes, axis=-1), weights)[0]
    return np.where(laws.totals > 0, result, 0) if laws.batch else result


def _entropic(laws: Laws, values: Floats, beta: float) -> Floats:
    """One matrix product. All exponents are at least 0, so nothing cancels or underflows."""
    anchor = values.min(axis=-1, keepdims=True) if beta > 0 else values.max(axis=-1, keepdims=True)
    result = laws.mean(np.expm1(beta * (values - anchor)))
    np.log1p(result, out=result)
    result /= beta
    result += anchor
    return result


def _cvar_dense(laws: DenseLaws, values: Floats, alpha: float) -> Floats:
    """Sweep the outcomes upward, with the tail mass that each row still lacks, until none does."""
    order, lacking = values.argsort(), alpha * (laws.totals > 0)
    result, block = np.zeros(len(lacking)), np.empty((8, len(lacking)))
    for start in range(0, len(order), len(block)):
        outcomes = order[start : start + len(block)]
        for outcome, taken in zip(outcomes, block, strict=False):
            lacking -= np.minimum(lacking, laws.columns[outcome], out=taken)
        result += values[outcomes] / alpha @ block[: len(outcomes)]
        if not lacking.max() > 0:
            break
    return result


def _cvar_narrow(block: Block, values: Floats, alpha: float) -> Floats:
    """Rank the outcomes once; then take each row's lowest, and its next, until it has α of mass.

    A key holds an outcome's rank and its column. Unsigned subtraction wraps a spent key around
    to the top, so that the next is again a plain minimum.
    """
    order = values.argsort()
    rank = np.empty(len(values), dtype=np.uint32)
    rank[order] = np.arange(len(values)) * _NARROW
    ascending, width = values[order] / alpha, block.weights.shape[1]
    result = np.zeros(len(block.rows))
    for start in range(0, len(result), _ROWS_AT_ONCE):
        chunk = slice(start, start + _ROWS_AT_ONCE)
        weights, total = block.weights[chunk].ravel(), result[chunk]
        columns = np.arange(width, dtype=np.uint32)[:, None]
        keys = np.bitwise_or(rank.take(block.outcomes[chunk]).T, columns, order="C")
        rows, lacking = np.arange(len(total)), np.full(len(total), alpha)
        spent = np.zeros(len(total), dtype=np.uint32)
        for _ in range(width):
            key = (keys - spent).min(axis=0) + spent
            taken = np.minimum(weights.take(rows * width + (key & _NARROW - 1)), lacking)
            todo = rows if len(rows) < len(total) else slice(None)
            total[todo] += taken * ascending.take(key // _NARROW)
            lacking, spent = lacking - taken, key + 1
            left = np.flatnonzero(lacking > 0)
            if not len(left):
                break
            if 2 * len(left) < len(rows):
                keys = keys.take(left, axis=1)
                rows, lacking, spent = rows[left], lacking[left], spent[left]
    return result
