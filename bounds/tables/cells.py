"""The content of a table's cell: text and mathematics, kept apart."""

from dataclasses import dataclass

import sympy as sp

from ocerl.bounds.calculator.display import to_latex


@dataclass(frozen=True)
class Math:
    """A formula, as LaTeX and as one line of plain text."""

    latex: str
    plain: str


Cell = tuple[str | Math, ...]
"""Pieces to be set one after the other. A string is text, whatever characters it holds."""


def cell(*pieces: str | Math | sp.Basic) -> Cell:
    """A cell in which each sympy expression is typeset."""
    return tuple(
        Math(_latex(piece), str(piece)) if isinstance(piece, sp.Basic) else piece
        for piece in pieces
    )


def row(*contents: str | Math | sp.Basic | Cell) -> tuple[Cell, ...]:
    """A cell for each of the contents; a tuple is a cell already."""
    return tuple(each if isinstance(each, tuple) else cell(each) for each in contents)


def _latex(expression: sp.Basic) -> str:
    if not isinstance(expression, sp.Add | sp.Mul):
        return to_latex(expression)
    return " + ".join(map(_term, expression.as_ordered_terms())).replace("+ -", "-")


def _term(term: sp.Expr) -> str:
    """Write a term's square roots under one sign, as papers do and sympy does not."""
    factors = sp.Mul.make_args(term)
    roots = [x for x in factors if x.is_Pow and abs(x.exp) == sp.S.Half]
    if len(roots) < 2:
        return to_latex(term)
    rest = sp.Mul(*(x for x in factors if x not in roots))
    before, after = map(_factor, rest.as_independent(sp.Sum, sp.Piecewise, as_Add=False))
    return rf"{before} \sqrt{{{to_latex(sp.Mul(*(x**2 for x in roots)))}}} {after}".strip()


def _factor(factor: sp.Expr) -> str:
    written = "" if factor == 1 else to_latex(factor)
    return rf"\left({written}\right)" if factor.is_Add else written
