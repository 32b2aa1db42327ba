"""DOCE-PLSVI as printed: Algorithm 3 of the OCE paper.

Problem: maximise the dynamic OCE of a linear MDP, from K logged episodes.
Algorithm: ridge regressions of the reward, and of u(V̂ − b) for every b, less a bonus.
Guarantee: Theorem 5.1, which is refuted; see `doce_plsvi_repaired`.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from ocerl.algorithms.linear.features import Features
from ocerl.algorithms.linear.q_function import QFunction, settled
from ocerl.algorithms.linear.run import Cover, LinearFit, LinearRun
from ocerl.algorithms.linear.start import start
from ocerl.algorithms.linear.supremum import Supremum, supremum
from ocerl.algorithms.tabular.induction import Ties
from ocerl.base.arrays import Floats, whole
from ocerl.base.limits import require_room
from ocerl.mdp.counts import Counts
from ocerl.mdp.linear_regression import widths
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Risk

C = 26.418489
"""The large root of Theorem 5.1's condition 12 log(64c²) + 46 ≤ c²/4, rounded up."""
MAX_BUDGETS = 512

_COVER = Cover("No guarantee: Theorem 5.1 of the OCE paper is refuted (`ocerl verify oce-5.1`).")


def doce_plsvi(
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
    """Run Algorithm 3. Past `max_budgets` distinct next values, b is on a grid of that many."""
    risk.require_oce("doce-plsvi")
    run = start("doce-plsvi", data, risk, features, delta, seed, ties, bonus_scale, ridge)
    d, H, K = run.dimension, run.data.horizon, run.data.episodes
    h, zeta = np.arange(1, H + 1), math.log(2 * d * H * K / delta)
    return doce_fit(run, C * d * (1 + run.u(H - h)) * math.sqrt(zeta), _COVER, max_budgets)


@dataclass(frozen=True, eq=False)
class DynamicQ(QFunction):
    """Lines 7 to 9 of the box."""

    theta: Floats
    supremum: Supremum
    bonus: float
    top: int

    @property
    def columns(self) -> int:
        return int(self.supremum.coefficients.shape[-1])

    def __call__(self, phi: Floats) -> Floats:
        z = phi @ self.whitener
        estimate = (z @ self.theta)[..., 0]
        rest = estimate - self.bonus * widths(z)
        return settled(*(np.clip(rest + best, 0, self.top) for best in self.supremum(z)))


def doce_fit(run: LinearRun, bonus: Floats, cover: Cover, max_budgets: int) -> LinearFit:
    """Run the box with bonus[h − 1] as its β."""
    H, bonus = run.data.horizon, run.bonus_scale * bonus
    most, errors = whole(max_budgets, "max_budgets", least=2), np.zeros(H)
    require_room(most, "max_budgets", "pass fewer", limit=1_000_000)
    run.u(1 - H)  # the least target, which must be inside floating-point range

    def backup(h: int, V: Floats) -> QFunction:
        regression = run.regression(h)
        theta, v = regression.solve(regression.rewards), regression.step.at_next_state(V)
        best, errors[h - 1] = supremum(run.risk, regression, v, H - h, most)
        return DynamicQ(regression.whitener, theta, best, bonus[h - 1], H - h + 1)

    fit = run.fit(backup, bonus, cover)
    if not errors.any():
        return fit
    note = (
        f" The maximum over b is on a grid of {most} budgets, which can only lower it, by at most "
        f"{errors.max():.3g}·‖φ‖ in the norm of Λ⁻¹."
    )
    return replace(fit, guarantee=fit.guarantee + note, grid_error=errors)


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
