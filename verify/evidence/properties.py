"""Evidence that something is true in every one of many random cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocerl.verify.claim import UNMEASURED, Control, Effort, Evidence, Finding, Kind, Power
from ocerl.verify.evidence.binomial import LEAST_TRIALS, Tally, tally

Sides = Iterable[tuple[str, ArrayLike, ArrayLike]]
"""An inequality's name, and its left and right sides in many cases."""


def always(
    summary: str,
    cases: Callable[..., Sides],
    *,
    controls: tuple[Control, ...] = (),
    power: Power = UNMEASURED,
) -> Evidence:
    """Evidence that no left side exceeds its right side. `cases(rng)` draws one round of them.

    A control's keyword `bound` multiplies the right sides, and any other goes to `cases`.
    """

    def run(effort: Effort, *, bound: float = 1, **changes: Any) -> Finding:
        rng, lines = effort.rng(), defaultdict[str, Tally](Tally)
        for _ in range(effort.trials(1)):
            for name, left, right in cases(rng, **changes):
                lines[name] += tally(left, np.multiply(bound, right))
        broken = any(each.failures for each in lines.values())
        enough = min((each.trials for each in lines.values()), default=0) >= LEAST_TRIALS
        values = {name: str(each) for name, each in lines.items()}
        return Finding(enough and not broken, summary, values, inconclusive=not (enough or broken))

    return Evidence(Kind.PROPERTY, run, controls, power)


def for_all(
    cases: Callable[[], Any], holds: Callable[[Any], Any], *, examples: int, summary: str
) -> Evidence:
    """Evidence that `holds` is true of every case that the strategy `cases()` draws.

    A failure is reported with the case that Hypothesis shrank it to.
    """

    def run(effort: Effort) -> Finding:
        from random import Random

        from hypothesis import HealthCheck, Phase, find, settings
        from hypothesis.errors import NoSuchExample

        count = effort.trials(examples)
        options = settings(
            max_examples=count,
            database=None,
            deadline=None,
            phases=(Phase.generate, Phase.shrink),
            suppress_health_check=list(HealthCheck),
        )
        try:
            case = find(
                cases(), lambda c: not holds(c), settings=options, random=Random(effort.seed)
            )
        except NoSuchExample:
            return Finding(True, summary, {"Hypothesis examples": str(count)})
        return Finding(False, summary, {"fails on": repr(case)})

    return Evidence(Kind.PROPERTY, run)
