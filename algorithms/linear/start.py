"""Choosing the kind of run from how the features are given."""

import math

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


def start(
    algorithm: str,
    data: Log | Counts,
    risk: Risk,
    features: Features | None,
    delta: float,
    seed: int,
    ties: Ties,
    bonus_scale: float,
    ridge: float | None,
    own_ridge: float = 1.0,
    *,
    shares: bool = False,
) -> LinearRun:
    """A run with λ = `ridge`, or else the theorem's `own_ridge`. Features default to one-hot.

    A log with a feature function is not tabulated; `shares` then gives each step its own episodes.
    """
    ridge = own_ridge if ridge is None else ridge
    departures = () if ridge == own_ridge else ("a λ other than its own",)
    settings = (risk, delta, seed, ties, bonus_scale)
    if isinstance(data, Log) and callable(features):
        require_unit_rewards(algorithm, data.reward)
        A, d = sizes_of(features, data.states)
        rows = Rows.of(with_all_actions(data, A), shares=shares, seed=seed)
        return ContinuousRun(
            algorithm, rows.counts, *settings, features, d, ridge, rows, departures=departures
        )
    data, table = (data, one_hot(data)) if features is None else tabulated(data, features)
    counts, (S, A, d) = data.counts(), table.shape
    cells = math.prod(counts.batch) * (S * A + d) * d
    require_room(cells, "trials × pairs × features", "use fewer trials at once, or fewer features")
    return LinearRun(algorithm, counts, *settings, table, d, ridge, departures=departures)
