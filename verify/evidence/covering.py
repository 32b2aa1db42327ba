"""The covering number of a Euclidean ball, which both papers quote."""

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.verify.claim import Control, Effort, Evidence, Finding, Kind


def in_ball(rng: np.random.Generator, *shape: int) -> Floats:
    """Points drawn uniformly from the unit ball, along the last axis."""
    directions = rng.normal(size=shape)
    lengths = rng.random((*shape[:-1], 1)) ** (1 / shape[-1])
    return np.asarray(lengths * directions / np.linalg.norm(directions, axis=-1, keepdims=True))


def _greedy_nets(effort: Effort, *, fewer_dimensions: int = 0) -> Finding:
    """Points that are more than ε apart cover the ball within ε once no more can be added."""
    rng, balls, fullest = effort.rng(), effort.trials(20), 0.0
    for _ in range(balls):
        d, epsilon = int(rng.integers(1, 4)), rng.uniform(0.3, 1.5)
        uncovered, centres = in_ball(rng, 400, d), 0
        while len(uncovered):
            uncovered = uncovered[np.linalg.norm(uncovered - uncovered[0], axis=1) > epsilon]
            centres += 1
        fullest = max(fullest, centres / (1 + 2 / epsilon) ** (d - fewer_dimensions))
    return Finding(
        fullest <= 1,
        f"Greedy ε-nets of 400 random points in each of {balls} unit balls, with d ≤ 3, never had "
        "more centres than the bound.",
        {"largest net ÷ bound": f"{fullest:.3f}"},
    )


BALL_COVERING = (
    Evidence(
        Kind.PROPERTY,
        _greedy_nets,
        (Control("The same with the exponent d − 1.", {"fewer_dimensions": 1}),),
    ),
)
