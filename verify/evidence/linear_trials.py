"""The sums in the proofs of the repaired linear theorems."""

import math
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.evidence.linear_models import MODELS as MODELS
from ocerl.verify.evidence.linear_models import PlainRidge as PlainRidge
from ocerl.verify.evidence.linear_models import by_next_state as by_next_state
from ocerl.verify.evidence.linear_models import random_model as random_model
from ocerl.verify.evidence.linear_models import random_problem as random_problem
from ocerl.verify.evidence.trials import DELTA as DELTA
from ocerl.verify.evidence.trials import Trials as Trials

RISKS = (Mean(), CVaR(0.5), Entropic(-0.5), MeanVariance(0.25))
PROOFS = "docs/proofs/linear.md"


def dynamic_sum(risk: Risk, g: Floats, *, U: Floats, U_max: Floats) -> Any:
    """The bound of oce-5.1-repaired, as its proof has it, for the bonuses g [H]."""
    growth = np.cumprod([1, *risk.slope(np.arange(1.0, len(g)) - len(g))])
    return 2 * np.minimum(U @ (growth * g), U_max @ g)


def static_sum(risk: Risk, g: Floats, *, U: Floats, dimension: int, epsilon: float) -> Any:
    """The same for oce-5.2-repaired."""
    L = risk.slope(-float(len(g)))
    return 2 * U @ (g + L * math.sqrt(dimension)) + (L * len(g) + 1) * epsilon
