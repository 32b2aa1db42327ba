"""Solving x = b + Px, where P ≥ 0 has rows that sum to less than 1.

No one method suits every P. Factorising is fast for a chain of states, and can take hours where
states are linked at random; iterating is the other way round.
"""

from typing import Any

import numpy as np

from ocerl.base.arrays import Floats, Ints

_FEW_STATES = 200
"""Up to here, a dense solve costs less than importing a sparse one."""
_ERROR = 1e-4
_NARROW_BAND = 30
_CHEAP_FACTORS = 10**10
"""Where states × bandwidth² is larger than this, factorising is the last resort."""


def discounted_total(state: Ints, successor: Ints, weight: Floats, b: Floats) -> Floats:
    """Σ_n Pⁿb, for P given by its entries. An iterative answer has about four digits."""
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
    sparse = csr_array((weight, (state, successor)), shape=(S, S))
    system: Any = eye_array(S, format="csr") - sparse
    scale = abs(b).max()
    with np.errstate(all="ignore"):
        x, failed = linalg.bicgstab(system, b / scale, rtol=_ERROR, maxiter=40)
        if failed:
            place = csgraph.reverse_cuthill_mckee(sparse).argsort()
            if S * float(abs(place[state] - place[successor]).max()) ** 2 > _CHEAP_FACTORS:
                x, failed = linalg.gcrotmk(system, b / scale, rtol=_ERROR, maxiter=200)
    return np.asarray(linalg.spsolve(system, b) if failed else x * scale)
