"""A parameter as it is typed: a number, or arithmetic in the sizes. It is never run as code."""

from __future__ import annotations

import ast
import operator
import re
from decimal import Decimal
from fractions import Fraction
from typing import Any

import sympy as sp

from ocerl.base.errors import InputError, LimitError
from ocerl.bounds.symbols import A, H, K, S, d

MAX_POWER_OF_TEN = 1000
_MAX_CHARACTERS, _MAX_POWER = 40, 10
_SIZES = {size.name: size for size in (H, S, A, K, d)}
_OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def names_a_size(value: Any) -> bool:
    """Whether this is text in which H, S, A, K or d stands as a word, as in 1/H."""
    return isinstance(value, str) and not _SIZES.keys().isdisjoint(re.findall(r"\w+", value))


def exact(name: str, value: Any) -> sp.Rational:
    """The number that `value` spells, so that 0.1 is 1/10 and 1e30 is 10³⁰."""
    try:
        text = str(value.evalf(30) if isinstance(value, sp.Expr) and value.args else value)
        if any(abs(Decimal(part).adjusted()) > MAX_POWER_OF_TEN for part in text.split("/")):
            raise OverflowError
        return sp.Rational(Fraction(text))
    except OverflowError:
        raise LimitError(f"{name} must lie within 1e±{MAX_POWER_OF_TEN}, not at {value}") from None
    except (ValueError, ArithmeticError):
        raise InputError(f"{name} must be a number such as 0.05 or 1e6, not {value!r}") from None


def in_sizes(name: str, text: str) -> sp.Expr:
    """The expression that text such as 1/H, S*A or H^-0.5 spells."""

    def built(node: ast.expr) -> sp.Expr:
        match node:
            case ast.Name(id=size) if size in _SIZES:
                return _SIZES[size]
            case ast.Constant(value=int() | float() as number):
                return exact(name, number)
            case ast.UnaryOp(ast.USub(), operand):
                return -built(operand)
            case ast.BinOp(ast.Name() as base, ast.Pow(), power):
                if (abs(built(power)) - _MAX_POWER).is_nonpositive:
                    return built(base) ** built(power)
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](built(left), built(right))
        raise SyntaxError

    try:
        if len(text) <= _MAX_CHARACTERS:
            found = built(ast.parse(text.strip().replace("^", "**"), mode="eval").body)
            if not found.has(sp.zoo, sp.nan):
                return found
    except (SyntaxError, ValueError):
        pass
    raise InputError(
        f"{name} must be a number, or short arithmetic in {', '.join(_SIZES)} such as 1/H or "
        f"2*S^2, not {text!r}"
    )
