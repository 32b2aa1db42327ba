"""VA-RSPVI as printed: Algorithm 2 of the entropic paper.

Problem: as for `rspvi`.
Algorithm: RSPVI on auxiliary episodes estimates the variance σ² of the next value, and RSPVI on
the main ones weighs each by 1/σ². Variances are held in units of R², R = e^{|β|H} − 1, which
would overflow; that multiplies λ by R² and γ by R.
Guarantee: Theorem 5.3, past its burn-in. It prints no constants; docs/proofs/entropic.md has them.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ocerl.algorithms.linear.exponential import own_ridge
from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.q_function import QFunction
from ocerl.algorithms.linear.rspvi import (
    chosen_gamma,
    past_burn_in,
    printed_gamma,
    rspvi_backup,
    rspvi_fit,
)
from ocerl.algorithms.linear.run import Cover, LinearFit, LinearRun
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.tabular.induction import Ties
from ocerl.base.arrays import Floats
from ocerl.base.errors import InputError, LimitError
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear_coverage import checked_beta, shift_and_scale
from ocerl.mdp.linear_regression import columns_of
from ocerl.mdp.log import Log
from ocerl.mdp.solve.induction import ObjectiveName
from ocerl.risk.utilities import Risk

_TOLERANCE = 1e-7
"""The most that rounding may move a weight, relative to its size."""


def va_rspvi(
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
    auxiliary: Log | Counts | None = None,
    sigma_floor: float | None = None,
    gamma: float | None = None,
) -> LinearFit:
    """Run Algorithm 2. With no `auxiliary` data, a log is halved at random; σ̲ is R/√d by default.

    `ridge` and `gamma` are those of the weighted regression, in the paper's units.
    """
    H, beta = data.horizon, checked_beta(risk, horizon=data.horizon)
    R, lam = math.expm1(abs(beta) * H), own_ridge(beta)
    if auxiliary is None:
        data, auxiliary = _halves(data, seed)
    elif not isinstance(auxiliary, Log | Counts) or auxiliary is data or auxiliary.horizon != H:
        raise InputError(f"auxiliary must be another log or count table, also of {H} steps")
    scaled_ridge = None if ridge is None else ridge * R * R
    run = start("va-rspvi", data, risk, features, delta, seed, ties, bonus_scale, scaled_ridge, lam)
    aside = start(
        "va-rspvi", auxiliary, risk, features, delta / 4, seed, ties, bonus_scale, lam, lam
    )
    _require_alike(run.data, aside.data, states=not callable(features))
    d, K = run.dimension, run.data.episodes
    floor = 1 / math.sqrt(d) if sigma_floor is None else sigma_floor / R
    if not 1e-100 < floor <= 1 + 1e-9:
        raise InputError(f"sigma_floor must be in (0, e^(|β|H) − 1 = {R:g}], not {sigma_floor}")
    variance = estimated_variance(aside, run.data, beta, floor)
    # ξ is at most 1/floor², which stands in for it, as no log reveals ξ.
    log = math.log(16 * H * K**2 / delta)
    volume = float(np.logaddexp(0, math.log(K / (floor**2 * d)) - math.log(run.ridge)))
    own = 3 * math.sqrt(d) + 8 * math.sqrt(2 * d * log * volume) + 4 * math.sqrt(2) * log / floor
    run, gamma = chosen_gamma(run, gamma, own)
    cover = past_burn_in("ent-5.3", "each of its two data sets")
    fit = rspvi_fit(run, beta, gamma * R, cover, objective, lambda h, phi: 1 / variance(h, phi))
    return replace(fit, bonus=fit.bonus / R)


def estimated_variance(
    run: LinearRun, main: Counts, beta: float, floor: float
) -> Callable[[int, Floats], Floats]:
    """Equation 6, over R²: from h and the features of `main`'s rows to σ̂_h²/R² ≥ `floor`²."""
    H, gamma = run.data.horizon, printed_gamma(run, beta, "5.2")
    moments = {}

    def backup(h: int, V: Floats) -> QFunction:
        regression = run.regression(h)
        f = shift_and_scale(regression.step.at_next_state(V), beta=beta, h=h + 1, horizon=H)
        f /= math.expm1(abs(beta) * H)
        sums = regression.sums(np.stack([f, f**2], axis=-1))
        fitted = regression.solve(sums)
        moments[h] = regression.whitener, fitted, regression.rounding(sums, sums, fitted)
        return rspvi_backup(run, beta, gamma, h, regression, V)

    def variance(h: int, phi: Floats) -> Floats:
        whitener, fitted, rounding = moments[h]
        z = phi @ whitener
        mean, square = columns_of((z @ fitted).clip(0, 1))
        mean_error, square_error = columns_of(abs(z) @ rounding)
        spread, error = square - mean**2, square_error + (2 * mean + mean_error) * mean_error
        clipped: Floats = np.maximum(floor**2, spread)
        unsure = spread + error > (1 + _TOLERANCE) * clipped
        if (unsure & (main.step(h).laws.totals > 0)).any():
            raise LimitError(
                f"rounding could move the variances of step {h}; use a milder β, a larger "
                "sigma_floor, or more auxiliary episodes"
            )
        return clipped

    run.fit(backup, np.full(H, gamma), Cover(""))
    return variance


def _require_alike(main: Counts, auxiliary: Counts, *, states: bool) -> None:
    """The same features must stand for the same actions, and if they are listed, states."""
    if auxiliary.batch not in ((), main.batch):
        raise InputError("the auxiliary counts must have the same trials as the main ones, or none")
    for kind in ("actions", "states") if states else ("actions",):
        if list(map(str, getattr(main, kind))) != list(map(str, getattr(auxiliary, kind))):
            raise InputError(
                f"the auxiliary data has other {kind} than the main data, or in another order; "
                "pass both as one log, which is then halved"
            )


def _halves(log: Log | Counts, seed: int) -> tuple[Log, Log]:
    if not isinstance(log, Log) or log.episodes < 2:
        raise InputError("va-rspvi can halve only a log of 2 or more episodes; pass auxiliary=")
    aside = np.random.default_rng(seed).permutation(log.episodes)[log.episode] % 2 == 1
    names = ("step", "state", "action", "reward", "next_state")
    main, auxiliary = (
        replace(log, **{name: getattr(log, name)[rows] for name in names})
        for rows in (~aside, aside)
    )
    return main, auxiliary
