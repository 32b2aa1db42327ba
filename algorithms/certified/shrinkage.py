"""Empirical Bayes estimates, for choosing among actions. No certificate rests on them.

Arrays are [trials, S, budgets, A], and `rows` is [trials, S, 1, A].
"""

import numpy as np

from ocerl.base.arrays import Floats

_BORROWED_ROWS = 3
"""An action's variance draws on its state's as if that were this many more rows."""
_LEAST_REAL = 0.2
"""At least this share of the scatter among actions is taken to be real."""


def rarity(rows: Floats) -> Floats:
    """0 for a state's most logged action and those not seen; near 1 for the seldom logged."""
    return np.asarray((rows > 0) * (1 - rows / rows.max(axis=-1, keepdims=True, initial=1)))


def shrunk(estimate: Floats, variance: Floats, rows: Floats) -> Floats:
    """Each estimate moved toward a prior, by the share of its scatter that noise explains.

    The prior is the state's value under the logger, plus a trend in the action's rarity. The trend
    and the scatter about it are fitted over all states, so the log itself shows whether the logger
    avoided bad actions or merely had habits.
    """
    seen, rare, n = np.sign(rows), rarity(rows), np.maximum(rows, 1)
    squares, freedom = rows * variance, n - 1
    pooled = _per_state(squares) / np.maximum(_per_state(freedom), 1)
    noise = (squares + _BORROWED_ROWS * pooled) * (seen / (n * (freedom + _BORROWED_ROWS)))

    usual = _per_state(estimate * (rows / np.maximum(_per_state(rows), 1)))
    surprise = seen * (estimate - usual)
    surprise -= rare * (_per_step(rare * surprise) / (_per_step(rare * rare) + 1))
    scatter = _per_step(squared(surprise))
    real = np.maximum(scatter - _per_step(noise), _LEAST_REAL * scatter)
    real /= np.maximum(_per_step(seen), 1)
    return np.asarray(estimate - surprise * (noise / (noise + real + 1e-300)))


def squared(x: Floats) -> Floats:
    """x², kept finite where a utility of −∞ has its stand-in."""
    clipped: Floats = x.clip(-1e120, 1e120)
    clipped *= clipped
    return clipped


def _per_state(x: Floats) -> Floats:
    return np.asarray(x.sum(axis=-1, keepdims=True))


def _per_step(x: Floats) -> Floats:
    return np.asarray(x.sum(axis=(1, 3), keepdims=True))
