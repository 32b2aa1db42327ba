"""Model files: one row for each outcome of a state and an action."""

from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from ocerl.base.arrays import SUM_TOLERANCE, Ints
from ocerl.base.errors import InputError
from ocerl.base.limits import checked_horizon
from ocerl.files.labels import appearance
from ocerl.files.sources import Layout
from ocerl.files.table import BLANK, Table
from ocerl.mdp.model import MDP, Labels, Start
from ocerl.mdp.step import ENDED

LAYOUT = Layout(
    "model",
    required=("state", "action", "next_state", "probability", "reward"),
    optional=("step", "terminated"),
    aliases={
        "idstatefrom": "state",
        "idaction": "action",
        "idstateto": "next_state",
        "done": "terminated",
        "terminal": "terminated",
    },
    decisive=("terminated",),
)


def read_model(
    source: Any, *, horizon: int, start: Start, columns: Mapping[str, str] | None = None
) -> MDP:
    """Read a model from a CSV or Parquet file, or from a data frame.

    The columns are state, action, next_state, probability and reward, and optionally step and
    terminated; `columns` maps these names to others. Repeated rows add up, a state allows the
    actions that it has rows for, and a state with no rows is terminal.
    """
    horizon = checked_horizon(horizon)
    table = Table(source, LAYOUT, columns)
    probability, reward = table.numbers("probability"), table.numbers("reward")
    outside = (probability < 0) | (probability > 1 + SUM_TOLERANCE)
    table.refuse_cells(outside, "probability", "give one from 0 to 1")
    state_labels, (state, next_state) = table.labels("state", "next_state")
    action_labels, (action,) = table.labels("action")
    states, actions = state_labels.to_list(), action_labels.to_list()

    terminated = table.flags("terminated")
    lost = (next_state == BLANK) & ~terminated
    table.refuse_cells(lost, "next_state", "fill it in, or set terminated to true")
    next_state = np.where(terminated, ENDED, next_state)
    _refuse_misspelt_states(table, states, state, next_state)
    table.warn_of_look_alikes(states, "state")
    table.warn_of_look_alikes(actions, "action")

    step = table.steps() if "step" in table else None
    try:
        mdp = MDP.from_outcomes(
            *(state, action, next_state, probability, reward),
            step=None if step is None else step - step.min() + 1,
            horizon=horizon,
            start=start,
            states=states,
            actions=actions,
        )
    except InputError as error:
        shifted = step is not None and step.min() == 0 and "step" in str(error)
        note = " (steps are counted from 1 here, and from 0 in the file)" if shifted else ""
        raise InputError(f"{table.name}: {error}{note}") from None
    if step is not None:
        _refuse_gaps(table, mdp, step, state, np.where(probability > 0, next_state, ENDED))
    return mdp


def _refuse_misspelt_states(table: Table, states: Labels, state: Ints, next_state: Ints) -> None:
    """A slip in a next state would otherwise pass for a terminal state, and change the value."""
    has_rows = np.bincount(state, minlength=len(states)) > 0
    meant = {appearance(label): str(label) for label in compress(states, has_rows)}
    suspects = [s for s in np.flatnonzero(~has_rows).tolist() if appearance(states[s]) in meant]

    def problem(row: int) -> str:
        label = str(states[next_state[row]])
        return (
            f"next_state {label!r} has no rows, but {meant[appearance(label)]!r} has; spell them "
            "alike, or if the episode ends here, set terminated to true"
        )

    table.refuse(np.isin(next_state, suspects), problem)


def _refuse_gaps(table: Table, mdp: MDP, step: Ints, state: Ints, next_state: Ints) -> None:
    """A state that has rows at some steps needs them at each step at which it can be reached."""
    has_rows = np.bincount(state, minlength=len(mdp.states)) > 0
    order = step.argsort(kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(step[order])) + 1)
    reached = mdp.start > 0
    for rows in groups[: mdp.horizon]:
        listed = np.bincount(state[rows], minlength=len(mdp.states)) > 0
        if len(gaps := np.flatnonzero(reached & has_rows & ~listed)):
            raise InputError(
                f"{table.name}: state {mdp.states[gaps[0]]} can be reached at step {step[rows[0]]} "
                "but has rows only at other steps; add its rows, or set terminated to true on "
                "the rows that lead to it"
            )
        onward = next_state[rows][reached[state[rows]]]
        reached = np.bincount(onward[onward != ENDED], minlength=len(mdp.states)) > 0
