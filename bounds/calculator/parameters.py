"""The calculator's keywords: what each means and which values it may take."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from typing import Any, cast

import numpy as np
import sympy as sp
from mpmath import mp

from ocerl.base.arrays import floats
from ocerl.base.errors import InputError, LimitError
from ocerl.bounds import symbols
from ocerl.bounds.calculator.numeric import Values, risk_symbols
from ocerl.bounds.statement import Statement
from ocerl.risk.arithmetic import multiprecision
from ocerl.risk.custom import Utility
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import CVaR, Entropic, MeanVariance, Risk

MAX_EXPONENT = 1000


@dataclass(frozen=True)
class Parameter:
    """A keyword's symbol, and its range. An end is allowed unless it is in `excluded`."""

    symbol: sp.Basic
    meaning: str
    low: float = 0
    high: float = math.inf
    excluded: tuple[float, ...] = (0,)

    def read(self, name: str, value: Any) -> Any:
        """Return an array, an exact number or a sympy expression, after checking its range."""
        if _is_symbolic(value):
            return value
        result: Any
        if isinstance(value, str) or np.isscalar(value) or not np.iterable(value):
            result = _exact(name, value)
            ends, whole = [Fraction(result.p, result.q)], result.is_Integer
        else:
            # Results are lazy, and the caller may reuse the array.
            result = floats(cast(Any, value), name).copy()
            if not result.size:
                raise InputError(f"{name} is empty; pass at least one value")
            ends = [result.min(), result.max()]
            whole = (
                not self.symbol.is_integer
                or np.asarray(value).dtype.kind in "iu"
                or (np.floor(result) == result).all()
            )
        for end in ends:
            if not self.low <= end <= self.high or end in (*self.excluded, math.inf):
                culprit = end if len(ends) > 1 else value
                raise InputError(f"{name} must be {self.meaning}, not {culprit}")
        if self.symbol.is_integer and not whole:
            raise InputError(f"{name} must be {self.meaning}, not a fraction")
        return result


def _is_symbolic(value: Any) -> bool:
    return isinstance(value, sp.Expr) and bool(value.free_symbols)


def _exact(name: str, value: Any) -> sp.Rational:
    """The number that `value` spells, so that 0.1 is 1/10 and 1e30 is 10³⁰."""
    try:
        text = str(value.evalf(30) if isinstance(value, sp.Expr) and value.args else value)
        if any(abs(Decimal(part).adjusted()) > MAX_EXPONENT for part in text.split("/")):
            raise OverflowError
        return sp.Rational(Fraction(text))
    except OverflowError:
        raise LimitError(f"{name} must lie within 1e±{MAX_EXPONENT}, not at {value}") from None
    except (ValueError, ArithmeticError):
        raise InputError(f"{name} must be a number such as 0.05 or 1e6, not {value!r}") from None


def _count(symbol: sp.Symbol, what: str) -> Parameter:
    return Parameter(symbol, f"the number of {what}, a whole number of at least 1", low=1)


def _fraction(symbol: sp.Symbol, what: str) -> Parameter:
    return Parameter(symbol, f"{what}, strictly between 0 and 1", high=1, excluded=(0, 1))


PARAMETERS = {
    "H": _count(symbols.H, "steps"),
    "S": _count(symbols.S, "states"),
    "A": _count(symbols.A, "actions"),
    "d": _count(symbols.d, "features"),
    "K": Parameter(symbols.K, "the number of episodes, at least 1", low=1),
    "c_star": Parameter(symbols.c_star, "the concentrability C*, finite and at least 1", low=1),
    "c_dagger": Parameter(symbols.c_dagger, "the tilted coverage C†, finite and at least 1", low=1),
    "c_clipped": Parameter(symbols.c_clipped, "the clipped concentrability, above 0"),
    "kappa": Parameter(
        symbols.kappa,
        "the least eigenvalue κ of the features' covariance, in (0, 1] (κ = 0 means that the log "
        "misses a direction)",
        high=1,
    ),
    "delta": _fraction(symbols.delta, "the probability of failure"),
    "epsilon": Parameter(symbols.epsilon, "the budget grid's step, in [0, 1]", high=1, excluded=()),
    "rho": _fraction(symbols.rho, "the share of the steps that pay"),
    "theta": _fraction(symbols.theta, "the hard family's chance of no reward"),
    "rounding": Parameter(
        symbols.rounding,
        "the most that a reward is rounded down, in [0, 1]",
        high=1,
        excluded=(),
    ),
    "n_star": _count(symbols.n_star, "state-action pairs that π* plays at a step"),
    "support": _count(symbols.n_star, "state-action pairs that π* plays at a step"),
    "outcomes": _count(symbols.outcomes, "pairs of next state and reward"),
    "c0": Parameter(symbols.c0, "the bonus's constant, above 0"),
    "sigma": Parameter(symbols.sigma, "the floor on standard deviations, above 0"),
    "xi": Parameter(symbols.xi, "the largest standardised squared deviation", excluded=()),
    "U": Parameter(symbols.U[symbols.h], "the mean norms, none negative", excluded=()),
    "U_max": Parameter(symbols.U_max[symbols.h], "the largest norms, none negative", excluded=()),
}


def free_risks(statement: Statement) -> dict[str, Risk]:
    """Each family of risks by name, with a symbol for its parameter."""
    beta = symbols.beta if statement.risk_seeking else sp.Symbol("beta", negative=True)
    return {
        "cvar": CVaR(symbols.alpha),
        "entropic": Entropic(beta),
        "mean-variance": MeanVariance(symbols.c),
    }


def read_risk(risk: Risk | str | None, statement: Statement) -> Risk | None:
    """The risk, checked against the statement. A family's bare name leaves its parameter free."""
    families = free_risks(statement)
    forms = (statement, *statement.cases)
    names = [name for name, each in families.items() if statement.under(each)]
    if risk is None:
        if statement.family is None:
            return None
        if len(forms) == 1 and names:
            return families[names[0]]
        raise InputError(f"{statement.id} depends on the risk; pass one, such as cvar:0.1")
    chosen = families.get(risk.strip().lower(), risk) if isinstance(risk, str) else risk
    chosen = parse_risk(chosen)
    if not statement.under(chosen):
        if any(isinstance(chosen, form.family or Risk) for form in forms):
            chosen.require_oce(statement.id)
        like = " or ".join(names) or "mean"
        raise InputError(f"{statement.id} is not about {chosen}; pass a risk like {like}")
    return chosen


def read_values(
    risk: Risk | None, statement: Statement, given: dict[str, Any]
) -> dict[sp.Basic, Any]:
    """Check the keywords, and return the value of each symbol that has one."""
    own = {
        symbol.name: Parameter(symbol, "a finite number other than 0", low=-math.inf)
        for symbol in risk_symbols(risk)
    }
    declared = statement.parts.free_symbols - {symbols.alpha, symbols.beta, symbols.c, symbols.h}
    extra = {str(x): Parameter(x, "a number above 0") for x in declared if x.is_Symbol}
    known = extra | PARAMETERS | own
    values = {}
    for name, value in given.items():
        if name not in known:
            raise InputError(f"unknown parameter {name!r}; pass some of {', '.join(known)}")
        values[known[name].symbol] = known[name].read(name, value)
    _check_symbolic(values)
    _check_norms(values)
    if own:
        _check_risk_range(risk, statement, values)
    return values | risk_values(risk)


def risk_values(risk: Risk | None) -> dict[sp.Basic, Any]:
    """What the statements' own α and β stand for under this risk."""
    named = {symbols.alpha: getattr(risk, "alpha", 1), symbols.beta: getattr(risk, "beta", 0)}
    named[symbols.c] = getattr(risk, "c", 0)
    return {key: sp.S(x) for key, x in named.items() if key not in risk_symbols(risk)}


def specific_risk(risk: Any, values: Values) -> Risk:
    """The risk with the one value that its parameter is given."""
    own = {x: values.get(x) for x in risk_symbols(risk)}
    if risk is None or not all(isinstance(x, sp.Number) for x in own.values()):
        raise InputError("C* depends on the risk; with a model, pass one risk, such as cvar:0.1")
    fields = {name: float(x.subs(own)) for name, x in vars(risk).items()} if own else {}
    specific: Risk = replace(risk, **fields) if own else risk
    return specific


def _check_symbolic(values: dict[sp.Basic, Any]) -> None:
    symbolic = {key: x for key, x in values.items() if _is_symbolic(x) and x is not key}
    for key, value in symbolic.items():
        if value.free_symbols & symbolic.keys():
            raise InputError(f"{key} = {value} is circular; write it in symbols of your own")


def _check_norms(values: dict[sp.Basic, Any]) -> None:
    """Take H from the norms' last axis, or hold the two against each other."""
    for key in [key for key in values if key.is_Indexed]:
        steps = np.shape(values[key])[-1:]
        if not steps or np.any(values.setdefault(symbols.H, sp.Integer(*steps)) != steps[0]):
            raise InputError(f"{key.base} must be an array whose last axis has the H steps")


def _check_risk_range(risk: Any, statement: Statement, values: dict[sp.Basic, Any]) -> None:
    """Let the risk itself check the least and the greatest values of its parameter."""
    own = {x: values.get(x, x) for x in risk_symbols(risk)}
    if any(map(_is_symbolic, own.values())):
        return
    for end in (np.min, np.max):
        read_risk(specific_risk(risk, {x: sp.S(end(value)) for x, value in own.items()}), statement)
    for symbol, value in own.items():
        if not np.all(value):
            raise InputError(f"{symbol} must not be 0; leave that point out of the grid")


def check_domain(risk: Risk | None, values: Values) -> None:
    """Refuse a utility such as log(1 + t), which is −∞ somewhere in [−H, H]."""
    horizon = values.get(symbols.H, symbols.H)
    if not isinstance(risk, Utility) or _is_symbolic(horizon):
        return
    lowest = -mp.mpf(int(np.max(horizon)))
    try:
        ends = [risk.u(lowest, multiprecision()), risk.slope(lowest, multiprecision())]
        finite = ends[0] < 0 < ends[1] and all(map(mp.isfinite, ends))
    except (TypeError, ZeroDivisionError):
        finite = False
    if not finite:
        raise InputError(
            f"{risk} or its slope is infinite at t = {int(lowest)}; pass a utility that is finite "
            "on [−H, H], or a smaller H"
        )
