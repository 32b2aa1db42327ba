"""The settings that every linear learner takes, and the kind of run that its features call for."""

import math
from typing import Required, TypedDict

from ocerl.algorithms.linear.continuous import ContinuousRun, Rows
from ocerl.algorithms.linear.features import (
    Features,
    one_hot,
    sizes_of,
    tabulated,
    with_all_actions,
)
from ocerl.algorithms.linear.run import LinearRun
from ocerl.algorithms.tabular.induction import Ties, require_unit_rewards
from ocerl.base.limits import require_room
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Risk


class Settings(TypedDict, total=False):
    """The keywords that the linear learners share. `ocerl.learn` describes each."""

    delta: Required[float]
    features: Features | None
    seed: int
    ties: Ties
    bonus_scale: float
    ridge: float | None


def prepare(
    algorithm: str,
    data: Log | Counts,
    risk: Risk,
    settings: Settings,
    *,
    own_ridge: float = 1.0,
    shares: bool = False,
) -> LinearRun:
    """Check the data and the features, which are one-hot by default.

    The regression's λ is the theorem's `own_ridge` unless the settings replace it. A log with a
    feature function is not tabulated, and `shares` then gives each step episodes of its own.
    """
    features, seed, ridge = settings.get("features"), settings.get("seed", 0), settings.get("ridge")
    ties, bonus_scale = settings.get("ties", "random"), settings.get("bonus_scale", 1.0)
    common = (risk, settings["delta"], seed, ties, bonus_scale)
    ridge = own_ridge if ridge is None else ridge
    departures = () if ridge == own_ridge else ("a λ other than its own",)
    if isinstance(data, Log) and callable(features):
        require_unit_rewards(algorithm, data.reward)
        A, d = sizes_of(features, data.states)
        rows = Rows.of(with_all_actions(data, A), shares=shares, seed=seed)
        return ContinuousRun(
            algorithm, rows.counts, *common, features, d, ridge, rows, departures=departures
        )
    data, table = (data, one_hot(data)) if features is None else tabulated(data, features)
    counts, (S, A, d) = data.counts(), table.shape
    cells = math.prod(counts.batch) * (S * A + d) * d
    require_room(cells, "trials × pairs × features", "use fewer trials at once, or fewer features")
    return LinearRun(algorithm, counts, *common, table, d, ridge, departures=departures)
