"""The backup of RSPVI and its variants, in a form that keeps its precision or says that it cannot.

For both signs of β, line 9 of the box is Q̂ = log(q)/β with
q = e^{βr̂}(1 + P̂ expm1(βV̂)) − sign(β)·γ‖φ‖/s_h. The box takes the logarithm of a q that may be
negative; here q is clipped first.
"""

import math
from dataclasses import dataclass

import numpy as np

from ocerl.algorithms.linear.q_function import QFunction, settled
from ocerl.base.arrays import Floats
from ocerl.mdp.linear_regression import ROUNDOFF, Ridge, columns_of, widths

_STEEP = -5
"""Below this βV, too little of e^{βV} is left in expm1(βV)."""


@dataclass(frozen=True, eq=False)
class ExponentialQ(QFunction):
    """Lines 7 to 9 of RSPVI's box."""

    coefficients: Floats
    """[*batch, d, 2], of r̂ and of the next value's exponential."""
    rounding: Floats
    """[*batch, d, 3], of those two and of the width."""
    anchor: Floats | None
    """c, as [*batch, d, 1]; see `exponential_backup`."""
    beta: float
    penalty: float
    """γ/s_h"""
    top: int
    """H + 1 − h"""

    def __call__(self, phi: Floats) -> Floats:
        z = phi @ self.whitener
        r, y = columns_of(z @ self.coefficients)
        n = widths(z)
        r_error, y_error, n_error = columns_of(np.abs(z, out=z) @ self.rounding)
        if self.anchor is not None:
            rest, slack = _unexplained(phi, self.anchor)
            y, y_error = y + rest, y_error + slack
        y_error = np.copysign(y_error, self.beta)
        low = self._q(r - r_error, y - y_error, n + n_error)
        high = self._q(r + r_error, y + y_error, n - n_error)
        return settled(low, high)

    def _q(self, r: Floats, y: Floats, n: Floats) -> Floats:
        beta, r = self.beta, r.clip(0, 1)
        with np.errstate(over="ignore", divide="ignore"):
            x = y - np.sign(beta) * self.penalty * n * np.exp(-beta * r)
            log = np.log1p(np.maximum(x, -1)) if self.anchor is None else np.log(np.maximum(x, 0))
        Q: Floats = np.clip(r + log / beta, 0, self.top)
        return Q


def exponential_backup(
    regression: Ridge, V: Floats, *, beta: float, penalty: float, top: int
) -> ExponentialQ:
    """Lines 5 and 6 of the box.

    Where e^{βV̂} is tiny, 1 + P̂ expm1(βV̂) cancels to nothing. For any c, with ρ = 1 − φᵀc, it
    equals ρ + φᵀΛ⁻¹(λc + Σ_k φ_k(e^{βV̂_k} − ρ_k)). Rounding the regression of 1 to whole numbers
    gives a c that makes ρ exactly 0 for one-hot features, and then nothing cancels.
    """
    exponent = beta * regression.step.at_next_state(V)[..., None]
    visits, W, anchor = regression.visits[..., None], regression.whitener, None
    if beta * (top - 1) > _STEEP:
        sums = regression.sums(np.expm1(exponent))
        sizes = abs(sums)
    else:
        anchor = np.rint(W @ regression.solve(visits))
        rest, slack = (x[..., None] for x in _unexplained(regression.features, anchor))
        sums = regression.sums(np.exp(exponent))
        sums, sizes = sums - visits * rest, sums + visits * slack / ROUNDOFF
    rewards = np.broadcast_to(regression.rewards, sums.shape)
    sums, sizes = (np.concatenate([rewards, x], axis=-1) for x in (sums, sizes))
    coefficients = regression.solve(sums)
    errors = [regression.rounding(sums, sizes, coefficients), regression.width_rounding]
    rounding = np.concatenate(errors, axis=-1)
    if anchor is not None:
        coefficients[..., 1:] += regression.ridge * W.mT @ anchor
        rounding[..., 1:2] += ROUNDOFF * regression.ridge * abs(W.mT) @ abs(anchor)
    return ExponentialQ(W, coefficients, rounding, anchor, beta, penalty, top)


def _unexplained(phi: Floats, anchor: Floats) -> tuple[Floats, Floats]:
    """ρ = 1 − φᵀc and its rounding. With entries of 0 and 1 alone, φᵀc is exact."""
    rest = 1 - (phi @ anchor)[..., 0]
    fractional = (abs(phi) * (phi != 1) @ abs(anchor))[..., 0]
    return rest, ROUNDOFF * (abs(rest) + fractional)


def own_ridge(beta: float) -> float:
    """λ = e^{−2|β|}, of Theorems 5.1 and 5.2."""
    return math.exp(-2 * abs(beta))
