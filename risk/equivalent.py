"""The OCE of discrete laws in floating point, with the inputs checked."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ocerl.base.arrays import Floats, distribution, filled, indexed, require_finite, with_mask
from ocerl.base.errors import InputError
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import Risk


def oce(risk: Risk | str, values: ArrayLike, probabilities: ArrayLike | None = None) -> Any:
    """Compute the optimized certainty equivalent, sup over b of b + E u(X − b), of discrete laws.

    Args:
        risk: The risk measure, or its spelling, such as "cvar:0.1". It sets the utility u.
        values: The values of X along the last axis. Earlier axes hold a batch of laws. A masked
            value is left out of its law.
        probabilities: The chance of each value. They broadcast against the values, and by
            default the values are equally likely.

    Returns:
        A float for one law, and an array for a batch.

    Raises:
        InputError: The risk is unknown, a value is not finite, the shapes do not fit, or a law's
            probabilities do not sum to 1 within 10⁻⁵.

    Examples:
        >>> import ocerl
        >>> float(ocerl.oce("cvar:0.25", [0, 1], [0.125, 0.875]))
        0.5
        >>> ocerl.oce("mean", [[0, 1], [2, 4]])
        array([0.5, 3. ])
    """
    return parse_risk(risk).value(*_checked(values, probabilities))[()]


def oce_maximiser(
    risk: Risk | str, values: ArrayLike, probabilities: ArrayLike | None = None
) -> Any:
    """Find a b that attains the supremum in `oce`. For CVaR at level α, it is the α-quantile.

    Args:
        risk: The risk measure, or its spelling.
        values: The values, as in `oce`.
        probabilities: Their chances, as in `oce`.

    Returns:
        A float for one law, and an array for a batch.

    Raises:
        InputError: As in `oce`.

    Examples:
        >>> import ocerl
        >>> float(ocerl.oce_maximiser("cvar:0.3", [10, 20, 30, 40]))
        20.0
    """
    return parse_risk(risk).solve(*_checked(values, probabilities))[1][()]


def _checked(values: ArrayLike, probabilities: ArrayLike | None) -> tuple[Floats, Floats]:
    values = with_mask(values)
    x = np.atleast_1d(filled(values, "values", 0))
    atoms, present = x.shape[-1], np.atleast_1d(~np.ma.getmask(values))
    if not atoms or not present.any(axis=-1).all():
        raise InputError("values is empty, or all masked; a law needs at least one atom")
    require_finite(x, indexed("values"))
    if probabilities is None:
        kept = np.broadcast_to(present, (*present.shape[:-1], atoms))
        return x, kept / kept.sum(axis=-1, keepdims=True)
    p = np.atleast_1d(filled(probabilities, "probabilities", 0))
    batches = zip(reversed(np.shape(x)), reversed(np.shape(p)), strict=False)
    if p.shape[-1] != atoms or any(m != n and 1 not in (m, n) for m, n in batches):
        raise InputError(
            f"values has shape {x.shape} and probabilities {p.shape}; give one probability for "
            "each value along the last axis"
        )
    if present.all():
        return x, distribution(p, "probabilities")
    return x, distribution(np.where(present, p, 0), "the unmasked values' probabilities")
