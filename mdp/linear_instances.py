"""Named linear MDPs."""

import numpy as np

from ocerl.base.arrays import generator, whole
from ocerl.base.limits import checked_horizon, require_room
from ocerl.mdp import instances
from ocerl.mdp.linear import LinearMDP


def model_win(*, horizon: int) -> LinearMDP:
    """ModelWin, the three-state model of the entropic paper's experiments.

    It has one-hot features, as the paper does not state its own.

    Args:
        horizon: The number of steps.

    Returns:
        The model.

    Raises:
        InputError: The horizon is not a whole number of at least 1.

    Examples:
        >>> import ocerl
        >>> ocerl.instances.model_win(horizon=5).features.shape
        (3, 2, 6)
    """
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

    The features are dense, so the learners' weights are signed. Every step is the same.

    Args:
        states: The number of states.
        actions: The number of actions.
        dimension: The number of features, d.
        horizon: The number of steps.
        seed: The seed that draws the model.
        random_start: Whether it starts in any state with equal chance, and not in state 0.

    Returns:
        The model.

    Raises:
        InputError: A size is not a whole number of at least 1.
        LimitError: The transitions would not fit in memory.

    Examples:
        >>> import ocerl
        >>> ocerl.instances.low_rank(states=10, actions=3, dimension=4, horizon=3).dimension
        4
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
