"""The value of a sympy expression: by mpmath at one point, and by numpy on a grid."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from ocerl.base.arrays import Floats
from ocerl.base.errors import InputError, LimitError
from ocerl.bounds import gamble
from ocerl.bounds.calculator.scratch import apply, combine, is_scratch, protected
from ocerl.bounds.calculator.wide import WIDE, Wide
from ocerl.bounds.symbols import H, Named, gain, h, i, slope, total, u
from ocerl.risk.arithmetic import FLOATS, Arithmetic, multiprecision
from ocerl.risk.custom import Utility
from ocerl.risk.utilities import Risk

DIGITS = 60
LONGEST_PRECISE_SUM = 200
"""Longer sums over h are made with the mantissas of floats and unbounded exponents."""
MAX_HORIZON = 10**6
MAX_GRID_TERMS = 10**9
_TERMS_AT_ONCE = 1 << 15

Values = Mapping[sp.Basic, Any]
"""For each symbol, an array or an expression. U[h] has an array whose last axis is h."""


def _each(function: Any, arguments: int = 1) -> Any:
    return np.frompyfunc(function, arguments, 1)


PRECISE = Arithmetic(
    number=lambda x: np.atleast_1d(_each(mp.convert)(x)),
    exp=_each(mp.exp),
    expm1=_each(mp.expm1),
    log=_each(mp.log),
    minimum=np.minimum,
    maximum=np.maximum,
    if_positive=FLOATS.if_positive,
)
"""Arrays of mpmath numbers."""


class Evaluator:
    """Evaluates expressions in one arithmetic, and remembers all but the largest parts.

    In mpmath, call it under `mp.workdps(DIGITS)`.
    """

    def __init__(self, risk: Risk | None, values: Values, ops: Arithmetic) -> None:
        self.risk: Any = risk
        self.values, self.ops = values, ops
        self.memory: dict[sp.Basic, Any] = {}
        self._stepwise: Evaluator | None = None
        # Ties, as in ⌊0.3·10⌋ or 1 − 1/20 ≤ 0.95, must not fall to rounding.
        self._slack = 1e-15 if ops is FLOATS else 10.0 ** (5 - DIGITS)

    def __call__(self, expression: sp.Basic) -> Any:
        if expression in self.memory:
            return self.memory[expression]
        value = self._compute(expression)
        if not is_scratch(value):
            self.memory[expression] = value
        return value

    def _compute(self, node: Any) -> Any:
        ops, arguments = self.ops, map(self, node.args)
        if node in self.values:
            value = self.values[node]
            return self(value) if isinstance(value, sp.Basic) else protected(ops.number(value))
        match node:
            case sp.Rational():
                return ops.number(Fraction(node.p, node.q))
            case sp.Float() | sp.NumberSymbol():
                return ops.number(mp.mpf(node.evalf(DIGITS)))
            case sp.Add(args=(one, term)) if _is_expm1(one, term):
                return self(-one) * ops.expm1(self(term.as_coeff_Mul()[1].exp))
            case sp.Add():
                return combine(np.add, arguments)
            case sp.Mul() | sp.Pow():
                return self._product(node)
            case sp.exp():
                return apply(ops.exp, *arguments)
            case sp.log():
                return apply(ops.log, *arguments)
            case sp.Abs():
                return abs(*arguments)
            case sp.Min():
                return combine(ops.minimum, arguments)
            case sp.Max():
                return combine(ops.maximum, arguments)
            case sp.floor():
                floor = np.floor if ops is FLOATS else mp.floor
                return floor(self._nudged(*arguments))
            case sp.LessThan() | sp.GreaterThan():
                return self(node.lts) <= self._nudged(self(node.gts))
            case sp.StrictLessThan() | sp.StrictGreaterThan():
                return self._nudged(self(node.lts)) < self(node.gts)
            case sp.Piecewise():
                (then, condition), (otherwise, _) = node.args
                return np.where(self(condition), self(then), self(otherwise))[()]
            case Named():
                return self(node.args[1])
            case sp.Product() if node.limits[0][2] == H - 1:
                return self(sp.exp(total(sp.log(node.function.subs(i, h))))) / self(
                    node.function.subs(i, H)
                )
            case sp.Product():
                return _earlier_products(self(node.function))
            case sp.Sum():
                return self._grid_sum(node) if ops is FLOATS else self._point_sum(node)
            case u() | slope():
                return self._utility(node.func, *arguments)
            case gain() if isinstance(self.risk, Utility):
                return ops.number(gamble.searched_gain(self.risk, *arguments))
            case gain():
                return self(gamble.closed_gain(self.risk, *node.args))
        raise InputError(f"the calculator cannot evaluate {node}; pass a number in its place")

    def _nudged(self, x: Any) -> Any:
        return x * (self.ops.number(1) + self._slack)

    def _product(self, node: sp.Expr) -> Any:
        """Multiply the factors that share a power before raising them to it."""
        groups: dict[sp.Expr, tuple[list[Any], list[Any]]] = {}
        for factor in sp.Mul.make_args(node):
            base, power = factor.args if factor.is_Pow else (factor, sp.S.One)
            inverse = power.is_Number and power < 0
            above, below = groups.setdefault(-power if inverse else power, ([], []))
            (below if inverse else above).append(self(base))
        factors = []
        for power, (above, below) in groups.items():
            value = combine(np.multiply, above or [self(sp.S.One)])
            if below:
                value = apply(np.divide, value, combine(np.multiply, below))
            factors.append(value if power == 1 else apply(np.power, value, self(power)))
        product = combine(np.multiply, factors)
        # As on a grid, √(S − 2) at S = 1 is NaN.
        return mp.nan if isinstance(product, mp.mpc) else product

    def _utility(self, which: sp.FunctionClass, t: Any) -> Any:
        function, ops = self.risk.u if which == u else self.risk.slope, self.ops
        if not isinstance(self.risk, Utility):
            # The risk's own parameter may be a symbol, with a value or a grid of them here.
            return function(t, replace(ops, number=lambda x: self(sp.S(x))))
        if self.risk.formula:
            return function(t, ops)
        return ops.number(function(t.floats() if isinstance(t, Wide) else t)[()])

    def _point_sum(self, node: sp.Sum) -> Any:
        if self._stepwise is None:
            steps = _steps(self(H))
            ops = PRECISE if len(steps) <= LONGEST_PRECISE_SUM else WIDE
            self._stepwise = Evaluator(self.risk, {**self.values, h: steps, i: steps}, ops)
        with np.errstate(all="ignore"):
            terms = self._stepwise(node.function) + 0 * self._stepwise(h)
            return terms.sum()

    def _grid_sum(self, node: sp.Sum) -> Any:
        """Sum once for each value of the parameters that occur in the terms."""
        parts = node.atoms(sp.Symbol, sp.Indexed) | risk_symbols(self.risk)
        given = {part: self(part) for part in parts & self.values.keys()}
        rows = {part: x if part.is_Indexed else x[..., None] for part, x in given.items()}
        shape = np.broadcast_shapes(*(x.shape[:-1] for x in rows.values()))
        if not shape:
            with mp.workdps(DIGITS):
                return np.float64(Evaluator(self.risk, self.values, multiprecision())(node))
        if all(x.ndim == 1 for part, x in rows.items() if part != H):
            horizons = given[H].astype(np.intp)
            table = np.zeros(len(_steps(horizons.max())) + 1)
            present = np.flatnonzero(np.bincount(horizons.ravel()))
            table[present] = self._row_sums(node, {H: present[:, None]})
            return table[horizons]
        flat = {
            part: np.broadcast_to(x, (*shape, x.shape[-1])).reshape(-1, x.shape[-1])
            for part, x in rows.items()
            if x.ndim > 1
        }
        return self._row_sums(node, flat).reshape(shape)

    def _row_sums(self, node: sp.Sum, rows: Mapping[sp.Basic, Any]) -> Floats:
        """The sum for each row of parameters, in blocks that fit the processor's cache."""
        count, longest = len(next(iter(rows.values()))), len(_steps(np.max(self(H))))
        if count * longest > MAX_GRID_TERMS:
            raise LimitError(
                f"this grid has {count:,} sums of {longest:,} terms, and the limit is "
                f"{MAX_GRID_TERMS:,} terms in all; pass fewer values of H or of the risk"
            )
        sums, size = np.empty(count), max(1, _TERMS_AT_ONCE // longest)
        for start in range(0, count, size):
            block = {part: x[start : start + size] for part, x in rows.items()}
            horizon = block[H] if H in block else self(H)
            steps = _steps(np.max(horizon))
            inner = Evaluator(self.risk, {**self.values, **block, h: steps, i: steps}, FLOATS)
            terms = np.where(steps <= horizon, inner(node.function), 0)
            sums[start : start + size] = terms.sum(axis=-1)
        # No term is negative, so that NaN, from ∞ − ∞, marks an overflow.
        return np.where(np.isnan(sums), np.inf, sums)


def risk_symbols(risk: Risk | None) -> set[sp.Symbol]:
    """The symbols in a risk's parameter."""
    parameters = vars(risk).values() if risk else ()
    return {x for each in parameters if isinstance(each, sp.Basic) for x in each.free_symbols}


def _steps(horizon: Any) -> Floats:
    if horizon > MAX_HORIZON:
        raise LimitError(f"sums over the steps stop at H = {MAX_HORIZON:,}; pass a smaller H")
    return np.arange(1.0, int(horizon) + 1)


def _is_expm1(one: sp.Expr, term: sp.Expr) -> bool:
    coefficient, rest = term.as_coeff_Mul()
    return isinstance(rest, sp.exp) and one.is_Number and one == -coefficient


def _earlier_products(factors: Any) -> Any:
    if isinstance(factors, Wide):
        return factors.earlier_products()
    first = np.ones_like(factors[..., :1])
    return np.cumprod(np.concatenate([first, factors[..., :-1]], axis=-1), axis=-1)
