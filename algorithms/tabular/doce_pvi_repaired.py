"""DOCE-PVI, repaired.

Problem: as for `doce_pvi`.
Algorithm: Algorithm 1, with its radius widened where needed to that of a total-variation ball,
which covers every V̂ and b at once. It is unchanged while 2^(S+1) ≤ (SAH/δ)³K⁴.
Guarantee: with probability 1 − δ, V̂₁ is at most the policy's value, and the bound
oce-3.1-repaired holds.
Reference: docs/proofs/tabular.md.
"""

import math

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.tabular.doce_pvi import doce_backup
from ocerl.algorithms.tabular.induction import TabularRun, Ties
from ocerl.base.errors import InputError
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Risk


def doce_pvi_repaired(
    data: Log | Counts,
    risk: Risk,
    *,
    delta: float,
    seed: int = 0,
    ties: Ties = "random",
    bonus_scale: float = 1.0,
) -> Fit:
    """Run the repaired Algorithm 1."""
    run = TabularRun("doce-pvi-repaired", data.counts(), risk, delta, seed, ties, bonus_scale)
    run.require_fixed_start()
    if run.shows_random_rewards:
        raise InputError(
            "doce-pvi-repaired assumes that each state and action pays one fixed reward, and the "
            "log's are random; use certified"
        )
    S, A, H, K = run.sizes
    printed = math.sqrt(2 * math.log(S * A * H * K / delta))
    ball = math.sqrt((S * math.log(2) + math.log(2 * S * A * H / delta)) / 2)
    guarantee = (
        f"With probability {1 - delta:g} the policy is worth at least this (oce-3.1-repaired), "
        f"given independent episodes, a fixed start, no states beyond these {S}, and one fixed "
        "reward in [0, 1] for each step, state and action."
    )
    return run.dynamic(doce_backup(run, max(printed, ball)), guarantee, valid=True)
