"""Tables of the theorems' rates, and of their ratios."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from ocerl.base.errors import InputError
from ocerl.bounds import catalogue
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.statement import Statement
from ocerl.bounds.symbols import A, S, U, c_star, d, gain, h, kappa, n_star, rho, slope, theta
from ocerl.bounds.tables import growth
from ocerl.bounds.tables.cells import cell, row
from ocerl.bounds.tables.formats import Table
from ocerl.bounds.tables.growth import RISKS, rate, shown
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Entropic, Risk

Risks = Risk | str | Sequence[Risk | str]

_HORIZON = 10
"""The horizon at which growth in the risk's parameter is shown."""

UNRELIABLE = "A rate whose verdict is not “holds” must not be relied on."
NORMS = cell(U[h], " is the mean of ‖φ‖ at step h under π*, in the theorem's norm. ")


def covers(statement: Statement, risk: Risk) -> bool:
    """Whether the statement is about this risk."""
    return statement.under(risk) is not None


def listed(name: str, values: Any) -> list[Any]:
    """An option that takes one value or several, as a list."""
    several = list(values) if np.iterable(values) and not isinstance(values, str) else [values]
    if not several:
        raise InputError(f"{name} is empty; pass at least one value")
    return several


def _named(risk: Risk | str) -> tuple[str, Risk]:
    """A risk and its label. A family's bare name keeps its parameter symbolic."""
    for name, family in RISKS.items():
        if name.lower() == str(risk).strip().lower():
            return name, family
    return str(parse_risk(risk)), parse_risk(risk)


def theorems(*, risk: Risks | None = None) -> Table:
    """The rate of every theorem and repair under every utility, or under yours."""
    risks = RISKS if risk is None else dict(map(_named, listed("risk", risk)))
    rows = []
    for each in catalogue.statements():
        about = (each.id, each.verdict.value, each.side, each.objective)
        if risk is None and not each.family:
            rows.append(row(*about, "any u", each.rate))
        rows += [
            row(*about, name, shown(bound(each.id, chosen).rate))
            for name, chosen in risks.items()
            if covers(each, chosen)
        ]
    return Table(
        name="theorems",
        title="Every theorem under every utility",
        caption=cell(
            f"Suboptimality after K episodes, without constants and logarithms. {UNRELIABLE} "
            "The OCE paper's entropic risk has β < 0; the entropic paper takes both signs. ",
            *NORMS,
            slope(h),
            " is the left derivative of u, ε the step of the budget grid, ",
            n_star,
            " ≤ SA the number of pairs that π* can play at a step, and O the number of outcomes "
            "of an action. ",
            gain(sp.Symbol("R"), sp.Symbol("q")),
            " is u(R − b) − u(−b) at the OCE's largest maximiser b, for a gamble that pays 0 with "
            "probability q and otherwise R; ",
            rho,
            " and ",
            theta,
            " shape the hard models.",
        ),
        columns=row("Theorem", "Verdict", "Side", "Objective", "Risk", "Rate"),
        rows=tuple(rows),
    )


def gaps() -> Table:
    """Valid upper against valid lower bounds, and the gap that remains."""
    pairs = [
        *(("oce-3.1-repaired", _dynamic_lower_bound(name), name) for name in RISKS),
        *(("oce-3.2-repaired", "oce-4.1-repaired", name) for name in RISKS),
        ("ent-5.1-repaired", "oce-4.1-repaired", "entropic"),
    ]
    rows = []
    for upper, lower, name in pairs:
        above = rate(upper, RISKS[name], c_star=c_star, one_hot=True).subs(d, S * A)
        below = rate(lower, RISKS[name])
        orders = (
            growth.in_horizon(above),
            growth.in_horizon(below),
            growth.in_horizon(above / below),
            growth.in_aversion(above / below, horizon=_HORIZON),
            growth.in_sizes(above / below),
        )
        objective = catalogue.statement(upper).objective
        rows.append(row(objective, name, upper, lower, *map(shown, orders)))
    return Table(
        name="gaps",
        title="Upper against lower bounds",
        caption=cell(
            "Tabular models, as K grows. Every bound here holds. Each formula is an order of "
            "growth in one quantity with the others fixed, and a gap is upper over lower, so 1 "
            "means that they match. All match in K, and in C* for C* ≤ A. The gap in the risk's "
            f"parameter is for α → 0, |β| → ∞ or c → ∞ at H = {_HORIZON}. The entropic risk has "
            "β < 0, and its two objectives coincide. The last row uses one-hot features. "
            "oce-4.1-repaired is taken where it is strongest: at θ = α for CVaR, at θ = 1/(cH) for "
            "mean-variance, and at ρH = H − 2 and θ = exp(βρH) for the entropic risk."
        ),
        columns=row(
            *("Objective", "Risk", "Upper bound", "Lower bound", "Upper in H", "Lower in H"),
            *("Gap in H", "Gap in the parameter", "Gap in S, A"),
        ),
        rows=tuple(rows),
    )


def _dynamic_lower_bound(risk: str) -> str:
    """The entropic risk is time-consistent, so a static bound serves for it."""
    special = {"CVaR": "oce-iterated-cvar-lower", "entropic": "oce-4.1-repaired"}
    return special.get(risk, "oce-4.1-rate")


def objectives() -> Table:
    """The dynamic against the static objective."""
    pairs = [("oce-3.1", "oce-3.2"), ("oce-5.1", "oce-5.2")]
    rows = []
    for dynamic, static in [(a + end, b + end) for end in ("-repaired", "") for a, b in pairs]:
        verdicts = dict.fromkeys(catalogue.statement(x).verdict for x in (dynamic, static))
        for name, risk in RISKS.items():
            first, second = (
                growth.in_horizon(rate(claim, risk, kappa=kappa)) for claim in (dynamic, static)
            )
            ratio = sp.powsimp(first / second) if second != 0 else sp.oo
            orders = map(shown, (first, second, ratio))
            rows.append(row(dynamic, static, ", ".join(verdicts), name, *orders))
    return Table(
        name="objectives",
        title="Dynamic against static",
        caption=cell(
            "Orders of growth in H as K grows, with everything else fixed. The linear theorems "
            f"are in their closed form in κ. {UNRELIABLE}"
        ),
        columns=row("Dynamic", "Static", "Verdict", "Risk", "Dynamic in H", "Static in H", "Ratio"),
        rows=tuple(rows),
    )


def entropic() -> Table:
    """The OCE paper's entropic case against the entropic paper."""
    risk = RISKS["entropic"]
    reference = rate("ent-5.1", risk, kappa=kappa)
    rows = []
    for each in catalogue.statements():
        if each.norms:
            own = rate(each.id, risk, kappa=kappa)
            orders = (growth.in_horizon(own / reference), growth.order(own / reference, d))
            rows.append(row(each.id, each.verdict.value, _signs(each), *map(shown, (own, *orders))))
    return Table(
        name="entropic",
        title="The two papers under the entropic risk",
        caption=cell(
            "The linear theorems in their closed form in κ, without constants and logarithms. The "
            "last two columns give the growth of the rate over that of ent-5.1, at a fixed S; the "
            "repairs pay √S for their gain in d. The closed form "
            f"of ent-5.3 is its worst case; small variances improve it. {UNRELIABLE}"
        ),
        columns=row("Theorem", "Verdict", "Signs", "Rate", "Ratio in H", "Ratio in d"),
        rows=tuple(rows),
    )


def _signs(statement: Statement) -> str:
    return "both" if statement.family is Entropic else "β < 0"
