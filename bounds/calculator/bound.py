"""The bound calculator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from sympy import Integer

from ocerl.base.errors import InputError
from ocerl.bounds import catalogue
from ocerl.bounds.calculator import coverage
from ocerl.bounds.calculator.numeric import Values
from ocerl.bounds.calculator.parameters import check_domain, read_risk, read_values, specific_risk
from ocerl.bounds.calculator.reading import Reading
from ocerl.bounds.calculator.result import Bound
from ocerl.bounds.calculator.setting import Setting
from ocerl.bounds.statement import DETERMINISTIC_REWARDS, Statement
from ocerl.bounds.symbols import (
    WORST_CASES,
    A,
    S,
    U,
    U_max,
    c_dagger,
    c_star,
    d,
    epsilon,
    h,
    kappa,
    n_star,
    outcomes,
    rounding,
)
from ocerl.risk.utilities import Risk

if TYPE_CHECKING:
    from ocerl.mdp.model import MDP
    from ocerl.mdp.policy import MarkovPolicy


def bound(
    claim: catalogue.Claim,
    risk: Risk | str | None = None,
    *,
    model: MDP | None = None,
    logging_policy: MarkovPolicy | None = None,
    one_hot: bool = False,
    random_rewards: bool = False,
    **parameters: Any,
) -> Bound:
    """Evaluate a theorem, such as `oce-3.1`, and the repair that can be relied on in its place.

    Each keyword of `parameters.PARAMETERS` takes a number, an array or a sympy expression, and
    stays symbolic if it is left out. So does u if `risk` is left out; under `cvar`, `entropic` or
    `mean-variance` the risk's own parameter is the keyword `alpha`, `beta` or `c`.

    A linear theorem takes its data-dependent form if `U` is given, or else its closed form in
    `kappa`, or else that in `c_star`, which `one_hot` features sharpen.

    A `model` gives its sizes, and C* and κ under `logging_policy`, which is uniform by default.
    Its start and its rewards are held against the assumptions.
    """
    claimed = catalogue.statement(claim)
    chosen = read_risk(risk, claimed)
    claimed = claimed.under(chosen) or claimed
    given = {name: value for name, value in parameters.items() if value is not None}
    values = read_values(chosen, claimed, given)
    broken = {DETERMINISTIC_REWARDS} if random_rewards or "outcomes" in given else set()
    if model is not None:
        from ocerl.bounds.calculator.model import KnownModel

        objective = "static" if claimed.objective == "static" else "dynamic"
        problem = KnownModel(model, logging_policy, specific_risk(chosen, values), objective)
        values = problem.filled(values, claimed.norms)
        broken |= problem.broken(values.get(epsilon, 0))
        one_hot = one_hot or problem.one_hot
    elif logging_policy is not None:
        raise InputError("a logging policy acts on a model; pass the model too")
    check_domain(chosen, values)
    if one_hot:
        values.setdefault(d, S * A)

    def read(statement: Statement) -> Reading:
        statement = _form(statement.under(chosen) or statement, values, one_hot=one_hot)
        usual = WORST_CASES if statement.side == "upper" else {n_star: S * A, c_dagger: c_star}
        setting = Setting(chosen, {**usual, rounding: Integer(0), **statement.defaults, **values})
        return Reading(statement, setting, frozenset(broken))

    relied = claimed if claimed.sound or not claimed.repair else catalogue.statement(claimed.repair)
    if DETERMINISTIC_REWARDS in broken and relied.random_rewards:
        relied = catalogue.statement(relied.random_rewards)
    if outcomes in relied.defaults.keys() - values.keys() and not np.all(
        values.get(epsilon, 1) != 0
    ):
        raise InputError("random rewards are counted on the budget grid; pass an epsilon above 0")
    reading = read(claimed)
    return Bound(reading, reading if relied is claimed else read(relied))


def _form(statement: Statement, values: Values, *, one_hot: bool) -> Statement:
    """The form of a linear theorem that the given measure of coverage calls for."""
    if statement.norms is None:
        return statement
    if U[h] not in values and kappa in values:
        return coverage.in_kappa(statement, statement.norms)
    if U[h] not in values and c_star in values:
        return coverage.in_c_star(statement, statement.norms, one_hot=one_hot)
    return coverage.with_largest_norms(statement) if U_max[h] in values else statement
