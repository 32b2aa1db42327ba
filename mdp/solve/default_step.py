"""The default step ε of a static learner's budget grid, which its bound must assume as well."""

from ocerl.base.arrays import Floats
from ocerl.mdp.solve.objective import Objective
from ocerl.risk.utilities import Risk

FINE_STEP = 0.01
"""The step where the rewards are not all multiples of a larger one."""
COARSE_STEP = 0.05
"""The step where each budget is costly, and the largest where the best budget can be anywhere."""


def default_step(rewards: Floats, risk: Risk, *, finest: float = FINE_STEP) -> float:
    """The largest step that divides every reward, or `finest` if that would be smaller.

    Under the mean and CVaR some possible return is a best budget, so such a step loses nothing.
    Under any other risk it is divided until it is at most `COARSE_STEP`.
    """
    objective = Objective("static", risk)
    return objective.budget_unit(rewards, finest=finest, otherwise=finest, off_lattice=COARSE_STEP)
