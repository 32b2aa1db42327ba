"""What the linear theorems share: the confidence radius and the condition on the constant c."""

import mpmath
from sympy import Expr, Float, log, sqrt

from ocerl.bounds.symbols import H, K, S, d, delta, named

_EVERY_FUNCTION = S * log(2)


def noise_radius(
    ridge: Expr | int, log_functions: Expr = _EVERY_FUNCTION, episodes: Expr = K
) -> Expr:
    """G, which bounds the regression's noise per unit of span, for exp(`log_functions`) functions.

    On S states, the 2^S indicator functions stand for every function.
    """
    volume = d * log(1 + episodes / (ridge * d))
    return named("G", sqrt(2 * log_functions + 2 * log(H / delta) + volume) / 2)


def least_constant(*, factor: float, offset: float) -> Expr:
    """The larger root of c² = factor·log c² + offset.

    The papers' conditions c² ≥ factor·log c² + offset hold from there on. They hold near c = 0
    too, but the proofs need c ≥ 1.
    """
    square = -factor * mpmath.lambertw(-mpmath.exp(-offset / factor) / factor, -1)
    return Float(mpmath.sqrt(square.real))
