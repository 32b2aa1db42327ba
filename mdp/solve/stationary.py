"""The fixed point V = risk(r + γV′) of a model with no horizon, by policy iteration.

A policy's own fixed point is found by plain sweeps while they converge quickly, and by Newton's
method when they do not. The risk is concave or convex in V, so Newton's method converges from any
start; for the mean it is the usual linear solve.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats, Ints
from ocerl.base.progress import progress
from ocerl.mdp.laws import DenseLaws, Laws, SparseLaws
from ocerl.mdp.solve.induction import greedy
from ocerl.mdp.step import Step
from ocerl.risk.utilities import Mean, Risk

_TOLERANCE = 1e-10
"""The relative error that is left in a value."""
_NOISE = 1e-13
"""A relative change that may be no more than floating-point rounding."""
_PATIENCE = 30
"""Past this many rounds, rounding is taken to be the obstacle, and each round tolerates more."""
_FEW_STATES = 200
"""Up to here, a dense linear solve costs less than importing a sparse one."""


def optimal(step: Step, risk: Risk, discount: float) -> tuple[Floats, Ints]:
    """The optimal value [S], and a best action in each state. Ties go to the first."""
    equation = _Equation(risk, discount)
    (best, actions), tried = greedy(step.mean_reward, step.allowed), set()
    for _ in progress(count(), "Policy iteration"):
        tried.add(actions.tobytes())
        V, noise = equation.solve(_following(step, actions), np.ones((len(best), 1)), best)
        best, actions = greedy(step.backup(risk, discount * V), step.allowed)
        if (best - V <= 2 * noise).all() or actions.tobytes() in tried:
            break
    return best, actions


def value_of(step: Step, risk: Risk, discount: float, table: Any) -> Floats:
    """[S]: the value of taking the actions [S] for ever, or of drawing them by chances [S, A]."""
    if table.ndim == 1:
        step, table = _following(step, table), np.ones((len(table), 1))
    return _Equation(risk, discount).solve(step, table, np.zeros(len(table)))[0]


def _following(step: Step, actions: Ints) -> Step:
    """The step in which each state has only its chosen action."""
    S, A = step.base.shape
    rows = np.arange(S) * A + actions
    matrix, used = step.laws.matrix[rows], np.arange(len(step.extra))
    laws: Laws
    if isinstance(matrix, np.ndarray):
        laws = DenseLaws(matrix)
    elif matrix.nnz < matrix.shape[1]:  # most outcomes belong to other actions
        used, outcome = np.unique(matrix.indices, return_inverse=True)
        laws = SparseLaws(matrix.data, outcome, matrix.indptr, len(used))
    else:
        laws = SparseLaws(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])
    base, allowed = step.base.ravel()[rows, None], np.ones((S, 1), dtype=bool)
    return Step(laws, step.next_state[used], step.extra[used], base, allowed)


@dataclass
class _Equation:
    """V(s) = Σ_a chance(s, a) · risk(r + γV(s′)), for one policy after another."""

    risk: Risk
    discount: float
    direct: bool = False
    """Whether an iterative linear solve has failed, as it does on long chains of states."""

    def solve(self, step: Step, chances: Floats, V: Floats) -> tuple[Floats, Floats]:
        """The fixed point, from a first guess, and the change in it that counts as none."""
        gamma, ends = self.discount, step.next_state.min() < 0
        sizes = (chances * (abs(step.base) + step.by_pair(step.laws.mean(abs(step.extra))))).sum(1)
        sizes += sizes.min(where=sizes > 0, initial=sizes.max() or abs(V).max())
        tolerance, before, newton = max(_TOLERANCE * (1 - gamma), _NOISE), np.inf, 0
        while True:
            change = (chances * step.backup(self.risk, gamma * V)).sum(axis=1) - V
            noise = tolerance * 2.0 ** max(newton - _PATIENCE, 0) * (sizes + abs(V))
            # A huge value's rounding error must not spill into the others.
            change[abs(change) <= noise] = 0
            low, high = change.min(), change.max()
            if low == high == 0:
                return V, noise
            spread = high - low if not ends else max(high, -low)
            if spread >= 0.6 * before:
                V, before, newton = V + self._newton(step, chances, V, change), np.inf, newton + 1
                continue
            # If no episode ends, a change that all states share is repeated at every later step.
            shared = 0 if ends or low * high <= 0 else change.mean()
            V, before = V + change + shared * gamma / (1 - gamma), spread

    def _newton(self, step: Step, chances: Floats, V: Floats, change: Floats) -> Floats:
        """The x with x = change + γ P x, where P is the derivative of the risk in V′."""
        S, A = chances.shape
        row, outcome, weight = _derivative(self.risk, step, self.discount * V)
        successor = step.next_state[outcome]
        weight = weight * chances.ravel()[row] * self.discount
        kept = (weight > 0) & (successor >= 0)
        state, successor, weight = row[kept] // A, successor[kept], weight[kept]
        if S <= _FEW_STATES or len(weight) > S * S / 8:
            P = np.bincount(state * S + successor, weight, minlength=S * S).reshape(S, S)
            return np.asarray(np.linalg.solve(np.eye(S) - P, change))

        from scipy.sparse import csr_array, eye_array, linalg

        system = eye_array(S, format="csr") - csr_array((weight, (state, successor)), (S, S))
        if not self.direct:
            scale = abs(change).max()
            with np.errstate(all="ignore"):
                x, failed = linalg.bicgstab(system, change / scale, rtol=1e-6, maxiter=150)
            if not failed:
                return np.asarray(x * scale)
            self.direct = True
        return np.asarray(linalg.spsolve(system, change))


def _derivative(risk: Risk, step: Step, V: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows, outcomes and weights p·u′(x − b): each law as the risk tilts it, at the best b.

    An outcome at a kink of u takes whatever slope makes its row sum to 1.
    """
    if isinstance(risk, Mean):
        return step.laws.entries
    values, parts = step.extra + step.at_next_state(V), []
    slope: Callable[[Floats], Floats] = risk.slope
    for rows, outcomes, p in step.laws.blocks:
        x, outcomes = np.broadcast_arrays(values[outcomes], outcomes, p)[:2]
        b = risk.solve(x, p)[1][:, None]
        t, blur = np.where(p > 0, x - b, 0), 1e-12 * abs(b) + 1e-300
        with np.errstate(over="ignore"):
            flat, steep = (p * np.minimum(slope(t + side), 1e250) for side in (blur, -blur))
        kinks = np.maximum(steep - flat, 0)
        lacking = np.maximum(1 - flat.sum(axis=1), 0) / np.maximum(kinks.sum(axis=1), 1e-300)
        tilted = flat + np.minimum(lacking, 1)[:, None] * kinks
        tilted /= np.maximum(tilted.sum(axis=1, keepdims=True), 1e-300)
        parts.append((rows.repeat(p.shape[1]), outcomes.ravel(), tilted.ravel()))
    row, outcome, weight = map(np.concatenate, zip(*parts, strict=True))
    return row, outcome, weight
