"""One statement, read at the user's parameters."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import sympy as sp

from ocerl.bounds.calculator.parameters import free_risks, risk_values
from ocerl.bounds.calculator.setting import Setting
from ocerl.bounds.statement import Assumption, Statement
from ocerl.bounds.symbols import H, delta, h
from ocerl.risk.utilities import Risk


@dataclass(frozen=True)
class Reading:
    """A statement's number, formula and assumptions, whatever its verdict.

    `broken` holds the assumptions that are known to fail, for instance from a model.
    """

    statement: Statement
    setting: Setting
    broken: frozenset[Assumption]

    @property
    def upper(self) -> bool:
        """Whether it bounds the suboptimality from above."""
        return self.statement.side == "upper"

    @cached_property
    def value(self) -> Any:
        """The bound: a number, a grid, or an expression in what was not given."""
        return self.setting.value(self.statement.expression)

    @cached_property
    def formula(self) -> sp.Expr:
        """The explicit formula under this risk, with every size left as a symbol."""
        return _under(self.setting.risk, self.statement.expression)

    @cached_property
    def rate(self) -> sp.Expr:
        """The formula without its constants and logarithms. The risk's parameter is a symbol."""
        risk = self.setting.risk
        if not self.setting.risk_symbols:
            risk = free_risks(self.statement).get(str(risk).partition(":")[0], risk)
        return _under(risk, self.statement.rate)

    @property
    def exact_rate(self) -> sp.Expr:
        """The statement's rate under this risk, with nothing simplified away."""
        return self.rate

    @cached_property
    def checks(self) -> dict[str, Any]:
        """For each assumption that can be checked, whether it is met; None if undecided."""
        return {
            each.text: each not in self.broken and self.setting.holds(each.condition)
            for each in self.statement.assumptions
            if each in self.broken or each.condition is not sp.true
        }

    @property
    def failed(self) -> tuple[str, ...]:
        """The assumptions that fail; on a grid, at some point of it."""
        return tuple(text for text, met in self.checks.items() if not (met is None or np.all(met)))

    @property
    def applies(self) -> Any:
        """Whether no assumption is known to fail, for each point of a grid."""
        return reduce(np.logical_and, (x for x in self.checks.values() if x is not None), True)

    @property
    def missing(self) -> tuple[str, ...]:
        """The keywords that the number or the assumptions still need."""
        return tuple(sorted(self.setting.missing(self.statement.parts)))

    @property
    def bonuses(self) -> list[Any]:
        """For a linear learner, the multiple of ‖φ‖ that it subtracts at each step."""
        bonus = sp.S(self.statement.bonus or 0).xreplace({delta: self.statement.learner_delta})
        steps = range(1, int(self.setting.number(H)) + 1)
        return [self.setting.value(bonus.xreplace({h: sp.Integer(step)})) for step in steps]


def _under(risk: Risk | None, expression: sp.Expr) -> sp.Expr:
    return Setting(risk, risk_values(risk)).expression(expression)
