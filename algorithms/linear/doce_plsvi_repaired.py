"""DOCE-PLSVI, repaired.

Problem: as for `doce_plsvi`.
Algorithm: Algorithm 3 with a bonus for the true range of its targets, M_h = −u(h − H). Where the
features do not list the states, each step regresses on its own share of the episodes.
Guarantee: with probability 1 − δ, V̂₁ is at most the policy's value, and the bound
oce-5.1-repaired holds.
Reference: docs/proofs/linear.md.
"""

import math

import numpy as np

from ocerl.algorithms.linear.doce_plsvi import MAX_BUDGETS, doce_fit
from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.run import LinearFit
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.tabular.induction import Ties
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Risk


def doce_plsvi_repaired(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    features: Features | None = None,
    seed: int = 0,
    ties: Ties = "random",
    bonus_scale: float = 1.0,
    ridge: float | None = None,
    max_budgets: int = MAX_BUDGETS,
) -> LinearFit:
    """Run the repaired Algorithm 3."""
    risk.require_oce("doce-plsvi-repaired")
    settings = (delta, seed, ties, bonus_scale, ridge)
    run = start("doce-plsvi-repaired", data, risk, features, *settings, shares=True)
    H, K = run.data.horizon, run.data.episodes
    # With shares the union is over a net of budgets, and the budgets between them cost 1.
    G = run.noise(functions=math.ceil(math.sqrt(K)) + 1) + (not run.listed)
    M = -run.u(np.arange(1, H + 1) - H)
    bonus = (1 + M) * math.sqrt(run.dimension * run.ridge) + M * G
    return doce_fit(run, bonus, run.certificate("oce-5.1-repaired"), max_budgets)
