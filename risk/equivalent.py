"""The OCE of discrete laws in floating point, with the inputs checked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocerl.base.arrays import distribution, floats, indexed, require_finite
from ocerl.base.errors import InputError
from ocerl.risk.kernels import Solution
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk


def oce(risk: Risk | str, values: ArrayLike, probabilities: ArrayLike | None = None) -> Any:
    """The OCE along the last axis: a float for one law, an array for a batch.

    The two arrays broadcast. With no probabilities, the values are equally likely.
    """
    return _solve(risk, values, probabilities)[0][()]


def oce_maximiser(
    risk: Risk | str, values: ArrayLike, probabilities: ArrayLike | None = None
) -> Any:
    """A b that attains the supremum in the OCE; for CVaR, the α-quantile."""
    return _solve(risk, values, probabilities)[1][()]


def _solve(risk: Risk | str, values: ArrayLike, probabilities: ArrayLike | None) -> Solution:
    x = np.atleast_1d(floats(values, "values"))
    atoms = x.shape[-1]
    if not atoms:
        raise InputError("values is empty; a law needs at least one atom")
    require_finite(x, indexed("values"))
    if probabilities is None:
        p = np.full(atoms, 1 / atoms)
    else:
        p = distribution(probabilities, "probabilities")
    batches = zip(reversed(np.shape(x)), reversed(np.shape(p)), strict=False)
    if p.shape[-1] != atoms or any(m != n and 1 not in (m, n) for m, n in batches):
        raise InputError(
            f"values has shape {x.shape} and probabilities {p.shape}; give one probability for "
            "each value along the last axis"
        )
    return parse_risk(risk).solve(x, p)
