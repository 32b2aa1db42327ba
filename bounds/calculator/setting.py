"""A risk and some parameters, put into an expression: a number, a grid or a smaller expression."""

from __future__ import annotations

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from mpmath import mp

from ocerl.base.errors import InputError, LimitError
from ocerl.bounds import gamble
from ocerl.bounds.calculator.numeric import DIGITS, Evaluator, Values, risk_symbols
from ocerl.bounds.calculator.sums import closed_product, closed_sum
from ocerl.bounds.symbols import H, Named, gain, h, i, slope, u, unnamed
from ocerl.risk import arithmetic
from ocerl.risk.custom import Utility
from ocerl.risk.utilities import Risk

_t = sp.Dummy("t", positive=True)
_MOST_PIECES = 3
MAX_BITS = 2**40
"""Past 2 to this power, the rounding of an exponent spoils the leading digits."""


class Setting:
    """The risk (None leaves u symbolic) and the values given to symbols.

    With `open_sums`, expressions keep their sums over the steps as they are.
    """

    def __init__(self, risk: Risk | None, values: Values, *, open_sums: bool = False) -> None:
        self.risk, self.open_sums = risk, open_sums
        self.values = {key: value for key, value in values.items() if value is not key}
        self.risk_symbols = risk_symbols(risk)
        self._missing: dict[sp.Basic, set[str]] = {}

    @cached_property
    def shape(self) -> tuple[int, ...]:
        """The shape of the grid; () at a single point."""
        arrays = {key: x for key, x in self.values.items() if isinstance(x, np.ndarray)}
        shapes = {key: x.shape[:-1] if key.is_Indexed else x.shape for key, x in arrays.items()}
        try:
            return np.broadcast_shapes(*shapes.values())
        except ValueError:
            listed = ", ".join(f"{key} {shape}" for key, shape in shapes.items())
            raise InputError(
                f"the grids' shapes do not broadcast: {listed}; give each its own axis, as in "
                "K=ks[:, None]"
            ) from None

    @cached_property
    def evaluator(self) -> Evaluator:
        """The arithmetic for this setting: numpy on a grid, and mpmath at a point."""
        ops = arithmetic.FLOATS if self.shape else arithmetic.multiprecision()
        return Evaluator(self.risk, self.values, ops)

    def missing(self, node: sp.Basic) -> set[str]:
        """The names of what must still be given for `node` to be a number."""
        if node not in self._missing:
            self._missing[node] = self._find_missing(node)
        return self._missing[node]

    def _find_missing(self, node: sp.Basic) -> set[str]:
        if node in self.values:
            value = self.values[node]
            return self.missing(value) if isinstance(value, sp.Basic) else set()
        if node.is_Indexed or node.is_Symbol:
            return {node.base.name if node.is_Indexed else node.name}
        parts = list(node.args)
        if isinstance(node, u | slope | gain):
            parts += self.risk_symbols if self.risk else [sp.Symbol("risk")]
        names = set().union(*map(self.missing, parts))
        if isinstance(node, sp.Sum | sp.Product):
            names.discard(node.variables[0].name)
        return names

    def require(self, node: sp.Basic, purpose: str, *, free: Set[str] = frozenset()) -> None:
        """Refuse a setting in which `node` lacks anything but the `free` names."""
        if names := sorted(self.missing(node) - free):
            listed = ", ".join("kappa or c_star" if name == "U" else name for name in names)
            raise InputError(f"{purpose} needs numbers; pass {listed}")

    def known_parts(self, node: sp.Basic) -> Iterator[sp.Basic]:
        """The largest parts of `node` in which nothing is missing."""
        if not self.missing(node):
            yield from [node] if isinstance(node, sp.Expr) else []
        elif not isinstance(node, sp.Sum):
            for part in node.args:
                yield from self.known_parts(part)

    def number(self, node: sp.Basic) -> Any:
        """The value of `node`, in which nothing is missing."""
        with mp.workdps(DIGITS), np.errstate(all="ignore"):
            number = self.evaluator(node)
        if isinstance(number, mp.mpf) and MAX_BITS < mp.mag(number) < mp.inf:
            raise LimitError("this bound is beyond 2^(2^40); pass a smaller H or a milder risk")
        return number

    def value(self, node: sp.Basic) -> Any:
        """An array on a grid, an expression if anything is missing, and otherwise a float.

        A number beyond the range of floats is an `mpmath.mpf`.
        """
        if self.shape:
            self.require(node, "a grid")
            grid = self.number(node)
            return grid if np.shape(grid) == self.shape else np.full(self.shape, grid)
        if self.missing(node):
            return self.expression(node)
        number = self.number(node)
        beyond = abs(number) > 1e308 or 0 < abs(number) < 1e-307
        return number if beyond else float(number)

    def holds(self, condition: sp.Basic) -> Any:
        """Whether the condition is met, for each point of a grid; None if that is undecided."""
        if condition is sp.true:
            return True
        return None if self.missing(condition) else self.number(condition)

    def expression(self, node: Any) -> Any:
        """`node` with what is known put in, and with its sums closed where that is simple."""
        if node.is_Symbol or node.is_Indexed:
            return self.expression(self.values[node]) if node in self.values else node
        if isinstance(node, Named):
            return self.expression(node.value)
        if node.is_Atom or node.is_number:
            return node
        if isinstance(node, sp.Expr) and not self.missing(node):
            return _as_sympy(self.number(node))
        if isinstance(node, sp.Sum) and node.atoms(sp.Indexed) & self.values.keys():
            return self._written_out(node)
        if isinstance(node, gain) and self.risk and not isinstance(self.risk, Utility):
            return self.expression(gamble.closed_gain(self.risk, *node.args))
        if isinstance(node, u | slope) and self._has_formula:
            return self._utility(node)
        parts = [self.expression(part) for part in node.args]
        if isinstance(node, sp.Sum) and not self.open_sums:
            return closed_sum(*parts)
        if isinstance(node, sp.Product):
            return closed_product(*parts)
        if isinstance(node, sp.Min | sp.Max):
            return sp.nan if sp.nan in parts else node.func(*parts, evaluate=False)
        return node.func(*parts)

    @cached_property
    def _has_formula(self) -> bool:
        """Whether to write u out. One of many pieces would be unreadable, and slow in sympy."""
        if self.risk is None or (isinstance(self.risk, Utility) and not self.risk.formula):
            return False
        pieces = [sum(len(x.args) for x in _one_side(self.risk, s).atoms(sp.Min)) for s in (1, -1)]
        return max(pieces) <= _MOST_PIECES

    def _utility(self, node: sp.Expr) -> sp.Expr:
        """Write out u or its slope, on the side of 0 on which the argument lies."""
        (argument,) = node.args
        ends = [unnamed(argument).subs({H: 9, h: step, i: step}) for step in (1, 9)]
        sign = next((x for x in (1, -1) if all((x * end).is_nonnegative for end in ends)), None)
        if sign is None:
            return node.func(self.expression(argument))
        body = _one_side(self.risk, sign)
        if node.func == slope:
            if body.has(sp.Min):
                return slope(self.expression(argument))
            body = sign * body.diff(_t)
        return Setting(None, {**self.values, _t: sign * argument}).expression(body)

    def _written_out(self, node: sp.Sum) -> sp.Expr:
        """A sum over given norms U_h that still has symbols in it, term by term."""
        (norm,) = node.atoms(sp.Indexed)
        weight = self.expression(node.function / norm)
        terms = (x * weight.subs(h, step).doit() for step, x in enumerate(self.values[norm], 1))
        return sp.Add(*terms)


@lru_cache(maxsize=16)
def _one_side(risk: Risk, sign: int) -> sp.Expr:
    """u(sign·t) for t > 0. Only a user's slope, which is not wanted here, takes a branch."""
    ops = replace(arithmetic.symbols(), minimum=_lesser, if_positive=lambda *_: sp.S.Zero)
    return sp.S(risk.u(sign * _t, ops))


def _lesser(x: sp.Expr, y: sp.Expr) -> sp.Expr:
    """Min, without sympy's comparison of every pair, which takes seconds on many pieces."""
    if (x - y).is_nonpositive or (x - y).is_nonnegative:
        return x if (x - y).is_nonpositive else y
    return sp.Min(*(x.args if isinstance(x, sp.Min) else [x]), y, evaluate=False)


def _as_sympy(number: Any) -> sp.Expr:
    if abs(number) < 1e15 and abs(number - round(number)) <= 1e-40 * abs(number):
        return sp.Integer(round(number))
    return sp.Float(number, 15)
