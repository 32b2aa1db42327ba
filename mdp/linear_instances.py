"""Named linear MDPs."""

import numpy as np

from ocerl.base.arrays import generator, whole
from ocerl.base.limits import checked_horizon, require_room
from ocerl.mdp import instances
from ocerl.mdp.linear import LinearMDP


def model_win(*, horizon: int) -> LinearMDP:
    """ModelWin with one-hot features; the entropic paper does not state its own."""
    return LinearMDP.one_hot(instances.model_win(horizon=horizon))


def low_rank(
    *,
    states: int,
    actions: int,
    dimension: int,
    horizon: int,
    seed: int = 0,
    random_start: bool = False,
) -> LinearMDP:
    """A random model in which each pair is a mixture of d latent pairs, and φ is the mixture.

    The features are dense, so the learners' weights are signed. The model is stationary, and
    starts in state 0 or uniformly.
    """
    S, A, d = whole(states, "states"), whole(actions, "actions"), whole(dimension, "dimension")
    require_room(S * A * max(S, d), "states × actions × states", "use fewer states")
    rng = generator(seed)
    features = rng.dirichlet(np.full(d, 0.5), size=(S, A))
    theta, mu = rng.random(d), rng.dirichlet(np.full(S, 0.5), size=d)
    start = np.full(S, 1 / S) if random_start else 0
    return LinearMDP.from_factors(
        features, theta, mu, horizon=checked_horizon(horizon), start=start
    )
