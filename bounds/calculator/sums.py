"""Closed forms of the sums and products over steps that the papers' utilities give."""

from __future__ import annotations

import sympy as sp


def closed_sum(term: sp.Expr, limits: sp.Tuple) -> sp.Expr:
    """Σ term, closed if it runs from 1 and is a polynomial plus geometric series."""
    index, first, last = limits
    if first != 1:
        return sp.Sum(term, limits)
    if term.has(sp.Indexed, sp.Product, sp.Min, sp.Piecewise) or _has_nonlinear_power(term, index):
        return sp.Sum(term, limits)
    closed = sp.S.Zero
    for part in sp.Add.make_args(sp.expand(term, power_exp=False)):
        constant, varying = part.as_independent(index, as_Add=False)
        base, power = varying.as_base_exp()
        if not part.has(index):
            closed += part * last
        elif base == index and power.is_Integer and power > 0:
            closed += sp.expand(constant * _faulhaber(power, last))
        elif base == sp.E:
            closed += constant * _geometric(power, index, last)
        else:
            return sp.Sum(term, limits)
    return sp.factor_terms(closed)


def closed_product(factor: sp.Expr, limits: sp.Tuple) -> sp.Expr:
    """Π factor, closed if the factor is constant or an exponential."""
    index, first, last = limits
    if not factor.has(index):
        return factor ** (last - first + 1)
    if isinstance(factor, sp.exp):
        return sp.exp(closed_sum(factor.exp, limits))
    return sp.Product(factor, limits)


def _has_nonlinear_power(term: sp.Expr, index: sp.Symbol) -> bool:
    powers = (sp.expand_mul(each.exp) for each in term.atoms(sp.exp))
    return any((power - power.coeff(index) * index).expand().has(index) for power in powers)


def _faulhaber(power: sp.Integer, last: sp.Expr) -> sp.Expr:
    """1^power + ... + last^power."""
    return (sp.bernoulli(power + 1, last + 1) - sp.bernoulli(power + 1, 1)) / (power + 1)


def _geometric(power: sp.Expr, index: sp.Symbol, last: sp.Expr) -> sp.Expr:
    """Σ exp(power), for a power that is linear in the index."""
    rate, ends = power.coeff(index), (sp.S.One, last + 1)
    if rate.could_extract_minus_sign():
        rate, ends = -rate, (last, sp.S.Zero)
    first, beyond = (sp.exp(sp.expand_mul(power.xreplace({index: end}))) for end in ends)
    return (beyond - first) / (sp.exp(rate) - 1)
