"""Choose a policy beside its lower values. The certificate holds however this is done.

The choice goes by an estimate that is shrunk where rows are few, among the actions that do not give
up a tight certificate.
"""

import numpy as np

from ocerl.algorithms.certified.confidence.backup import ActionValues, StepWorth
from ocerl.algorithms.certified.shrinkage import rarity, shrunk
from ocerl.algorithms.certified.tables import chosen
from ocerl.base.arrays import Floats, Ints
from ocerl.mdp.solve.induction import greedy

_LEEWAY = 30
"""An action may give up this many times the gap between the safest one's two values."""
_CAUTION = 0.02
"""What a unit of lower value is worth in the estimate."""
_RARE_CAUTION = 0.06
"""Added for a seldom logged action, which may hide a disaster."""
_BUDGET_CAUTION = 0.2
"""The weight of the lower value in the choice of the first budget."""
_ROUNDING = 1e-14


def best_actions(Q: ActionValues, rows: Floats, rng: np.random.Generator) -> tuple[StepWorth, Ints]:
    """[trials, S, budgets]: the values of the chosen actions, and those actions."""
    seen = rows > 0
    best, safest = greedy(Q.lower, seen)
    loss, doubt = best[..., None] - Q.lower, chosen(Q.estimate, safest) - best
    near = seen & (loss <= np.maximum(_LEEWAY * doubt, _ROUNDING * abs(best))[..., None])
    estimate = np.maximum(shrunk(Q.estimate, Q.variance, rows), Q.lower)
    score = estimate - (_CAUTION + _RARE_CAUTION * rarity(rows)) * loss
    lower = chosen(Q.lower, greedy(score, near)[1])[..., None]
    equal = seen & (abs(Q.lower - lower) <= _ROUNDING * abs(lower))
    action = greedy(Q.estimate, equal, rng)[1]
    return StepWorth(chosen(Q.lower, action), chosen(estimate, action)), action


def best_first_budget(start: StepWorth) -> Ints:
    """[trials]: a place on the grid."""
    return greedy(start.estimate + _BUDGET_CAUTION * start.lower)[1]
