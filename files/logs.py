"""Log files: one row for each step of each episode."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from ocerl.base.arrays import Bools, Floats, Ints, floats
from ocerl.base.errors import InputError
from ocerl.base.limits import checked_horizon
from ocerl.files.atomic import StrPath, expanded, replacing
from ocerl.files.episodes import OrderedRows
from ocerl.files.labels import as_text
from ocerl.files.minari import is_minari, minari_cells
from ocerl.files.sources import Layout, is_parquet
from ocerl.files.table import Table
from ocerl.mdp.log import Log
from ocerl.mdp.step import ENDED, UNKNOWN

LAYOUT = Layout(
    "log",
    required=("episode", "step", "state", "action", "reward"),
    optional=("next_state", "terminated", "truncated"),
)
_SEPARATORS = {".csv": ",", ".txt": ",", "": ",", ".tsv": "\t"}
_MISSING = ("NA", "N/A", "<NA>", "nan", "NaN", "None", "null", "NULL")
"""What R, pandas and databases write for a next state that there is none of."""


def read_log(
    source: Any,
    *,
    horizon: int,
    reward_range: tuple[float, float] | None = None,
    columns: Mapping[str, str] | None = None,
    short_episodes: str | None = None,
    trim: bool = False,
) -> Log:
    """Read a log from a CSV or Parquet file, a data frame, a dict of arrays or a Minari dataset.

    The columns are episode, step, state, action and reward, and optionally next_state,
    terminated and truncated; `columns` maps these names to others. Rows come in any order.
    A reward outside `reward_range` is refused, and so is an episode longer than the horizon
    unless `trim` keeps its first steps. `short_episodes` is "terminated" or "truncated": what
    to make of an episode that stops before the horizon and does not say why.
    """
    horizon = checked_horizon(horizon)
    if short_episodes not in (None, "terminated", "truncated"):
        raise InputError(f"short episodes are terminated or truncated, not {short_episodes!r}")
    table = Table(minari_cells(source) if is_minari(source) else source, LAYOUT, columns)
    episodes = OrderedRows(table)
    late = episodes.h > horizon
    if not trim:
        remedy = "raise the horizon, or pass --trim (trim=True) to use the first steps"
        table.refuse_cells(late, "step", f"that is past a horizon of {horizon} steps; {remedy}")

    reward = table.numbers("reward")
    if reward_range is not None:
        reward = _within(reward_range, reward, table, late)
    actions, (action,) = table.labels("action")
    table.warn_of_look_alikes(actions, "action")
    states, state, stated = _states(table)
    next_state = episodes.next_states(state, stated, horizon=horizon, short_episodes=short_episodes)

    rows = ~late if late.any() else slice(None)
    states, (state, next_state) = _only_used(states, state[rows], next_state[rows])
    actions, (action,) = _only_used(actions, action[rows])
    return Log(
        step=episodes.h[rows],
        state=state,
        action=action,
        reward=reward[rows],
        next_state=next_state,
        states=states.to_list() if isinstance(states, pl.Series) else states,
        actions=actions.to_list(),
        horizon=horizon,
    )


def write_log(log: Log, path: StrPath) -> None:
    """Write a log as `read_log` reads it: CSV, TSV or Parquet, by the end of the name."""
    if not isinstance(log, Log):
        raise InputError(f"cannot write a {type(log).__name__} as a log; pass a Log, then a path")
    suffix = Path(expanded(path)).suffix.lower()
    if suffix not in _SEPARATORS and not is_parquet(path):
        raise InputError(f"cannot write a log as {path}; end the name in .csv, .tsv or .parquet")
    vectors = isinstance(log.states, np.ndarray) and log.states.ndim > 1
    if vectors and not is_parquet(path):
        raise InputError("CSV cannot hold states that are vectors; end the name in .parquet")
    states = pl.Series(log.states if vectors else list(map(str, log.states)))
    known = pl.Series(log.next_state).scatter(np.flatnonzero(log.next_state < 0), None)
    last = np.append(log.step[1:] == 1, True)
    frame = pl.DataFrame(
        {
            "episode": log.episode + 1,
            "step": log.step,
            "state": states.gather(log.state),
            "action": pl.Series(list(map(str, log.actions))).gather(log.action),
            "reward": log.reward,
            "next_state": states.gather(known),
            "terminated": log.next_state == ENDED,
            "truncated": last & (log.next_state != ENDED),
        }
    )
    with replacing(path) as scratch:
        if is_parquet(path):
            frame.write_parquet(scratch)
        else:
            text = frame.with_columns(as_text(pl.col(pl.String)))
            text.write_csv(scratch, separator=_SEPARATORS[suffix])


def _states(table: Table) -> tuple[Any, Ints, Ints | None]:
    """The states' labels or vectors, each row's state, and its next state if there is a column."""
    columns = [name for name in ("state", "next_state") if name in table]
    states: Any
    if table.holds_vectors("state"):
        states, (state, *stated) = table.vectors(*columns)
    else:
        states, (state, *stated) = table.labels(*columns, missing=_MISSING)
        table.warn_of_look_alikes(states, "state")
    return states, state, stated[0] if stated else None


def _within(
    reward_range: tuple[float, float], reward: Floats, table: Table, unused: Bools
) -> Floats:
    """Refuse a reward outside the range, unless it is an end of it in single precision."""
    ends = floats(reward_range, "the reward range")
    if ends.shape != (2,) or not ends[0] <= ends[1]:
        raise InputError(f"the reward range is {reward_range}; give two numbers, the lower first")
    low, high = ends
    if low <= reward.min() and reward.max() <= high:
        return reward
    clipped = reward.clip(low, high)
    with np.errstate(over="ignore"):
        outside = ~unused & (reward != clipped) & (reward != clipped.astype(np.float32))
    remedy = f"that is outside the reward range [{low:g}, {high:g}]; mend it, or widen the range"
    table.refuse_cells(outside, "reward", remedy)
    return clipped


def _only_used(labels: Any, *columns: Ints) -> tuple[Any, list[Ints]]:
    """Drop the labels that no column indexes, such as a state that episodes only end in."""
    used = np.zeros(len(labels) + 2, dtype=np.bool_)  # ENDED and UNKNOWN index the last two.
    for column in columns:
        used[column] = True
    if used[:-2].all():
        return labels, list(columns)
    renumbered = np.append(used[:-2].cumsum() - 1, [UNKNOWN, ENDED]).astype(np.int32)
    return labels[np.flatnonzero(used[:-2])], [renumbered[column] for column in columns]
