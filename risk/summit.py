"""The maxima of many concave functions of one variable, from their values alone.

Each search keeps its best point and two more on either side. A concave function lies below the
extension of any chord, so these five points bound how much higher it can rise, and the search
ends when that is no more than rounding. The next point is the vertex of a parabola where the
function looks smooth, and otherwise the place where two chords meet, which finds a kink exactly.
"""

from collections.abc import Callable

import numpy as np

from ocerl.base.arrays import Bools, Floats, Ints

_NOISE = 4e-16
"""The rounding in one value, as a share of its size."""
_SLOPE_NOISE = 1e-13
"""The rounding in a slope between distant points, which could hide a peak beside a huge value."""
_TOLERANCE = 64
"""A search ends when its function can rise by no more than this many times the rounding."""
_STEEP = 1e100
"""Stands for a slope that is unknown or infinite."""
_KEPT = np.array([[1, 5, 2, 3, 4], [0, 1, 5, 2, 3], [0, 1, 2, 5, 3], [1, 2, 5, 3, 4]])
"""The five points that stay, if the new one (5) is left and worse, or better; right and so on."""


def summit(
    function: Callable[[Floats, Ints], Floats], points: Floats, heights: Floats
) -> tuple[Floats, Floats]:
    """The maximum of each function, and a point that attains it.

    `function(b, which)` gives the values at b of the functions numbered `which`. The search begins
    from their `heights` at `points` [n, functions], which ascend and have the maxima between them.
    """
    around = (heights.argmax(axis=0) + np.arange(-2, 3)[:, None]).clip(0, len(points) - 1)
    b, g = (np.take_along_axis(each, around, axis=0) for each in (points, heights))
    value, maximiser, which = g[2].copy(), b[2].copy(), np.arange(b.shape[1])
    for attempt in range(2000):
        with np.errstate(all="ignore"):
            step, unfinished = _next_step(b, g, halve=attempt > 4 and attempt % 2 == 1)
        if not unfinished.any():
            break
        if not unfinished.all():
            b, g, step, which = (each.compress(unfinished, -1) for each in (b, g, step, which))
        new = b[2] + step
        height = function(new, which)
        kept = (_KEPT.T * len(new)).take(2 * (step > 0) + (height > g[2]), 1) + np.arange(len(new))
        b, g = np.vstack([b, new]).take(kept), np.vstack([g, height]).take(kept)
        value[which], maximiser[which] = g[2], b[2]
    return value, maximiser


def _next_step(b: Floats, g: Floats, *, halve: bool) -> tuple[Floats, Bools]:
    """The move from the best point, and whether one is needed. Pairs of rows are (left, right)."""
    noise = _NOISE * (abs(g[2]) + abs(b[2])) + 1e-300
    near, far = abs(b[1::2] - b[2]), abs(b[::4] - b[1::2])
    # The slopes of descent, to the nearer points and beyond them, with room for their rounding.
    inner = np.fmin((g[2] - g[1::2] + noise) / near, _STEEP)
    outer = np.fmin((g[1::2] - g[::4] + noise) / far, _STEEP**2)
    outer += _SLOPE_NOISE * (1 + outer) * (1 + near / np.where(far > 0, far, np.inf))
    # On each side, the chord from across the best point meets the outer chord at this distance.
    meeting = near * ((outer - inner) / (outer + inner[::-1])).clip(0, 1)
    rise = inner[::-1] * meeting
    right = rise[1] > rise[0]
    width, distance = (np.where(right, each[1], each[0]) for each in (near, meeting))
    margin = np.maximum(1e-9 * width, _NOISE * abs(b[2]))
    inside = (margin < distance) & (distance < width - margin) & (not halve)
    step = np.where(inside, distance, width / 2) * np.where(right, 1, -1)

    curvature = inner.sum(axis=0) / near.sum(axis=0)
    ratio = (outer - inner) / (near + far) / curvature
    smooth = ((ratio > 1 / 3) & (ratio < 3)).all(axis=0) & (not halve)
    vertex = (inner[0] * near[1] - inner[1] * near[0]) / (2 * inner.sum(axis=0))
    least = np.minimum(np.sqrt(_TOLERANCE * noise / curvature) / 2, width / 2)
    vertex = np.where(abs(vertex) > least, vertex, np.copysign(least, step))
    return np.where(smooth, vertex, step), rise.max(axis=0) > _TOLERANCE * noise
