"""Closed forms of the OCE in floating point.

Each takes values `x` and probabilities `p` of shape [laws, atoms], whose rows sum to 1,
and returns the OCE and a maximiser b for each law.
"""

import numpy as np

from ocerl.base.arrays import Floats

Solution = tuple[Floats, Floats]

_SAMPLE = 8192


def dot(p: Floats, x: Floats) -> Floats:
    """The expectation of each row."""
    total: Floats = np.einsum("ij,ij->i", p, x)
    return total


def on_support(x: Floats, p: Floats) -> Floats:
    """Move atoms of probability 0 onto one that has mass, so that they cannot overflow."""
    if p.min() > 0:
        return x
    return np.where(p > 0, x, np.take_along_axis(x, p.argmax(axis=1)[:, None], axis=1))


def _ascending(x: Floats, p: Floats) -> tuple[Floats, Floats]:
    order = x.argsort(axis=1)
    return np.take_along_axis(x, order, axis=1), np.take_along_axis(p, order, axis=1)


def cvar(x: Floats, p: Floats, alpha: float) -> Solution:
    """The mean of the lowest α of the mass; b is the α-quantile."""
    laws, atoms = x.shape
    if laws >= 32 and x.size >= 2048:
        return _cvar_of_many(x, p, alpha)
    if laws == 1 and atoms > 8 * _SAMPLE:
        x, p = _around_the_quantile(x[0], p[0], alpha)
    x, p = _ascending(on_support(x, p), p)
    tail = np.minimum(p.cumsum(axis=1), alpha)
    last = (tail[:, :-1] < alpha).sum(axis=1)
    tail[:, 1:] -= tail[:, :-1].copy()
    return dot(tail / alpha, x), x[np.arange(laws), last]


def _cvar_of_many(x: Floats, p: Floats, alpha: float) -> Solution:
    """Take atoms from the bottom, a few columns at a time, of the laws that still lack mass.

    Sorting values is several times faster than `argsort`, so each atom's column rides in the
    lowest bits of its value. That can swap only atoms that agree to twelve digits.
    """
    laws, atoms = x.shape
    bits = (1 << (atoms - 1).bit_length()) - 1
    keys = np.bitwise_and(x.view(np.int64), ~bits, order="C")
    keys |= np.arange(atoms)
    keys.view(np.float64).sort(axis=1)
    x, p = x.ravel(), p.ravel()
    value, b, lacking, rows = np.zeros(laws), np.zeros(laws), np.full(laws, alpha), np.arange(laws)
    start, width = 0, min(int(1.3 * alpha * atoms) + 1, 48)
    while len(rows) and start < atoms:
        todo = rows if len(rows) < laws else slice(None)
        index = np.bitwise_and(keys[todo, start : start + width].T, bits, order="C")
        index += rows * atoms
        xs, ps = x.take(index), p.take(index)
        left = lacking - np.tri(len(ps) + 1, len(ps), -1) @ ps
        taken = np.minimum(ps, left[:-1]).clip(0)
        value[todo] += np.einsum("ij,ij->j", taken, xs)
        b[todo] = np.where(taken > 0, xs, b[todo] if start else xs[0]).max(axis=0)
        unfinished = np.flatnonzero(left[-1] > 0)
        rows, lacking = rows[unfinished], left[-1, unfinished]
        start, width = start + width, max(width, min(2 * width, 16))
    return value / alpha, b


def _around_the_quantile(x: Floats, p: Floats, alpha: float) -> Solution:
    """A short law with the same CVaR, if a sample brackets the quantile; else the whole law.

    The atoms under the bracket merge into one at their mean, and those over it are dropped.
    """
    xs, ps = _ascending(x[None, :: len(x) // _SAMPLE], p[None, :: len(x) // _SAMPLE])
    guess = int(np.searchsorted(ps.cumsum(), alpha * ps.sum()))
    low, high = xs.take([guess - _SAMPLE // 25, guess + _SAMPLE // 25], mode="clip")
    below = p * (x < low)
    near = np.flatnonzero((x >= low) & (x <= high))
    mass = below.sum()
    if not mass < alpha < mass + p[near].sum():
        return x[None], p[None]
    return np.append(below @ x / (mass or 1), x[near])[None], np.append(mass, p[near])[None]


def entropic(x: Floats, p: Floats, beta: float) -> Solution:
    """(1/β) log E exp(βX), which is also b."""
    x = on_support(x, p)
    anchor = x.max(axis=1) if beta > 0 else x.min(axis=1)
    with np.errstate(over="ignore"):
        weights = x - anchor[:, None]
        weights *= beta
        value = anchor + np.log(dot(p, np.exp(weights, out=weights))) / beta
        # The line above errs by a few ulps of |anchor| + 1/|β|. Where that is large beside
        # the value, centre on the estimate and correct it through expm1.
        rough = abs(anchor) + 1 / abs(beta) > 1e3 * abs(value)
        if rough.any():
            x, p = x[rough], p[rough]
            centre = np.clip(value[rough], x.min(axis=1), x.max(axis=1))
            excess = dot(p, np.expm1(beta * (x - centre[:, None])))
            near = abs(excess) < 0.5
            value[rough] = centre + np.log1p(np.where(near, excess, 0)) / beta
    return value, value


def mean_variance(x: Floats, p: Floats, c: float) -> Solution:
    """E X − c Var X while no atom is more than 1/(2c) above the mean; else u's cap binds.

    The first-order condition E max(1 − 2c(X − b), 0) = 1 is a maximum of increasing lines,
    one for each prefix of the sorted atoms, so b is the least of their roots.
    """
    b = dot(p, x)
    capped = x.max(axis=1) - b > 0.5 / c
    if capped.any():
        xs, ps = _ascending(x[capped], p[capped])
        above = np.zeros_like(ps)
        above[:, :-1] = ps[:, :0:-1].cumsum(axis=1)[:, ::-1]
        with np.errstate(divide="ignore", over="ignore"):
            roots = (above * (0.5 / c) + (ps * xs).cumsum(axis=1)) / ps.cumsum(axis=1)
        b[capped] = roots.min(axis=1)
    t = np.minimum(x - b[:, None], 0.5 / c)
    return b + dot(p, t - c * t * t), b
