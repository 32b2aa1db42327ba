"""RSPVI with a smaller bonus. Theorem 5.1 holds, so this sharpens it.

Problem: as for `rspvi`.
Algorithm: Algorithm 1 with γ = R(2√d + G). Where the features do not list the states, each step
regresses on its own share of the episodes.
Guarantee: with probability 1 − δ, V̂₁ is at most the policy's value, and the bound
ent-5.1-repaired holds. It needs no coverage and no burn-in.
Reference: docs/proofs/entropic.md.
"""

import math

from ocerl.algorithms.linear.exponential import own_ridge
from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.rspvi import rspvi_fit
from ocerl.algorithms.linear.run import LinearFit
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.tabular.induction import Ties
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear_coverage import checked_beta
from ocerl.mdp.log import Log
from ocerl.mdp.solve.induction import ObjectiveName
from ocerl.risk.utilities import Risk


def rspvi_repaired(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    features: Features | None = None,
    seed: int = 0,
    objective: ObjectiveName = "dynamic",
    ties: Ties = "random",
    bonus_scale: float = 1.0,
    ridge: float | None = None,
) -> LinearFit:
    """Run Algorithm 1 with the sharper γ."""
    beta = checked_beta(risk, horizon=data.horizon)
    settings = (delta, seed, ties, bonus_scale, ridge, own_ridge(beta))
    run = start("rspvi-repaired", data, risk, features, *settings, shares=True)
    R = math.expm1(abs(beta) * data.horizon)
    gamma = R * (2 * math.sqrt(run.dimension) + run.noise(functions=1))
    return rspvi_fit(run, beta, gamma, run.certificate("ent-5.1-repaired"), objective)
