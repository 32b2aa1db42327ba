"""A certificate, as data and in plain words."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context, Decimal
from functools import cached_property
from typing import Any

import numpy as np

from ocerl.algorithms.certified.confidence.advice import Gain, estimated_risk, where_data_would_help
from ocerl.algorithms.certified.confidence.backup import RobustBackup
from ocerl.algorithms.certified.confidence.model import ConfidenceModel
from ocerl.algorithms.fit import Fit
from ocerl.base.arrays import Floats, Ints
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.policy import Policy
from ocerl.mdp.solve.induction import ObjectiveName
from ocerl.mdp.step import ENDED, UNKNOWN


@dataclass(frozen=True, eq=False, kw_only=True)
class CertifiedFit(Fit):
    """A policy with a lower bound on its value. `q` holds lower values, if there is no budget."""

    _data: Log | Counts = field(repr=False)
    _backup: RobustBackup = field(repr=False)
    _estimates: Callable[[], Floats] = field(repr=False)
    _first_budget: Ints = field(repr=False)
    _gains: Sequence[Gain] = field(repr=False)

    @classmethod
    def of(
        cls,
        data: Log | Counts,
        backup: RobustBackup,
        objective: ObjectiveName,
        delta: float,
        policy: Policy,
        lowers: Floats,
        estimates: Callable[[], Floats],
        first_budget: Ints,
        gains: Sequence[Gain],
        q: tuple[Floats, ...],
    ) -> "CertifiedFit":
        """Read the values off at each trial's first budget, given as a place on the grid."""
        model = backup.model
        lower = _for_user(lowers[np.arange(model.trials), first_budget], model)
        return cls(
            algorithm="certified",
            risk=backup.risk,
            objective=objective,
            delta=delta,
            policy=policy,
            value=lower,
            certified_value=lower,
            guarantee=(
                f"With probability at least {_percent(delta)}, the policy as deployed is worth at "
                f"least the certified value, provided that {'; '.join(_assumptions(model))}."
            ),
            q=q,
            _data=data,
            _backup=backup,
            _estimates=estimates,
            _first_budget=first_budget,
            _gains=gains,
        )

    @cached_property
    def estimate(self) -> Any:
        """The policy's value if the observed frequencies were the truth."""
        backup, first = self._backup, self._first_budget
        if backup.nested:
            return _for_user(self._estimates()[np.arange(len(first)), first], backup.model)
        return _for_user(estimated_risk(backup, self.policy, first), backup.model)

    @cached_property
    def logged_returns(self) -> Floats:
        """The total reward of each episode that was not cut off. A count table has none."""
        log = self._data
        if not isinstance(log, Log):
            return np.empty(0)
        starts = np.flatnonzero(log.step == 1)
        last = np.append(starts[1:], len(log.step)) - 1
        complete = (log.next_state[last] == ENDED) | (log.step[last] == log.horizon)
        returns: Floats = np.add.reduceat(log.reward, starts)[complete]
        return returns

    @cached_property
    def _details(self) -> dict[str, Any]:
        model, returns = self._backup.model, self.logged_returns
        logged = self.risk.solve(returns, np.array(1 / len(returns)))[0] if len(returns) else None
        single = not model.counts.batch
        return {
            "estimate": np.asarray(self.estimate).tolist(),
            "logged_value": None if logged is None else float(logged),
            "worst_possible": model.floor(1),
            "episodes": model.counts.episodes,
            "complete_episodes": len(returns) if isinstance(self._data, Log) else None,
            "horizon": model.horizon,
            "reward_range": list(model.reward_range),
            "steps_cut_short": _steps_cut_short(model),
            "stationary": model.stationary,
            "assumptions": _assumptions(model),
            "more_data": where_data_would_help(
                self._backup, self.policy, self._first_budget, self._gains
            )
            if single
            else [],
            "fallback": [str(self.policy.actions[a]) for a in self.policy.fallback],
        }

    def summary(self) -> dict[str, Any]:
        return super().summary() | self._details

    def __str__(self) -> str:
        if self._backup.model.counts.batch:
            return super().__str__()
        facts, measure = self._details, self.risk.describe()
        scope = "of the total return" if self.objective == "static" else "applied at every step"
        # A lower bound is shown rounded down.
        value = f"{float(Context(6, ROUND_FLOOR).create_decimal(repr(self.certified_value))):g}"
        lines = [
            f"Certified value: {value}",
            f"With probability at least {_percent(self.delta)}, the policy is worth at least "
            f"{value} at horizon {facts['horizon']}, as measured by the {measure}, {scope} "
            f"({self.objective} {self.risk}). This assumes that:",
            *(f"  - {assumption}" for assumption in facts["assumptions"]),
        ]
        if self.certified_value <= facts["worst_possible"] + 1e-9 * abs(facts["worst_possible"]):
            lines.append(
                "That is the worst return possible: this log is too small to promise more "
                "of this policy."
            )
        if facts["steps_cut_short"]:
            lines.append(
                f"No logged episode goes past step {facts['horizon'] - facts['steps_cut_short']}, "
                "and the later steps count as the worst. Pass that horizon, or pool the steps."
            )
        lines += ["", f"Plain estimate, with no guarantee: {self.estimate:.6g}"]
        if facts["logged_value"] is not None:
            lines.append(
                f"Logged returns: {facts['logged_value']:.6g}, the {measure} of the totals of "
                f"{facts['complete_episodes']:,} complete episodes out of {facts['episodes']:,}"
            )
        if facts["more_data"]:
            lines += ["", "More data would help most at:", *map(_place, facts["more_data"])]
        if facts["fallback"]:
            lines += [
                "",
                "In a state that it has no rule for, the policy takes the first allowed of: "
                f"{', '.join(facts['fallback'][:5])}{', ...' * (len(facts['fallback']) > 5)}. "
                "The certificate assumes the worst there.",
            ]
        return "\n".join(textwrap.fill(line, 88, break_on_hyphens=False) for line in lines)


def _for_user(values: Floats, model: ConfidenceModel) -> Any:
    return values if model.counts.batch else float(values[0])


def _steps_cut_short(model: ConfidenceModel) -> int:
    """The last steps that have no sets although some episode went on to them."""
    reached = sum(bool(step.blocks) for step in model.steps[1:])
    went_on = (model.counts.step(reached).next_state != ENDED).any()
    return int(went_on) * (model.horizon - reached)


def _percent(delta: float) -> str:
    return f"{(100 - 100 * Decimal(str(delta))).normalize():f}%"


def _place(place: dict[str, Any]) -> str:
    action = "no action given" if place["action"] is None else f"action {place['action']}"
    return (
        f"  - state {place['state']}, {action}: {place['rows']:,} rows, "
        f"{place['share']:.0%} of the possible gain"
    )


def _assumptions(model: ConfidenceModel) -> list[str]:
    lowest, highest = model.reward_range
    assumptions = [
        "episodes are independent, and will start as the logged ones did",
        "the state is Markov",
        "nothing unrecorded drove both the logged actions and their outcomes",
        f"one step pays between {lowest:g} and {highest:g}, and is logged as paid",
    ]
    if model.stationary:
        assumptions.append("every step has the same law")
    if any((step.next_state == UNKNOWN).any() for step in model.counts.steps[:-1]):
        assumptions.append(
            "no episode was cut off because of where its last step led (nor, where rewards take "
            "many values, because of that step's reward and the past together)"
        )
    return assumptions
