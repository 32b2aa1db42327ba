"""Refuse propensities that the log's own actions contradict.

Each test bets against the propensities. If they are right, all the tests together refuse a log
with probability below `FALSE_ALARM`, even where the logger adapted.
"""

import numpy as np

from ocerl.base.arrays import Floats, Ints
from ocerl.base.errors import InputError
from ocerl.mdp.log import Log

FALSE_ALARM = 1e-6
_STEPS = 10
"""So many of the first steps are tested."""
_STAKES = 0.5 / 4.0 ** np.arange(6)
_OFFSET = 0.03173
"""Groups of chances end at no round number, where 0.2 and 1 − 0.8 could fall on either side."""
_MEND = (
    "Each row needs the chance of the action that it took, unrounded. If the column holds the "
    "chance of treatment p, write 1 − p in the untreated rows; if an arm was removed from the "
    "file, put its rows back"
)


def require_plausible(log: Log) -> None:
    """Raise InputError if the actions were plainly not drawn with the logged chances."""
    assert log.propensity is not None
    for h, rows in enumerate(log.rows_by_step[:_STEPS], 1):
        action, propensity = log.action[rows], log.propensity[rows]
        taken = np.flatnonzero(np.bincount(action))
        problem = _too_often(action, propensity, log)
        if not problem and len(taken) == 2:
            problem = _miscalibrated(action == taken[1], propensity, log.actions[taken[1]])
        if problem:
            where = f"at step {h}, " * (log.horizon > 1)
            raise InputError(f"the propensities do not fit the log: {where}{problem}. {_MEND}")


def _too_often(action: Ints, propensity: Floats, log: Log) -> str:
    """For each action, 1{taken}/propensity has a mean of at most 1."""
    inverse = 1 / np.maximum(propensity, 1e-100)
    wealths = [
        np.bincount(action, np.log1p(stake / (1 - stake) * inverse))
        + len(action) * np.log1p(-stake)
        for stake in _STAKES
    ]
    best = np.max(wealths, axis=0)
    if best.max() < np.log(2 * _STEPS * len(_STAKES) * len(best) / FALSE_ALARM):
        return ""
    took = action == best.argmax()
    return (
        f"{took.sum():,} of {len(action):,} rows took the action {log.actions[best.argmax()]}, and "
        f"by their propensities they stand for {inverse[took].sum():,.0f} rows"
    )


def _miscalibrated(took: Ints, propensity: Floats, name: object) -> str:
    """With two actions, a row gives the chance of both. Rows of like chances must bear it out."""
    from scipy.special import rel_entr

    chance = np.where(took, propensity, 1 - propensity)
    group = (np.sign(chance - 0.5) * np.ceil(10 * abs(chance - 0.5) - _OFFSET)).astype(np.int64) + 5
    rows = np.bincount(group)
    seen, stated = (np.bincount(group, x) / np.maximum(rows, 1) for x in (took, chance))
    surprise = rows * (rel_entr(seen, stated) + rel_entr(1 - seen, np.maximum(1 - stated, 0)))
    worst = surprise.argmax()
    # Chernoff's bound, for each step, group, side and number of rows in the group.
    if surprise[worst] < np.log(2 * _STEPS * 11 * 2 * len(took) / FALSE_ALARM):
        return ""
    return (
        f"{rows[worst]:,} rows give the action {name} a chance of about {stated[worst]:.0%}, yet "
        f"{seen[worst]:.0%} of them took it"
    )
