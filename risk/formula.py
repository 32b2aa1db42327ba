"""Arithmetic in one variable t, parsed from text and never run as code."""

import ast
from fractions import Fraction
from functools import reduce
from typing import Any

from ocerl.base.errors import InputError, LimitError
from ocerl.risk.arithmetic import Arithmetic

MAX_CHARACTERS = 400
MAX_DEPTH = 40
MAX_POWER = 100
"""The largest product of the exponents along any chain of nested powers."""

_GRAMMAR = "write it with t, numbers, + - * / ^, exp, log, sqrt, abs, min and max"
Jet = tuple[Any, Any]
"""A value, and its left derivative in t."""


class Formula:
    """A parsed expression, which gives its value and left derivative in any arithmetic."""

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise LimitError(f"a utility may have {MAX_CHARACTERS} characters; shorten it")
        self.text = text.strip()
        try:
            self._tree = ast.parse(self.text.replace("^", "**"), mode="eval").body
        except (SyntaxError, ValueError, MemoryError):
            raise InputError(f"the utility {self.text!r} is not arithmetic; {_GRAMMAR}") from None
        _check(self._tree, depth=0, power=1)

    def __call__(self, t: Any, ops: Arithmetic) -> Jet:
        value, slope = _jet(self._tree, t, ops)
        return value, slope + 0 * t


def _constant(node: ast.expr) -> Fraction | None:
    """The value of a literal such as 2, -0.5 or 1/3."""
    match node:
        case ast.Constant(value=int() | float() as x) if type(x) is not bool and x < 1e308:
            return Fraction(repr(x))
        case ast.UnaryOp(ast.USub(), inner) if (value := _constant(inner)) is not None:
            return -value
        case ast.BinOp(a, ast.Div(), b) if (top := _constant(a)) and (bottom := _constant(b)):
            return top / bottom
    return None


def _check(node: ast.expr, *, depth: int, power: float) -> None:
    if depth > MAX_DEPTH or power > MAX_POWER:
        raise LimitError(
            f"a utility may nest {MAX_DEPTH} deep, with powers up to {MAX_POWER}; simplify it"
        )
    parts: list[ast.expr]
    match node:
        case ast.Name(id="t"):
            parts = []
        case ast.Constant() if _constant(node) is not None:
            parts = []
        case ast.UnaryOp(ast.USub() | ast.UAdd(), operand):
            parts = [operand]
        case ast.BinOp(left, ast.Pow(), right):
            parts = [left, right]
            power *= max(1, abs(float(_constant(right) or 1)))
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div(), right):
            parts = [left, right]
        case ast.Call(ast.Name(id="exp" | "log" | "sqrt" | "abs"), [argument], []):
            parts = [argument]
        case ast.Call(ast.Name(id="min" | "max"), [_, _, *_] as arguments, []):
            parts = list(arguments)
        case _:
            raise InputError(f"a utility cannot contain {ast.unparse(node)!r}; {_GRAMMAR}")
    for part in parts:
        _check(part, depth=depth + 1, power=power)


def _jet(node: ast.expr, t: Any, ops: Arithmetic) -> Jet:
    if (constant := _constant(node)) is not None:
        return ops.number(constant), ops.number(0)
    match node:
        case ast.UnaryOp(sign, operand):
            a, da = _jet(operand, t, ops)
            return (-a, -da) if isinstance(sign, ast.USub) else (a, da)
        case ast.BinOp(left, ast.Pow(), right) if (n := _constant(right)) is not None:
            return _power(_jet(left, t, ops), n, ops)
        case ast.BinOp(left, operator, right):
            return _binary(operator, _jet(left, t, ops), _jet(right, t, ops), ops)
        case ast.Call(ast.Name(id=name), arguments):
            return _call(name, [_jet(argument, t, ops) for argument in arguments], ops)
    return t, ops.number(1)


def _power(base: Jet, n: Fraction, ops: Arithmetic) -> Jet:
    a, da = base
    if n.denominator == 1:
        return a ** int(n), int(n) * a ** (int(n) - 1) * da if n else 0 * da
    exponent = ops.number(n)
    return a**exponent, exponent * a ** (exponent - 1) * da


def _binary(operator: ast.operator, left: Jet, right: Jet, ops: Arithmetic) -> Jet:
    (a, da), (b, db) = left, right
    match operator:
        case ast.Add():
            return a + b, da + db
        case ast.Sub():
            return a - b, da - db
        case ast.Mult():
            return a * b, da * b + a * db
        case ast.Div():
            return a / b, (da - a / b * db) / b
    value = ops.exp(b * ops.log(a))
    return value, value * (db * ops.log(a) + b * da / a)


def _call(name: str, arguments: list[Jet], ops: Arithmetic) -> Jet:
    def least(left: Jet, right: Jet) -> Jet:
        (a, da), (b, db) = left, right
        at_tie = ops.maximum(da, db)
        return ops.minimum(a, b), ops.if_positive(b - a, da, ops.if_positive(a - b, db, at_tie))

    a, da = arguments[0]
    match name:
        case "exp":
            return ops.exp(a), ops.exp(a) * da
        case "log":
            return ops.log(a), da / a
        case "sqrt":
            return _power((a, da), Fraction(1, 2), ops)
        case "min":
            return reduce(least, arguments)
        case "abs":
            arguments = [(a, da), (-a, -da)]
    value, slope = reduce(least, [(-b, -db) for b, db in arguments])
    return -value, -slope
