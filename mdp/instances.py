"""Named models: the papers' own, and seeded random ones."""

import numpy as np

from ocerl.base.arrays import generator, whole
from ocerl.base.limits import MAX_OUTCOMES, checked_horizon, require_room
from ocerl.mdp.model import MDP


def history_example() -> MDP:
    """The OCE paper's Appendix A.2, where no Markov policy is optimal for static cvar:0.25."""
    P, R = np.zeros((7, 2, 7)), np.zeros((7, 2))
    P[0, :, 1:3] = 0.5
    P[1:3, :, 3] = 1
    P[3, 0, [4, 6]] = 0.75, 0.25
    P[3, 1, 5] = 1
    P[4:, :, 0] = 1
    R[1], R[4], R[5] = 1, 1.5, 0.5
    return _labelled(P, R, horizon=4)


def appendix_f(*, horizon: int) -> MDP:
    """The OCE paper's Appendix F model, reading its rewards 0.5 and 1 as those of a2."""
    P = [
        [[0.1, 0.9, 0.0], [0.9, 0.1, 0.0]],
        [[0.0, 0.1, 0.9], [0.0, 0.9, 0.1]],
        [[0.1, 0.1, 0.8], [0.4, 0.4, 0.2]],
    ]
    return _labelled(np.array(P), np.array([[0, 0], [0, 0.5], [0, 1]]), horizon=horizon)


def model_win(*, horizon: int) -> MDP:
    """ModelWin, from the entropic paper's Appendix G."""
    P = np.zeros((3, 2, 3))
    P[0] = [0, 0.5, 0.5], [0.6, 0.2, 0.2]
    P[1:, :, 0] = 1
    return _labelled(P, np.array([[0.5, 0.5], [1, 1], [0, 0]]), horizon=horizon)


def random_mdp(
    *,
    S: int,
    A: int,
    horizon: int,
    seed: int = 0,
    successors: int | None = None,
    reward_levels: int | None = 4,
    stationary: bool = True,
) -> MDP:
    """A model that meets the papers' assumptions: it starts in state 0, with R[s, a] in [0, 1].

    Each pair's law is flat Dirichlet, over all states or over `successors` random draws.
    Rewards are uniform multiples of 1/`reward_levels`, or with None any real number.
    """
    S, A, H = whole(S, "S"), whole(A, "A"), checked_horizon(horizon)
    width = S if successors is None else whole(successors, "successors")
    shape = (1 if stationary else H, S, A)
    outcomes, remedy = shape[0] * S * A * width, "use fewer states or successors"
    require_room(outcomes, "steps × outcomes", remedy, limit=MAX_OUTCOMES)
    rng = generator(seed)
    p = rng.dirichlet(np.ones(width), size=shape)
    if reward_levels is None:
        R = rng.random(shape)
    else:
        R = rng.integers(whole(reward_levels, "reward_levels") + 1, size=shape) / reward_levels
    if successors is None:
        return MDP.from_arrays(*((p[0], R[0]) if stationary else (p, R)), horizon=H, start=0)
    h, s, a, _ = np.indices(p.shape).reshape(4, -1)
    return MDP.from_outcomes(
        *(s, a, rng.integers(S, size=p.size), p.ravel(), R[h, s, a]),
        step=None if stationary else h + 1,
        horizon=H,
        start=0,
        states=range(S),
        actions=range(A),
    )


def _labelled(P: np.ndarray, R: np.ndarray, *, horizon: int) -> MDP:
    states = tuple(f"s{i + 1}" for i in range(len(P)))
    return MDP.from_arrays(P, R, horizon=horizon, start="s1", states=states, actions=("a1", "a2"))
