"""Numbers and expressions in writing, and results as text and JSON."""

from __future__ import annotations

import math
from decimal import ROUND_CEILING, ROUND_FLOOR, Context
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from mpmath import mp

from ocerl.bounds import symbols
from ocerl.bounds.calculator.parameters import PARAMETERS

if TYPE_CHECKING:
    from ocerl.bounds.calculator.reading import Reading
    from ocerl.bounds.calculator.result import Bound

_LATEX_NAMES = {
    symbols.c_star: "C^{*}",
    symbols.n_star: "n^{*}",
    symbols.c_dagger: r"C^{\dagger}",
    symbols.c_clipped: r"C^{*}_{\mathrm{clip}}",
    symbols.outcomes: "O",
    symbols.sigma: r"\underline{\sigma}",
    symbols.U_max.label: r"\overline{U}",
}
_LEGEND = {
    symbols.slope: "du is the left derivative of u",
    symbols.gain: "Delta(R, q) = u(R − b) − u(−b) at the OCE's largest maximiser b, for a gamble "
    "that pays 0 with probability q and otherwise R",
    symbols.U: "U[h] is the mean of ‖φ‖ at step h under π*, in the theorem's norm",
}


def to_latex(expression: sp.Basic) -> str:
    """An expression in the papers' notation."""
    written: str = sp.latex(expression, symbol_names=_LATEX_NAMES)
    return written.replace(r"\operatorname{du}", "u'")


def jsonable(value: Any) -> Any:
    """Expressions, and numbers beyond the range of floats, become text; NaN becomes null."""
    if isinstance(value, np.ndarray | list):
        return [jsonable(each) for each in (value if isinstance(value, list) else value.tolist())]
    if isinstance(value, sp.Rational):
        return int(value) if value.is_Integer else jsonable(mp.mpf(value))
    if isinstance(value, sp.Float | mp.mpf):
        return float(value) if 1e-307 < abs(value) < 1e308 else mp.nstr(mp.mpf(value), 15)
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "inf"
    return str(value) if isinstance(value, sp.Basic) else value


def rounded(value: Any, *, up: bool, digits: int = 6) -> str:
    """A value in brief. A number is rounded in the direction that keeps a bound true."""
    if isinstance(value, np.ndarray):
        return np.array2string(value, threshold=8, precision=digits)
    if isinstance(value, sp.Basic):
        return str(value)
    mantissa, _, exponent = mp.nstr(mp.mpf(value), 15, min_fixed=-5, max_fixed=6).partition("e")
    short = Context(digits, ROUND_CEILING if up else ROUND_FLOOR).create_decimal(mantissa)
    return f"{short.normalize():f}" + (f"e{exponent}" if exponent else "")


def parameters(result: Bound) -> dict[str, Any]:
    """The value of each parameter that the result uses, defaults included."""
    used = {}
    for reading in (result.claimed, result.relied):
        setting, occurring = reading.setting, reading.statement.parts.atoms(sp.Symbol, sp.Indexed)
        for key, value in setting.values.items():
            if (
                key in occurring - {symbols.alpha, symbols.beta, symbols.c}
                or key in setting.risk_symbols
            ):
                derived = isinstance(value, sp.Basic) and value.args and not setting.missing(key)
                used[str(key).removesuffix("[h]")] = setting.value(key) if derived else value
    return {name: used[name] for name in (*PARAMETERS, *sorted(used)) if name in used}


def provenance(result: Bound) -> dict[str, Any]:
    """What a result is about, and what it rests on."""
    claimed, relied = result.claimed, result.relied
    return {
        "claim": claimed.statement.id,
        "source": claimed.statement.source,
        "side": claimed.statement.side,
        "verdict": str(result.verdict),
        "reason": claimed.statement.reason,
        "risk": str(claimed.setting.risk or "u"),
        "parameters": {name: jsonable(value) for name, value in parameters(result).items()},
        "valid_claim": relied.statement.id,
        "algorithm": result.algorithm,
        "objective": result.objective,
        "learner_delta": jsonable(result.learner_delta) if relied.upper else None,
        "assumptions": [each.text for each in relied.statement.assumptions],
        "failed": list(result.failed),
    }


def summary(result: Bound) -> dict[str, Any]:
    """Every part of a result."""
    return {
        "printed": jsonable(result.printed),
        "valid": jsonable(result.valid),
        "vacuous": jsonable(result.vacuous),
        **provenance(result),
        "printed_algorithm": result.claimed.statement.algorithm,
        "formula": str(result.formula),
        "rate": str(result.rate),
        "valid_formula": str(result.relied.formula),
        "valid_rate": str(result.relied.rate),
        "missing": list(result.missing),
    }


def values_line(result: Bound, *, but: str = "") -> str:
    """The parameters, in one line."""
    pairs = parameters(result).items()
    return ", ".join(f"{name} = {brief(value)}" for name, value in pairs if name != but)


def heading(result: Bound) -> list[str]:
    """The theorem, its verdict and the parameters."""
    statement, risk = result.claimed.statement, result.claimed.setting.risk
    values = values_line(result)
    return [
        f"{statement.id}: {statement.source}",
        f"Verdict: {statement.verdict}. {statement.reason}",
        f"Risk: {f'{risk}, the {risk.describe()}' if risk else 'any utility u'}",
        *([f"At: {values}"] if values else []),
    ]


def guarantee(result: Bound) -> str:
    """What `valid` bounds, in words."""
    relied = result.relied
    objective = "either" if result.objective == "both" else f"the {result.objective}"
    if not relied.upper:
        return f"the worst expected suboptimality of any learner, under {objective} objective"
    halved = "" if relied.statement.learner_delta == symbols.delta else " run at delta/2"
    return (
        f"the suboptimality of {result.algorithm}{halved}, under {objective} objective, "
        "with probability 1 − delta"
    )


def assumptions(reading: Reading, *, undecided: bool = True) -> list[str]:
    """A line for each assumption, marked where it fails or is undecided."""
    marks = dict.fromkeys(reading.failed, "FAILS: ")
    if undecided:
        marks |= {text: "undecided: " for text, met in reading.checks.items() if met is None}
    texts = [each.text for each in reading.statement.assumptions]
    return [f"{reading.statement.id} assumes:", *(f"  - {marks.get(x, '')}{x}" for x in texts)]


def text(result: Bound) -> str:
    """A result for the terminal."""
    claimed, relied, upper = result.claimed, result.relied, result.relied.upper
    lines = [*heading(result), ""]
    if claimed is not relied:
        lines += [f"printed  {rounded(result.printed, up=upper)}  ({warning(claimed)})"]
        lines += [*_formulas(claimed), *(f"  fails    {each}" for each in claimed.failed), ""]
    if result.valid is None:
        lines += ["valid    none, as an assumption fails or is undecided"]
    else:
        note = "  (vacuous: it says nothing)" if result.vacuous is True else ""
        lines += [f"valid    {rounded(result.valid, up=upper)}{note}"]
    lines += [f"  bounds   from {'above' if upper else 'below'} {guarantee(result)}"]
    lines += [*_formulas(relied), "", *assumptions(relied)]
    shown = sp.Tuple(claimed.formula, relied.formula)
    lines += [f"Here {line}." for symbol, line in _LEGEND.items() if shown.has(symbol)]
    if result.missing:
        lines += [f"Left symbolic: {', '.join(result.missing)}. Pass them to get a number."]
    return "\n".join(lines)


def scientific(number: str) -> str:
    """A written number such as 1.5e+9, in LaTeX."""
    mantissa, _, exponent = number.partition("e")
    return rf"{mantissa} \times 10^{{{int(exponent)}}}" if exponent else mantissa


def brief(value: Any) -> str:
    """A parameter's value."""
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}"
    if getattr(value, "free_symbols", None):
        return str(value)
    return str(mp.nstr(mp.mpf(value), 8)).replace(".0e", "e").removesuffix(".0")


def _formulas(reading: Reading) -> list[str]:
    order = "Õ" if reading.upper else "Ω"
    return [f"  formula  {reading.formula}", f"  rate     {order}({reading.rate})"]


def warning(claimed: Reading) -> str:
    """What stands beside a number that is not the valid one."""
    statement = claimed.statement
    return f"{'does not apply' if statement.sound else statement.verdict}: do not rely on it"
