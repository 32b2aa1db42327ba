"""One entry point for every learner."""

import importlib
import inspect
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.base.arrays import floats, require_delta, whole
from ocerl.base.errors import InputError
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.solve.induction import checked_objective
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk

_DYNAMIC, _STATIC, _BOTH = ("dynamic",), ("static",), ("dynamic", "static")
ALGORITHMS = {
    "certified": _BOTH,
    "doce-pvi": _DYNAMIC,
    "doce-pvi-repaired": _DYNAMIC,
    "soce-pvi": _STATIC,
    "soce-pvi-repaired": _STATIC,
    "doce-plsvi": _DYNAMIC,
    "doce-plsvi-repaired": _DYNAMIC,
    "soce-plsvi": _STATIC,
    "soce-plsvi-repaired": _STATIC,
    "rspvi": _BOTH,
    "rspvi-repaired": _BOTH,
    "va-rspvi": _BOTH,
}
"""The objectives of each learner, which is the function of its name in the module of its name."""

_KINDS: dict[Any, tuple[Any, str]] = {
    bool: (bool | np.bool_, "true or false"),
    float: (Real, "a number"),
    float | None: (Real | None, "a number"),
}
"""What an option of each annotation accepts; the text "no" would otherwise count as true."""


def learn(
    log: Log | Counts,
    risk: Risk | str,
    *,
    objective: str,
    algorithm: str = "certified",
    delta: float = 0.05,
    reward_range: tuple[float, float] | None = None,
    seed: int = 0,
    **options: Any,
) -> Fit:
    """Learn a policy from a log or a count table.

    The default learner certifies its policy's value with probability 1 − `delta`, and needs the
    `reward_range` of one step. The papers' learners assume rewards in [0, 1] and break ties at
    random, from `seed`. Other options, such as `features` or `stationary`, go to the learner.
    """
    learner, objective = learner_named(algorithm, objective), checked_objective(objective)
    if not isinstance(log, Log | Counts):
        raise InputError(f"cannot learn from a {type(log).__name__}; pass ocerl.read_log(...)")
    require_delta(delta)
    seed = whole(seed, "seed", least=0)
    parameters = dict(list(inspect.signature(learner).parameters.items())[2:])
    if "objective" in parameters:
        options["objective"] = objective
    if "reward_range" in parameters:
        options["reward_range"] = reward_range
    elif reward_range is not None and (abs(floats(reward_range, "reward_range") - 0.5) > 0.5).any():
        raise InputError(f"{algorithm} assumes rewards in [0, 1]; rescale them, or use certified")
    for name, value in options.items():
        if name not in parameters:
            offered = ", ".join(key for key in parameters if key not in ("delta", "seed"))
            raise InputError(f"{algorithm} has no option {name}; its options are {offered}")
        kinds, words = _KINDS.get(parameters[name].annotation, (object, ""))
        if not isinstance(value, kinds):
            raise InputError(f"{name} must be {words}, not {value!r}")
    return learner(log, parse_risk(risk), delta=delta, seed=seed, **options)


def learner_named(algorithm: str, objective: str) -> Callable[..., Fit]:
    """The learner of this name, which must serve this objective."""
    algorithm = algorithm.lower()
    if algorithm not in ALGORITHMS:
        raise InputError(f"unknown algorithm {algorithm!r}; pass one of {', '.join(ALGORITHMS)}")
    if checked_objective(objective) not in ALGORITHMS[algorithm]:
        raise InputError(f"{algorithm} is for the {ALGORITHMS[algorithm][0]} objective; pass that")
    name = algorithm.replace("-", "_")
    folder = "tabular" if "-pvi" in algorithm else "linear"
    place = "certified.learner" if name == "certified" else f"{folder}.{name}"
    module = importlib.import_module(f"ocerl.algorithms.{place}")
    learner: Callable[..., Fit] = getattr(module, name)
    return learner
