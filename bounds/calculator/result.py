"""What the calculator returns."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from ocerl.bounds.calculator import display, typeset
from ocerl.bounds.calculator.reading import Reading
from ocerl.bounds.symbols import H
from ocerl.bounds.verdict import Verdict


@dataclass(frozen=True, repr=False)
class Bound:
    """A theorem at given parameters, beside the statement that can be relied on in its place.

    `claimed` is the theorem that was asked for. `relied` is the same one if it holds, and
    otherwise its repair. Each part is computed when it is first read.
    """

    claimed: Reading
    relied: Reading

    @property
    def verdict(self) -> Verdict:
        """The verdict on the theorem that was asked for."""
        return self.claimed.statement.verdict

    @property
    def printed(self) -> Any:
        """The value of the theorem's own formula, even if it is refuted."""
        return self.claimed.value

    @cached_property
    def valid(self) -> Any:
        """The number to rely on, at confidence 1 − δ overall, for `algorithm`.

        It is None where an assumption fails or cannot be checked, and NaN at such points of a
        grid. While it is an expression, the assumptions that are undecided go with it.
        """
        relied = self.relied
        if not relied.statement.sound:
            return None
        if relied.setting.shape:
            relied.setting.require(relied.statement.parts, "a grid")
            applies = relied.applies
            return relied.value if np.all(applies) else np.where(applies, relied.value, np.nan)
        decided = None not in relied.checks.values() or isinstance(relied.value, sp.Basic)
        return relied.value if relied.applies and decided else None

    @property
    def vacuous(self) -> Any:
        """Whether `valid` says nothing: an upper bound of H or more, or a lower bound of 0.

        It is None if `valid` is no number, and True at such points of a grid.
        """
        if self.valid is None or isinstance(self.valid, sp.Basic):
            return None
        upper = self.relied.upper
        informative = self.valid < self.relied.setting.number(H) if upper else self.valid > 0
        return ~informative if self.relied.setting.shape else not informative

    @property
    def formula(self) -> sp.Expr:
        """The explicit formula behind `printed`; that behind `valid` is `relied.formula`."""
        return self.claimed.formula

    @property
    def rate(self) -> sp.Expr:
        """The Õ rate of `formula`; that of `valid` is `relied.rate`."""
        return self.claimed.rate

    @property
    def algorithm(self) -> str:
        """The algorithm that `valid` is about; `any` for a lower bound."""
        return self.relied.statement.algorithm

    @property
    def objective(self) -> str:
        """The objective that `valid` is about: `static`, `dynamic` or `both`."""
        return self.relied.statement.objective

    @property
    def learner_delta(self) -> Any:
        """The δ to run `algorithm` with. It is half of δ where a closed form takes the rest."""
        return self.relied.setting.value(self.relied.statement.learner_delta)

    @property
    def failed(self) -> tuple[str, ...]:
        """The assumptions that fail, of the theorem or of its repair."""
        return tuple(dict.fromkeys(self.claimed.failed + self.relied.failed))

    @property
    def missing(self) -> tuple[str, ...]:
        """The keywords that stay symbolic."""
        return tuple(sorted({*self.claimed.missing, *self.relied.missing}))

    def summary(self) -> dict[str, Any]:
        """Everything, as data that JSON can hold."""
        return display.summary(self)

    def to_latex(self) -> str:
        """An `aligned` block, for math mode with amsmath, that carries the verdicts."""
        return typeset.latex(self)

    def _repr_latex_(self) -> str:
        return f"$${self.to_latex()}$$"

    def _repr_markdown_(self) -> str:
        return typeset.markdown(self)

    def __repr__(self) -> str:
        return display.text(self)
