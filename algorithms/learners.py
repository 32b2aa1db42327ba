"""The table of learners: all that `learn`, sweeps, `compare` and the ledger know of each.

To add a learner, write its function and give it a row. Nothing tests a learner's name.
"""

import importlib
import inspect
import sys
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from importlib.machinery import SourceFileLoader
from types import ModuleType
from typing import Any, Literal

from ocerl.base.errors import InputError
from ocerl.mdp.solve.induction import ObjectiveName, checked_objective

Function = str | Callable[..., Any]
"""A function, or where it is found when first needed: "package.module:name" or "file.py:name"."""


@dataclass(frozen=True)
class Learner:
    """One row of the table."""

    name: str
    function: Function
    """It is called as function(data, risk, *, delta, seed, **options), and returns a `Fit`."""
    objectives: tuple[ObjectiveName, ...]
    _: KW_ONLY
    risks: Literal["any", "oce", "entropic"] = "oce"
    """Any risk, those with a concave utility, or the entropic risk with either sign of β."""
    features: bool = False
    """Whether it takes `features=`."""
    auxiliary: bool = False
    """Whether it takes `auxiliary=`, a second log."""
    parts: int | tuple[float, ...] = 1
    """The independent parts in which it wants a sampled count table: how many, or their shares."""
    discount: bool = False
    """Whether it takes `discount=`."""
    reward_range: bool = False
    """Whether it needs `reward_range=`. A learner that does not assumes rewards in [0, 1]."""
    grid: Literal["lattice", "fixed"] | None = None
    """For a learner that takes `epsilon=`, the step of its budget grid. On a "lattice" grid, a
    step that divides the rewards loses nothing under the mean and CVaR. A "fixed" one loses ε."""
    source: str = ""
    """Where the algorithm is stated."""
    transcription: Function | None = None
    """A second, plain implementation, from a `PlainProblem` to Q̂, which `compare` checks."""
    defines_unvisited: bool = True
    """False if the source leaves open what is estimated at a pair that the log never visits."""

    @property
    def parameters(self) -> dict[str, inspect.Parameter]:
        """The function's parameters after the data and the risk."""
        return dict(list(inspect.signature(load(self.function)).parameters.items())[2:])

    def checked_objective(self, objective: str) -> ObjectiveName:
        """Return the objective, which must be one of this learner's."""
        if (name := checked_objective(objective)) not in self.objectives:
            raise InputError(f"{self.name} is for the {self.objectives[0]} objective; pass that")
        return name


DYNAMIC: tuple[ObjectiveName, ...] = ("dynamic",)
STATIC: tuple[ObjectiveName, ...] = ("static",)
BOTH = DYNAMIC + STATIC

_ROWS = (
    Learner(
        "certified",
        "ocerl.algorithms.certified.learner:certified",
        BOTH,
        risks="any",
        reward_range=True,
    ),
    Learner(
        "doce-pvi",
        "ocerl.algorithms.tabular.doce_pvi:doce_pvi",
        DYNAMIC,
        defines_unvisited=False,
        source="Algorithm 1 of the OCE paper",
        transcription="ocerl.verify.transcriptions.oce:doce_pvi",
    ),
    Learner(
        "doce-pvi-repaired",
        "ocerl.algorithms.tabular.doce_pvi:doce_pvi_repaired",
        DYNAMIC,
        defines_unvisited=False,
        source="docs/proofs/tabular.md",
        transcription="ocerl.verify.transcriptions.oce:doce_pvi_repaired",
    ),
    Learner(
        "soce-pvi",
        "ocerl.algorithms.tabular.soce_pvi:soce_pvi",
        STATIC,
        grid="lattice",
        source="Algorithm 2 of the OCE paper",
        transcription="ocerl.verify.transcriptions.oce:soce_pvi",
    ),
    Learner(
        "soce-pvi-repaired",
        "ocerl.algorithms.tabular.soce_pvi:soce_pvi_repaired",
        STATIC,
        grid="lattice",
        source="docs/proofs/tabular.md",
        transcription="ocerl.verify.transcriptions.oce:soce_pvi_repaired",
    ),
    Learner(
        "doce-bernstein",
        "ocerl.algorithms.tabular.doce_bernstein:doce_bernstein",
        DYNAMIC,
        parts=(0.25, 0.75),
        source="docs/proofs/minimax.md",
    ),
    Learner(
        "soce-bernstein",
        "ocerl.algorithms.tabular.soce_bernstein:soce_bernstein",
        STATIC,
        parts=(0.25, 0.75),
        grid="lattice",
        source="docs/proofs/minimax.md",
    ),
    Learner(
        "doce-plsvi",
        "ocerl.algorithms.linear.doce_plsvi:doce_plsvi",
        DYNAMIC,
        features=True,
        source="Algorithm 3 of the OCE paper",
        transcription="ocerl.verify.transcriptions.oce:doce_plsvi",
    ),
    Learner(
        "doce-plsvi-repaired",
        "ocerl.algorithms.linear.doce_plsvi:doce_plsvi_repaired",
        DYNAMIC,
        features=True,
        source="docs/proofs/linear.md",
        transcription="ocerl.verify.transcriptions.oce:doce_plsvi_repaired",
    ),
    Learner(
        "soce-plsvi",
        "ocerl.algorithms.linear.soce_plsvi:soce_plsvi",
        STATIC,
        features=True,
        grid="lattice",
        source="Algorithm 4 of the OCE paper",
        transcription="ocerl.verify.transcriptions.oce:soce_plsvi",
    ),
    Learner(
        "soce-plsvi-repaired",
        "ocerl.algorithms.linear.soce_plsvi:soce_plsvi_repaired",
        STATIC,
        features=True,
        grid="fixed",
        source="docs/proofs/linear.md",
        transcription="ocerl.verify.transcriptions.oce:soce_plsvi_repaired",
    ),
    Learner(
        "rspvi",
        "ocerl.algorithms.linear.rspvi:rspvi",
        BOTH,
        risks="entropic",
        features=True,
        source="Algorithm 1 of the entropic paper",
        transcription="ocerl.verify.transcriptions.entropic:rspvi",
    ),
    Learner(
        "rspvi-repaired",
        "ocerl.algorithms.linear.rspvi:rspvi_repaired",
        BOTH,
        risks="entropic",
        features=True,
        source="docs/proofs/entropic.md",
        transcription="ocerl.verify.transcriptions.entropic:rspvi_repaired",
    ),
    Learner(
        "va-rspvi",
        "ocerl.algorithms.linear.va_rspvi:va_rspvi",
        BOTH,
        risks="entropic",
        features=True,
        auxiliary=True,
        source="Algorithm 2 of the entropic paper",
        transcription="ocerl.verify.transcriptions.entropic:va_rspvi",
    ),
)
LEARNERS = {learner.name: learner for learner in _ROWS}


def learner_named(algorithm: str | Learner) -> Learner:
    """The row of this name. A record that is in no table stands for itself."""
    if isinstance(algorithm, Learner):
        return algorithm
    if (name := str(algorithm).lower()) not in LEARNERS:
        raise InputError(f"unknown algorithm {name!r}; pass one of {', '.join(LEARNERS)}")
    return LEARNERS[name]


def load(function: Function) -> Callable[..., Any]:
    """The function itself, imported if need be."""
    if not isinstance(function, str):
        return function
    place, _, name = function.rpartition(":")
    module = _module_at(place) if place.endswith(".py") else importlib.import_module(place)
    found: Callable[..., Any] = getattr(module, name)
    return found


@cache
def _module_at(path: str) -> ModuleType:
    module = sys.modules[path] = ModuleType(path)
    SourceFileLoader(path, path).exec_module(module)
    return module
