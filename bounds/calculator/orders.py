"""Rates as an author would write them: with no constant, no logarithm and no dominated term.

One term dominates another if their ratio stays bounded at every corner of a wide range of each
symbol. The comparison is made on logarithms, as a term may be as large as exp(H²).
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cache, reduce
from itertools import product
from typing import Any

import numpy as np
import sympy as sp

from ocerl.bounds import symbols
from ocerl.bounds.symbols import H, K, alpha, aversion, beta, c, epsilon, gain, kappa, slope, u

_CONSTANT = 20
"""A ratio that never exceeds this counts as bounded. Across the ranges, √H varies 500-fold."""
_ANY, _SIZE, _FRACTION = (1e-30, 1, 1e30), (4, 1e6, 1e30), (1, 1e-6, 1e-30)
_RANGES = {
    H: (4, 100, 1e6),
    aversion: (1e-13, 1e-6, 1e-2, 1, 30),
    c: (1e-13, 1e-6, 1e-2, 1, 1e6),
    **dict.fromkeys([K, symbols.c_star, symbols.c_dagger, symbols.n_star], _SIZE),
    **dict.fromkeys([symbols.S, symbols.A, symbols.d, symbols.outcomes], _SIZE),
    **dict.fromkeys([alpha, kappa, epsilon, symbols.delta], _FRACTION),
    **dict.fromkeys([symbols.rho, symbols.theta], (0.5, 1e-6)),
}
_STEEP_RANGES = _RANGES | {alpha: (0.5, 1e-6, 1e-30), aversion: (1, 30), c: (1, 1e6)}
_BY_NAME = {symbol.name: symbol for symbol in _RANGES if symbol is not aversion}
_UNKNOWN = (u, slope, gain)


@dataclass(frozen=True)
class Regime:
    """The range of the symbols over which a rate holds.

    A `steep` risk is one with α ≤ 1/2, |β| ≥ 1 or c ≥ 1. There a geometric sum over the steps has
    the order of its largest term; elsewhere it is bounded by H times that.
    """

    steep: bool

    def order(self, expression: sp.Expr) -> sp.Expr:
        """The expression up to constant and logarithmic factors."""
        ours = {x: _BY_NAME.get(str(x), x) for x in expression.free_symbols}
        ours |= {x: -aversion for x in ours if str(x) == "beta"}
        ours |= {x: sp.Rational(x).limit_denominator() or x for x in expression.atoms(sp.Float)}
        plain = expression.xreplace(ours).replace(sp.floor, sp.Id).replace(sp.ceiling, sp.Id)
        found = _collected(self._terms(plain))
        return (
            sp.S.One
            if found != 0 and self._alike(found, 1)
            else found.xreplace({aversion: abs(beta)})
        )

    def dominated(self, small: sp.Expr, large: sp.Expr) -> bool:
        """Whether `small` is at most a constant times `large`."""
        ratio = sp.S(small / large).xreplace({abs(beta): aversion})
        return not (_corners(ratio, self.steep).real > np.log(_CONSTANT)).any()

    def decides(self, condition: Any) -> bool | None:
        """Whether an inequality holds throughout or nowhere; None if it is neither."""
        if not condition.is_Relational:
            return bool(condition) if condition in (sp.true, sp.false) else None
        met = _corners(condition.lts / condition.gts, self.steep).real <= 1e-9
        return bool(met.all()) if met.all() or not met.any() else None

    def _alike(self, first: sp.Expr, second: sp.Expr | int) -> bool:
        return self.dominated(first, second) and self.dominated(second, first)

    def _negative(self, node: sp.Expr) -> bool:
        """Whether it is negative at most corners. An unknown part counts as positive."""
        return bool(np.cos(np.nan_to_num(_corners(node, self.steep).imag)).mean() < 0)

    def _order(self, node: sp.Expr) -> sp.Expr:
        return sp.Add(*self._terms(node))

    def _terms(self, node: sp.Expr) -> list[sp.Expr]:
        """Products whose sum has the order of `node`, none of which dominates another."""
        kept: list[sp.Expr] = []
        for term in sorted(set(map(_tidy, self._all_terms(node))), key=sp.default_sort_key):
            if not any(self.dominated(term, other) for other in kept):
                kept = [other for other in kept if not self.dominated(other, term)] + [term]
        return kept

    def _all_terms(self, node: Any) -> list[sp.Expr]:
        if node.is_number or isinstance(node, sp.log):
            return [] if node == 0 else [sp.S.One]
        match node:
            case sp.Add() if any(map(self._negative, node.args)):
                return [node] if node.has(*_UNKNOWN) else self._difference(node)
            case sp.Add() | sp.Max():
                return [term for part in node.args for term in self._terms(part)]
            case sp.Mul() if node.could_extract_minus_sign() and node.has(*_UNKNOWN):
                return [node / abs(node.as_coeff_Mul()[0])]
            case sp.Mul():
                return [sp.Mul(*factors) for factors in product(*map(self._terms, node.args))]
            case sp.Pow(args=(base, power)) if power.is_number:
                terms = self._terms(base) if power > 0 else [self._order(base)]
                return [term**power for term in terms]
            case sp.sinh(args=(x,)):
                return self._difference(sp.exp(x) - 1)
            case sp.Min():
                return [self._least(list(map(self._order, node.args)))]
            case sp.Piecewise():
                return self._branches(node)
            case sp.Sum() if not node.has(*_UNKNOWN):
                return self._summed(node)
        return [sp.S.One if self._alike(node, 1) else node]

    def _difference(self, node: sp.Expr) -> list[sp.Expr]:
        """A sum with negative terms. They are dropped unless they cancel, as in exp(x) − 1."""
        node = sp.factor_terms(sp.expand(node, power_exp=False))
        if not node.is_Add:
            return self._terms(node)
        node = -node if self._negative(node) else node
        positive = sp.Add(*(x for x in node.args if not self._negative(x)))
        if self.dominated(positive, node):
            return self._terms(positive)
        if isinstance(positive, sp.exp) and len(node.args) == 2:
            small = self.dominated(positive.exp, 1)
            return self._terms(positive.exp) if small else [sp.exp(sp.factor(positive.exp)) - 1]
        if positive == 1 and isinstance(rest := 1 - node, sp.exp):
            return [self._least([sp.S.One, self._order(-rest.exp)])]
        return [node]

    def _least(self, options: list[sp.Expr]) -> sp.Expr:
        if 0 in options:
            return sp.S.Zero
        for option in options:
            if all(self.dominated(option, other) for other in options):
                return option
        return sp.Min(*options, evaluate=False)

    def _branches(self, node: sp.Piecewise) -> list[sp.Expr]:
        possible = [(x, when) for x, when in node.args if self.decides(when) is not False]
        if self.decides(possible[0][1]):
            return self._terms(possible[0][0])
        for terms in product(*(self._terms(x) for x, _ in possible)):
            if self._alike(node, least := self._least(list(terms))):
                return [least]
        return [sp.Piecewise(*((self._order(x), when) for x, when in possible))]

    def _summed(self, node: sp.Sum) -> list[sp.Expr]:
        """A sum over the steps, in terms of its first, middle and last terms."""
        ((step, _, last),) = node.limits
        term = node.function.replace(sp.Product, _by_mean_factor)

        def at(factor: sp.Expr, *steps: Any) -> list[sp.Expr]:
            return [x for each in steps for x in self._terms(factor.subs(step, each))]

        def settled(*options: sp.Expr) -> sp.Expr:
            """A minimum, or the one option that is the least at every step."""
            for option in options:
                pairs = product(options, (1, last / 2, last))
                if all(self.dominated(*sp.Tuple(option, x).subs(step, n)) for x, n in pairs):
                    return option
            return sp.Min(*options, evaluate=False)

        # A term that grows geometrically up to a cap may be largest at any step.
        capped = [x for x in term.atoms(sp.Min) if any(_grows(part, step) for part in x.args)]
        term = term.xreplace({x: settled(*x.args) for x in capped})
        if self.steep and not term.has(sp.Indexed, *capped):
            ends, middle = (
                at(term, 1, last - 1, last),
                [self._order(last) * x for x in at(term, last / 2)],
            )
            # A geometric sum leaves its middle terms behind only once H is large.
            long = sp.Tuple(sp.Add(*middle), sp.Add(*ends)).subs(H, H + 100)
            return ends if ends and self.dominated(*long) else ends + middle
        # Under given norms, the factors that weigh the steps very unequally stay in the sum.
        factors = sp.Mul.make_args(term)
        inside = [x for x in factors if x.is_Indexed or x.as_base_exp()[1].has(step)]
        inside = inside if term.has(sp.Indexed) else []
        largest = [at(x, 1, last / 2, last) for x in factors if x not in inside]
        rest = sp.Sum(_tidy(sp.Mul(*inside)), *node.limits) if inside else self._order(last)
        return [sp.Mul(*each) * rest for each in product(*largest)]


def leading(rate: sp.Expr) -> sp.Expr:
    """The terms of a rate that fall most slowly as K grows."""
    rate = rate.replace(lambda x: isinstance(x, sp.Min) and x.has(K), _falling)
    terms = sp.Add.make_args(rate)
    powers = [term.as_coeff_exponent(K)[1] for term in terms]
    return sp.Add(*(x for x, power in zip(terms, powers, strict=True) if power == max(powers)))


def episodes_order(rate: sp.Expr, regime: Regime) -> sp.Expr | None:
    """The K at which each term of a rate is down to `target`. None unless they are powers of K."""
    needs = []
    for term in sp.Add.make_args(rate):
        factor, power = (leading(term) if term.has(K) else term).as_coeff_exponent(K)
        if factor.has(K):
            return None
        if power.is_negative:
            needs.append((factor / symbols.target) ** (-1 / power))
    return regime.order(sp.Add(*needs)) if needs else None


def _collected(terms: list[sp.Expr]) -> sp.Expr:
    """The sum of the terms, with the common factor of those that fall alike drawn out."""
    kinds = defaultdict(list)
    for term in terms:
        powers = term.as_powers_dict()
        kinds[powers[K], powers[symbols.target], term.has(epsilon)].append(term)
    return sp.Add(*map(_factored, kinds.values()))


def _factored(terms: list[sp.Expr]) -> sp.Expr:
    common, each = sp.S.One, [term.as_powers_dict() for term in terms]
    for base in list(each[0]):
        powers = [sp.S(x[base]) for x in each]
        excess = [sp.expand(power - powers[0]) for power in powers]
        if all(powers) and all(x.is_number for x in excess):
            common *= base ** (powers[0] + min(excess))
    rest = sp.Add(*(_tidy(term / common) for term in terms))
    return _tidy(common * (sp.factor(rest) if len(terms) == 4 and not rest.has(sp.exp) else rest))


def _grows(node: sp.Expr, step: sp.Symbol) -> bool:
    return any(power.exp.has(step) for power in node.atoms(sp.Pow, sp.exp))


def _falling(least: sp.Min) -> sp.Expr:
    return next(x for x in least.args if x.has(K))


def _by_mean_factor(factor: sp.Expr, limits: sp.Tuple) -> sp.Expr:
    """A product of factors that are linear in the index is at most their mean to that power."""
    index, _, last = limits
    if factor.diff(index).has(index):
        return sp.Product(factor, limits)
    return factor.subs(index, (last + 1) / 2) ** last


def _tidy(term: sp.Expr) -> sp.Expr:
    """Merge the powers of each base."""
    merged = sp.Mul.make_args(sp.powsimp(term, combine="exp", deep=False))
    pairs = (factor.as_base_exp() for factor in merged)
    return sp.Mul(*((x.expand() if power.has(H) else x) ** sp.factor(power) for x, power in pairs))


@cache
def _corners(expression: sp.Expr, steep: bool) -> Any:
    """The complex logarithm of an expression, with an axis for each symbol or unknown part."""
    ranges, axes = _STEEP_RANGES if steep else _RANGES, dict[sp.Basic, Any]()

    def log(node: Any) -> Any:
        parts = map(log, node.args)
        match node:
            case sp.Expr(is_number=True):
                return np.log(complex(node)) if node.is_finite else np.complex128(np.inf)
            case sp.Mul():
                return sum(parts)
            case sp.Add():
                logs = list(parts)
                top = reduce(np.maximum, (x.real for x in logs))
                return top + np.log(sum(np.exp(x - top) for x in logs))
            case sp.Pow() | sp.exp():
                base, power = map(log, node.as_base_exp())
                return (base.real + 1j * np.pi * (np.cos(base.imag) < 0)) * np.exp(power).real
            case sp.Min() | sp.Max():
                return reduce(np.minimum if node.func is sp.Min else np.maximum, parts)
            case sp.Piecewise(args=(first, *rest)) if rest and first.cond.is_Relational:
                met = log(first.cond.lts / first.cond.gts).real <= 1e-9
                return np.where(met, log(first.expr), log(sp.Piecewise(*rest)))
        values = np.log(np.array(ranges.get(node, _ANY), dtype=complex))
        return axes.setdefault(node, values.reshape(-1, *[1] * len(axes)))

    with np.errstate(all="ignore"):
        return np.asarray(log(expression))
