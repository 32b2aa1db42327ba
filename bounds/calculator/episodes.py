"""The least number of episodes at which a bound reaches a target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp
from mpmath import mp

from ocerl.base.errors import InputError
from ocerl.bounds import catalogue
from ocerl.bounds.calculator import display
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.calculator.coverage import ONE_HOT
from ocerl.bounds.calculator.numeric import DIGITS, Evaluator
from ocerl.bounds.calculator.parameters import Parameter
from ocerl.bounds.calculator.reading import Reading
from ocerl.bounds.calculator.result import Bound
from ocerl.bounds.gamble import strongest
from ocerl.bounds.symbols import A, H, K, S, c_star, kappa, rho, theta
from ocerl.risk.arithmetic import multiprecision
from ocerl.risk.utilities import Entropic, MeanVariance, Risk

EXACT_BITS = 140
"""Below 2 to this power, about 10⁴², the answer is exact; above, it is rounded up."""
_ROUNDED_BITS = 48
_LARGEST_EXPONENT = 2**64
_LOWER_BOUNDS = ("oce-4.1-repaired", "oce-4.1-rate", "oce-iterated-cvar-lower")
_TARGET = Parameter(sp.Symbol("target"), "the suboptimality to reach, above 0")


@dataclass(frozen=True, repr=False)
class EpisodesNeeded:
    """How many episodes suffice, and how many every learner needs.

    `episodes` is the least K at which `bound.valid` is at most `target`, or None if there is no
    such K. With fewer than `necessary`, every learner's expected suboptimality exceeds `target`
    on some tabular model of this size, by `necessary_claim`; both are None if no lower bound says
    so. A count beyond the range of floats is an `mpmath.mpf`. If the claim is itself a lower bound,
    `episodes` is `necessary`.
    """

    bound: Bound
    target: float
    episodes: Any
    necessary: Any
    necessary_claim: str | None

    def summary(self) -> dict[str, Any]:
        """Everything, as data that JSON can hold."""
        return {
            "episodes": _written(self.episodes),
            "necessary": display.jsonable(self.necessary),
            "necessary_claim": self.necessary_claim,
            "target": self.target,
            **display.provenance(self.bound),
        }

    def __int__(self) -> int:
        if self.episodes is None:
            raise InputError(self._obstacle())
        return int(self.episodes)

    def __repr__(self) -> str:
        relied = self.bound.relied
        lines = [*display.heading(self.bound), f"Target: {self.target:g}", ""]
        if self.episodes is None:
            lines += [f"episodes   none: {self._obstacle()}"]
        elif relied.upper:
            lines += [
                f"episodes   {_brief(self.episodes, up=True)}, by {relied.statement.id}",
                f"  the least K at which its bound on {display.guarantee(self.bound)}, is within "
                "the target",
            ]
        if self.necessary is None:
            lines += ["necessary  unknown: no valid lower bound reaches this target here"]
        else:
            lines += [
                f"necessary  {_brief(self.necessary, up=False)}, by {self.necessary_claim}",
                "  with fewer, every learner's expected suboptimality exceeds the target on some "
                "model",
            ]
        return "\n".join([*lines, "", *display.assumptions(relied, undecided=False)])

    def _obstacle(self) -> str:
        if failed := self.bound.relied.failed:
            return f"no valid bound applies, as it would need that {'; '.join(failed)}"
        if not self.bound.relied.upper:
            return "the lower bound does not exceed the target at any K where it applies"
        return "the bound stays above the target at every K; pass a smaller epsilon"


def episodes_needed(
    claim: str, risk: Risk | str | None = None, *, target: float, **parameters: Any
) -> EpisodesNeeded:
    """Invert `bound(claim, risk, K=..., **parameters).valid`, burn-ins included."""
    goal = _TARGET.read("target", target)
    if parameters.get("K") is not None or parameters.get("U") is not None:
        raise InputError("the number of episodes is the unknown; pass neither K nor U")
    result = bound(claim, risk, **parameters)
    relied = result.relied
    if relied.setting.shape or not isinstance(goal, sp.Rational):
        raise InputError("episodes are counted at one point at a time; pass numbers, not arrays")
    relied.setting.require(relied.statement.parts, "counting episodes", free={"K"})
    with mp.workdps(DIGITS):
        if not relied.upper:
            count = _necessary(relied, goal)
            return EpisodesNeeded(result, float(goal), count, count, count and relied.statement.id)
        needs = [(_necessary(each, goal), each.statement.id) for each in _lower_bounds(relied)]
        necessary, source = max((need for need in needs if need[0]), default=(None, None))
        return EpisodesNeeded(result, float(goal), _sufficient(relied, goal), necessary, source)


def _sufficient(upper: Reading, goal: sp.Rational) -> Any:
    if upper.failed:
        return None
    expression, *conditions = upper.statement.parts
    count = 1
    # Each condition holds from some K on, and a burn-in is searched only if it is the one to bind.
    for condition in (sp.Le(expression, goal, evaluate=False), *reversed(conditions)):
        if count and not (reached := _test(upper, condition))(count):
            _, count = _least(reached)
    return count


def _necessary(lower: Reading, goal: sp.Rational) -> Any:
    """One more than the last K at which the lower bound applies and exceeds the goal.

    Smaller K need not meet its burn-in, as a learner can always ignore episodes.
    """
    if lower.failed:
        return None
    expression, *conditions = lower.statement.parts
    last, _ = _least(_test(lower, sp.Le(expression, goal, evaluate=False)))
    return last + 1 if last and _test(lower, *conditions)(last) else None


def _lower_bounds(upper: Reading) -> list[Reading]:
    """The valid lower bounds for the same risk, objective and sizes."""
    setting, risk = upper.setting, upper.setting.risk
    sizes = sp.Tuple(H, S, A, c_star)
    if risk is None or not risk.is_oce or setting.missing(sizes):
        return []
    # A linear class holds the hard tabular models if one-hot features fit and κ is left free.
    if upper.statement.norms and (kappa in setting.values or not setting.holds(ONE_HOT.condition)):
        return []
    keys = {*sizes, rho, theta, *setting.risk_symbols}
    given = {str(key): value for key, value in setting.values.items() if key in keys}
    tried = [(claim, given) for claim in _LOWER_BOUNDS]
    if isinstance(risk, Entropic | MeanVariance) and not given.keys() & {"rho", "theta"}:
        best = {str(key): x.subs(setting.values) for key, x in strongest(risk).items()}
        if best["rho"].is_positive and best["theta"].is_number and best["theta"] < sp.S.Half:
            best["theta"] = max(float(best["theta"]), 1e-300)
            tried.append(("oce-4.1-repaired", given | best))
    statements = [(catalogue.statement(claim), parameters) for claim, parameters in tried]
    return [
        bound(each.id, risk, **parameters).relied
        for each, parameters in statements
        if isinstance(risk, each.family or Risk)
        and (each.objective in ("both", upper.statement.objective) or risk.time_consistent)
    ]


def _test(reading: Reading, *conditions: sp.Basic) -> Callable[[Any], bool]:
    """Whether all the conditions hold at a given K. What does not vary is computed once."""
    setting = reading.setting
    fixed = {
        node: setting.number(node)
        for condition in conditions
        for node in setting.known_parts(condition)
    }

    def test(count: Any) -> bool:
        evaluator = Evaluator(setting.risk, {**setting.values, K: count}, multiprecision())
        evaluator.memory.update(fixed)
        return all(evaluator(each) for each in conditions if each is not sp.true)

    return test


def _least(reached: Callable[[Any], bool]) -> tuple[Any, Any]:
    """The last count found to fall short and the first found to reach; (0, None) if none does."""
    if reached(1):
        return 0, 1
    top = 1
    while not reached(mp.ldexp(1, top)):
        top *= 4
        if top > _LARGEST_EXPONENT:
            return 0, None
    exponent = _bisect(lambda n: reached(mp.ldexp(1, n)), top // 4, top)
    bits = exponent if exponent <= EXACT_BITS else _ROUNDED_BITS
    shift = exponent - bits
    leading = _bisect(lambda n: reached(mp.ldexp(n, shift)), 2 ** (bits - 1), 2**bits)
    if exponent < 1024:
        return leading - 1 << shift, leading << shift
    return mp.ldexp(leading - 1, shift), mp.ldexp(leading, shift)


def _bisect(reached: Callable[[int], bool], short: int, enough: int) -> int:
    """The least integer that reaches. The standard library's bisection stops at 2⁶³."""
    while enough - short > 1:
        middle = (short + enough) // 2
        short, enough = (short, middle) if reached(middle) else (middle, enough)
    return enough


def _written(count: Any) -> Any:
    return display.rounded(count, up=True, digits=12) if isinstance(count, mp.mpf) else count


def _brief(count: Any, *, up: bool) -> str:
    return f"{count:,}" if count < 10**15 else display.rounded(count, up=up)
