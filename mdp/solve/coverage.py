"""Occupancies, and how well a logging policy covers another."""

import math
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.base.limits import require_room
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy, Policy
from ocerl.mdp.returns import Walk, require_allowed


def occupancy(mdp: MDP, policy: Policy) -> Floats:
    """d[h − 1, *batch, s, a]: the chance of taking a in s at step h."""
    S, A, trials = len(mdp.states), len(mdp.actions), math.prod(policy.batch)
    require_room(mdp.horizon * trials * S * A, "steps × states × actions", "shorten the horizon")
    d = np.zeros((mdp.horizon, trials, S * A))
    if isinstance(policy, MarkovPolicy) and not policy.batch:
        policy, present = policy.on(mdp), mdp.start
        for h, step in enumerate(mdp.steps, 1):
            d[h - 1] = rows = (present[:, None] * policy.probabilities(h)).ravel()
            require_allowed(mdp, h, np.flatnonzero(rows))
            arrivals = np.bincount(step.next_state % (S + 1), rows @ step.laws.matrix, S + 1)
            present = arrivals[:S].astype(np.float64)
        return d.reshape(mdp.horizon, S, A)
    for h, (atoms, _) in enumerate(Walk(mdp, policy.on(mdp), resolution=0)):
        np.add.at(d[h], (atoms.trial, atoms.place), atoms.mass)
    return d.reshape(mdp.horizon, *policy.batch, S, A)


def concentrability(mdp: MDP, target: Policy, logging: Policy | None = None) -> Any:
    """C*: the largest ratio of the target's occupancy to the logging policy's, or infinity.

    The target is an optimal policy, such as `plan(...).policy`; logging is uniform by default.
    """
    wanted = occupancy(mdp, target)
    logged = occupancy(mdp, logging or MarkovPolicy.uniform(mdp))
    wanted, logged = np.moveaxis(wanted, 0, -3), np.moveaxis(logged, 0, -3)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(wanted > 0, wanted / logged, 0).max(axis=(-3, -2, -1))
