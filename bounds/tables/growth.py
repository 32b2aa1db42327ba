"""How a theorem's rate grows with the horizon, the sizes and the risk's parameter."""

from typing import Any

import sympy as sp

from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.gamble import strongest
from ocerl.bounds.symbols import A, H, K, S, alpha, beta, c_star, epsilon, h, n_star, rho
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk

aversion = sp.Symbol("b", positive=True)
"""|β|, as a symbol that sympy can take limits in."""
c = sp.Symbol("c", positive=True)

RISKS: dict[str, Risk] = {
    "mean": Mean(),
    "CVaR": CVaR(alpha),
    "entropic": Entropic(-aversion),
    "mean-variance": MeanVariance(c),
}
"""The OCE paper's four risks, each with a symbol for its parameter."""

_HUGE = 10**9


def rate(claim: str, risk: Risk, **coverage: Any) -> sp.Expr:
    """A statement's own rate as K grows, with no budget grid and no rounding of sizes.

    A lower bound is taken at C* ≤ A and ρ = 1/2, or if it has a θ, where it is strongest.
    """
    shape = strongest(risk) if claim == "oce-4.1-repaired" else {rho: sp.S.Half}
    chosen = {epsilon: 0, n_star: S * A, **shape}
    whole = bound(claim, risk, **coverage).rate.replace(sp.floor, lambda x: x)
    whole = whole.xreplace({sp.Min(A, c_star): c_star}).xreplace(chosen)
    return sp.Add(*(term for term in sp.Add.make_args(whole) if not _falls_faster(term)))


def _falls_faster(term: sp.Expr) -> bool:
    return bool(term.as_independent(K, as_Add=False)[1] == 1 / K)


def in_horizon(expression: sp.Expr) -> sp.Expr:
    """The order of growth in H, with everything else fixed."""
    return order(expression.replace(sp.Sum, _long_sum), H)


def in_aversion(expression: sp.Expr, *, horizon: int) -> sp.Expr:
    """The order of growth as α → 0, |β| → ∞ or c → ∞, at a fixed horizon."""
    x = sp.Dummy(positive=True)
    written = expression.subs(H, horizon).doit()
    for symbol, far in ((alpha, 1 / x), (aversion, x), (c, x)):
        if written.has(symbol):
            return order(written.subs(symbol, far), x).subs(x, far.subs(x, symbol))
    return sp.S.One


def in_sizes(expression: sp.Expr) -> sp.Expr:
    """The order of growth in S, times that in A."""
    written = expression.subs(H, 4).doit()
    return order(written, S) * order(written, A)


def order(expression: sp.Expr, x: sp.Symbol) -> sp.Expr:
    """The leading term as x → ∞, without its coefficient, of a formula whose terms do not cancel.

    Terms and branches are compared at x = 10⁹, with every other symbol at 1/3.
    """
    if not expression.has(x):
        return sp.S.Zero if expression == 0 else sp.S.One
    far = dict.fromkeys(expression.free_symbols, sp.Float(1) / 3) | {x: sp.Float(_HUGE)}
    if isinstance(expression, sp.Add):
        orders = [order(term, x) for term in expression.args]
        return max(orders, key=lambda each: abs(each.xreplace(far)))
    if isinstance(expression, sp.Mul):
        return sp.powsimp(sp.Mul(*(order(factor, x) for factor in expression.args)))
    if isinstance(expression, sp.Piecewise):
        return order(next(value for value, when in expression.args if when.subs(far)), x)
    if isinstance(expression, sp.Min):
        return order(min(expression.args, key=lambda each: each.xreplace(far)), x)
    base, power = expression.as_base_exp()
    if power.has(x):
        return base ** sp.expand(power).as_independent(x, as_Add=True)[1]
    return order(base, x) ** power if power != 1 else expression


def _long_sum(term: sp.Expr, limits: sp.Tuple) -> sp.Expr:
    """An expression of the same order in H as a sum over steps that has no closed form."""
    if term.has(sp.Product) or any(x.exp.has(h) for x in term.atoms(sp.Pow, sp.exp)):
        return term.subs(h, H)  # The terms grow at least geometrically.
    # Mean-variance: all but the last few terms are on the utility's flat part.
    flat = term.replace(sp.Min, lambda *parts: next(x for x in parts if not x.has(h)))
    return sp.expand(sp.summation(flat, limits))


def shown(expression: sp.Expr) -> sp.Expr:
    """An expression in the papers' β."""
    return expression.xreplace({aversion: sp.Abs(beta)})
