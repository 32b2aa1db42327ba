"""The order of events, and whether a log's propensities show that it matters.

A logger that adapts leaves propensities that drift along the log. So does a fixed logger, if the
file was sorted by something that the logger looked at.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError
from ocerl.mdp.log_states import Covariate

if TYPE_CHECKING:
    from ocerl.mdp.log import Log

AnyLog = TypeVar("AnyLog", bound="Log")

_STEPS, _WINDOW = 10, 32
"""At so many steps, each propensity is compared with so many earlier ones of its action."""
_SURE = 6.5
"""A drift must be this many standard errors strong."""
_NO_ACCIDENT = 20
"""A column is not in order by accident, if at least so many entries differ from its commonest."""


def in_order(log: AnyLog, moments: Any) -> AnyLog:
    """The log with its order of events. Rows of one moment go by a shuffle of the episodes.

    Their order in the file must play no part, as files are often sorted by outcome.
    """
    distinct, rank = np.unique(moments, return_inverse=True)
    if len(distinct) < len(moments):
        dated = replace(log, covariates={**log.covariates, "": Covariate(rank)})
        rank = np.lexsort((dated.episode_order().argsort()[log.episode], rank)).argsort()
    return replace(log, time=rank)


def require_unsorted(log: "Log", places: Ints) -> None:
    """Refuse to take the rows' places in a file for their times, if they are sorted by outcome."""
    if _in_runs(_returns(log)[places[log.first_rows].argsort()]):
        raise InputError(
            "the episodes are sorted by their rewards, so this is not the order of events; for a "
            "logger that adapted, give that order by --column time=NAME (in Python, columns=)"
        )


def require_steady(log: "Log", timings: Iterable[Any]) -> None:
    """Refuse propensities that drift along any of these rows' moments, unless sorting explains it.

    To guess either way could give a false certificate: a shuffle lets an adaptive logger leak the
    held-out results, and the later half of a sorted file is another population.
    """
    if log.propensity is None or not np.ptp(log.propensity):
        return
    for moments in timings:
        episodes = moments[log.first_rows].argsort(kind="stable")
        if _drifts(log, moments) and not _is_sorted(log, episodes):
            raise InputError(
                "the propensities drift along the log. If the logger changed as it ran, pass "
                "--adaptive, with the rows in the order of events or with --column time=NAME. If "
                "one fixed logger made them all, and they are only sorted, by site for example, "
                "pass --no-adaptive (in Python, adaptive=True or False)"
            )


def _drifts(log: "Log", moments: Any) -> bool:
    """Whether an action's propensity is more like its last few than like all its others."""
    assert log.propensity is not None
    for step_rows in log.rows_by_step[:_STEPS]:
        rows = step_rows[moments[step_rows].argsort(kind="stable")]
        rows = rows[log.action[rows].argsort(kind="stable")]
        action, x = log.action[rows], np.log(log.propensity[rows]).round(2)
        x = (x - (np.bincount(action, x) / np.maximum(np.bincount(action), 1))[action]).round(9)
        first = np.maximum(np.arange(len(x)) - _WINDOW, action.searchsorted(action))
        before = x.cumsum() - x
        terms = x * (before - before[first])
        if terms.sum() > _SURE * np.sqrt(terms @ terms):
            return True
    return False


def _is_sorted(log: "Log", episodes: Ints) -> bool:
    """Whether episodes in this order are sorted or grouped by their return or by some column."""
    rows = log.first_rows[episodes]
    columns: list[Any] = [log.reward, log.action, log.propensity]
    columns += [column.values for column in log.state_columns.values()]
    return _in_runs(_returns(log)[episodes]) or any(_in_runs(x[rows]) for x in columns)


def _returns(log: "Log") -> Floats:
    return np.add.reduceat(log.reward, log.first_rows)


def _in_runs(x: Floats) -> bool:
    counts, steps = np.unique(x, return_counts=True)[1], np.diff(x)
    grouped = np.count_nonzero(steps) < len(counts) <= len(x) / 2
    ordered = (steps >= 0).all() or (steps <= 0).all()
    return bool(len(x) - counts.max() >= _NO_ACCIDENT and (grouped or ordered))
