"""Solving x = b + Px, where P ≥ 0 has rows that sum to less than 1.

No one method suits every P. Factorising is fast for a chain of states, and can take hours where
states are linked at random; iterating is the other way round.
"""

from typing import Any

import numpy as np

from ocerl.base.arrays import Floats, Ints

_FEW_STATES = 200
"""Up to here, a dense solve costs less than importing a sparse one."""
_NARROW_BAND = 30
_CHEAP_FACTORS = 10**10
"""A matrix is factorised only if states × bandwidth² is at most this."""


def discounted_total(
    state: Ints, successor: Ints, weight: Floats, b: Floats, error: float
) -> Floats:
    """Σ_n Pⁿb, for P given by its entries. The residual may be `error` times as large as b."""
    S = len(b)
    if S <= _FEW_STATES or len(weight) > S * S / 8:
        P = np.bincount(state * S + successor, weight, minlength=S * S).reshape(S, S)
        return np.asarray(np.linalg.solve(np.eye(S) - P, b))

    from scipy.linalg import solve_banded
    from scipy.sparse import csgraph, csr_array, eye_array, linalg

    if (band := int(abs(state - successor).max(initial=0))) <= _NARROW_BAND:
        places = (band + state - successor) * S + successor
        diagonals = np.bincount(places, -weight, (2 * band + 1) * S).reshape(-1, S).astype(float)
        diagonals[band] += 1
        return np.asarray(solve_banded((band, band), diagonals, b, check_finite=False))
    sparse: Any = csr_array((weight, (state, successor)), shape=(S, S))
    system, scale = eye_array(S, format="csr") - sparse, abs(b).max()
    with np.errstate(all="ignore"):
        x, failed = linalg.bicgstab(system, b / scale, rtol=error, maxiter=40)
    if not failed:
        return np.asarray(x * scale)
    place = csgraph.reverse_cuthill_mckee(sparse).argsort()
    if S * float(abs(place[state] - place[successor]).max()) ** 2 <= _CHEAP_FACTORS:
        return np.asarray(linalg.spsolve(system, b))
    total, term = b.copy(), b
    while abs(term).max() > error * scale:
        total += (term := sparse @ term)
    return total
