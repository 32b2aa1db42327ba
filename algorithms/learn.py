"""One entry point for every learner."""

from numbers import Real
from typing import Any

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.learners import LEARNERS, Learner, learner_named, load
from ocerl.base.arrays import floats, require_delta, whole
from ocerl.base.errors import InputError
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk

ALGORITHMS = {name: learner.objectives for name, learner in LEARNERS.items()}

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
    algorithm: str | Learner = "certified",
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
    learner = learner_named(algorithm)
    algorithm, objective = learner.name, learner.checked_objective(objective)
    if not isinstance(log, Log | Counts):
        raise InputError(f"cannot learn from a {type(log).__name__}; pass ocerl.read_log(...)")
    require_delta(delta)
    seed = whole(seed, "seed", least=0)
    parameters = learner.parameters
    if "objective" in parameters:
        options["objective"] = objective
    if learner.reward_range:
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
    fit: Fit = load(learner.function)(log, parse_risk(risk), delta=delta, seed=seed, **options)
    return fit
