"""The settings that every linear learner takes, and the kind of run that its features call for."""

import math
from typing import Any

from ocerl.algorithms.linear.continuous import ContinuousRun, RowsByStep
from ocerl.algorithms.linear.features import (
    Features,
    one_hot,
    sizes_of,
    tabulated,
    with_all_actions,
)
from ocerl.algorithms.linear.run import LinearRun
from ocerl.algorithms.tabular.induction import RunSettings, require_unit_rewards
from ocerl.base.limits import require_room
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.risk.utilities import Risk


class Settings(RunSettings, total=False):
    """The keywords that the linear learners share. `ocerl.learn` describes each."""

    features: Features | None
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
    given: dict[str, Any] = {**settings}
    features, ridge = given.pop("features", None), given.get("ridge")
    given["ridge"] = own_ridge if ridge is None else ridge
    given["departures"] = () if given["ridge"] == own_ridge else ("a λ other than its own",)
    if isinstance(data, Log) and callable(features):
        require_unit_rewards(algorithm, data.reward)
        A, d = sizes_of(features, data.states)
        rows = RowsByStep.of(with_all_actions(data, A), shares=shares, seed=settings.get("seed", 0))
        given |= {"features": features, "dimension": d, "rows": rows}
        return ContinuousRun(algorithm, rows.counts, risk, **given)
    data, table = (data, one_hot(data)) if features is None else tabulated(data, features)
    counts, (S, A, d) = data.counts(), table.shape
    cells = math.prod(counts.batch) * (S * A + d) * d
    require_room(cells, "trials × pairs × features", "use fewer trials at once, or fewer features")
    return LinearRun(algorithm, counts, risk, features=table, dimension=d, **given)
