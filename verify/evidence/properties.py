"""Seeded Hypothesis runs that report as findings."""

from collections.abc import Callable
from typing import Any

from ocerl.verify.claim import Effort, Evidence, Finding, Kind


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
