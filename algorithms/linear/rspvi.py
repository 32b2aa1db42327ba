"""RSPVI as printed: Algorithm 1 of the entropic paper.

Problem: maximise the entropic value of a linear MDP, for either sign of β, from K episodes.
Algorithm: ridge regression of the shifted and scaled exponential value, less a bonus γ‖φ‖_{Λ⁻¹}.
Guarantee: Theorem 5.1, or with its smaller γ and past its burn-in, Theorem 5.2.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from ocerl.algorithms.linear.exponential import exponential_backup, own_ridge
from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.q_function import QFunction
from ocerl.algorithms.linear.run import Cover, LinearFit, LinearRun
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.tabular.induction import Ties
from ocerl.base.arrays import Floats
from ocerl.base.errors import InputError
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear_coverage import checked_beta, scale
from ocerl.mdp.linear_regression import Ridge
from ocerl.mdp.log import Log
from ocerl.mdp.solve.induction import ObjectiveName
from ocerl.risk.utilities import Risk

C = 33.077412
"""The root of Theorem 5.1's condition c ≥ 8√(7 + 2 log₂ c), rounded up."""


def rspvi(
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
    theorem: str = "5.1",
    gamma: float | None = None,
) -> LinearFit:
    """Run Algorithm 1 with the γ of `theorem`, or with `gamma` itself."""
    beta = checked_beta(risk, horizon=data.horizon)
    run = start(
        "rspvi", data, risk, features, delta, seed, ties, bonus_scale, ridge, own_ridge(beta)
    )
    covers = {"5.1": run.certificate("ent-5.1", all_states=False), "5.2": past_burn_in("ent-5.2")}
    if str(theorem) not in covers:
        raise InputError(f'theorem chooses γ; pass "5.1" or "5.2", not {theorem!r}')
    run, gamma = chosen_gamma(run, gamma, printed_gamma(run, beta, str(theorem)))
    return rspvi_fit(run, beta, gamma, covers[str(theorem)], objective)


def printed_gamma(run: LinearRun, beta: float, theorem: str) -> float:
    """c·d·R√ζ for Theorem 5.1 and 5R√(dζ) for Theorem 5.2, where R = e^{|β|H} − 1."""
    d, H, K = run.dimension, run.data.horizon, run.data.episodes
    zeta = math.log(3 * d * H * K / run.delta) + abs(beta)
    factor = C * d if theorem == "5.1" else 5 * math.sqrt(d)
    return factor * math.expm1(abs(beta) * H) * math.sqrt(zeta)


def chosen_gamma(run: LinearRun, gamma: float | None, own: float) -> tuple[LinearRun, float]:
    """The theorem's `own` γ, or the user's, which the run then records as a departure."""
    if gamma is None:
        return run, own
    if not 0 <= gamma < math.inf:
        raise InputError(f"gamma multiplies the bonus; pass a number of at least 0, not {gamma}")
    return replace(run, departures=(*run.departures, "a γ other than its own")), gamma


def past_burn_in(claim: str, data: str = "K") -> Cover:
    """The cover of a theorem whose burn-in depends on κ, which no log reveals."""
    return Cover(
        f"{claim} covers this run if the model is a linear MDP, κ > 0 and {data} is past the "
        f"burn-in (`ocerl bound {claim}`). The log cannot show that, so the value is not certified."
    )


def rspvi_backup(
    run: LinearRun, beta: float, gamma: float, h: int, regression: Ridge, V: Floats
) -> QFunction:
    """Lines 4 to 9 of the box."""
    H = run.data.horizon
    penalty = run.bonus_scale * gamma / scale(beta=beta, h=h, horizon=H)
    return exponential_backup(regression, V, beta=beta, penalty=penalty, top=H + 1 - h)


def rspvi_fit(
    run: LinearRun,
    beta: float,
    gamma: float,
    cover: Cover,
    objective: ObjectiveName,
    weigh: Callable[[int, Floats], Floats] | None = None,
) -> LinearFit:
    """Run the box. The entropic risk is time-consistent, so one policy serves both objectives."""

    def backup(h: int, V: Floats) -> QFunction:
        regression = run.regression(h, weigh and partial(weigh, h))
        return rspvi_backup(run, beta, gamma, h, regression, V)

    fit = run.fit(backup, np.full(run.data.horizon, run.bonus_scale * gamma), cover)
    return replace(fit, objective=objective, policy=replace(fit.policy, objective=objective))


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
