"""A user's own utility, with its assumptions checked."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ocerl.base.arrays import Bools, Floats
from ocerl.base.errors import InputError
from ocerl.risk.arithmetic import FLOATS, Arithmetic, multiprecision
from ocerl.risk.formula import Formula
from ocerl.risk.kernels import Solution, dot, on_support
from ocerl.risk.utilities import Risk

_POSITIVE = np.union1d(np.arange(1, 2001) / 20, np.geomspace(1e-4, 1e9, 600).round(6))
_PROBES = np.concatenate([-_POSITIVE[::-1], [0], _POSITIVE])


class Utility(Risk):
    """The OCE of any concave, non-decreasing u with u(0) = 0 and 1 ∈ ∂u(0).

    `u` is arithmetic in t, such as "min(2*t, t/2)", or a function of a float or of an array.
    Only text works in exact, interval and symbolic arithmetic and can be saved with a policy.
    Where u is undefined, as log(1 + t) is below −1, it counts as −∞. The assumptions are
    checked at about 5,000 points of [−10⁹, 10⁹].
    """

    def __init__(self, u: str | Callable[[Any], Any]) -> None:
        self.formula = Formula(u) if isinstance(u, str) else None
        self._function = u if isinstance(u, str) else _on_arrays(u)
        self._check_assumptions()

    def __str__(self) -> str:
        return f"utility:{self.formula.text if self.formula else '(a Python function)'}"

    def __repr__(self) -> str:
        return f"Utility({self._function!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Utility) and self._function == other._function

    def __hash__(self) -> int:
        return hash(self._function)

    def describe(self) -> str:
        return f"OCE of u(t) = {self.formula.text}" if self.formula else "OCE of the given utility"

    def u(self, t: Any, ops: Arithmetic = FLOATS) -> Any:
        if ops is not FLOATS:
            return self._beyond_floats(t, ops)[0]
        t = np.asarray(t, dtype=np.float64)
        function: Any = self._function
        with np.errstate(all="ignore"):
            value = self.formula(t, ops)[0] + 0 * t if self.formula else function(t)
        return np.where(np.isnan(value), -np.inf, value)[()]

    def slope(self, t: Any, ops: Arithmetic = FLOATS) -> Any:
        """The left derivative; for a function, a chord just left of t, which is no smaller."""
        if ops is not FLOATS:
            return self._beyond_floats(t, ops)[1]
        t = np.asarray(t, dtype=np.float64)
        step = 1e-7 * (1 + abs(t))
        with np.errstate(all="ignore"):
            value = self.u(t)
            slope = self.formula(t, ops)[1] if self.formula else (value - self.u(t - step)) / step
        return np.where(value == -np.inf, np.inf, np.where(np.isnan(slope), 0, slope))[()]

    def _beyond_floats(self, t: Any, ops: Arithmetic) -> tuple[Any, Any]:
        if self.formula:
            return self.formula(t, ops)
        if ops is multiprecision():
            return ops.number(float(self.u(float(t)))), ops.number(float(self.slope(float(t))))
        raise InputError(
            "a Python function has no exact, interval or symbolic form; give the utility as "
            'text, such as Utility("min(2*t, t/2)")'
        )

    def _check_assumptions(self) -> None:
        def refuse(faults: Bools, points: Floats, assumption: str) -> None:
            if faults.any():
                t = points[faults][abs(points[faults]).argmin()]
                raise InputError(
                    f"{self} breaks an assumption near t = {t:.6g}, where it is "
                    f"{float(self.u(t)):.6g}; a utility must {assumption}"
                )

        t, u = _PROBES, self.u(_PROBES)
        refuse((t == 0) & ~(abs(u) <= 1e-12), t, "have u(0) = 0")
        refuse((u == -np.inf) & np.maximum.accumulate(u > -np.inf), t, "be defined from there on")
        t, u = t[abs(u) < 1e290], u[abs(u) < 1e290]
        noise = 1e-12 * (1 + abs(u) + abs(t))
        chords, blur = np.diff(u) / np.diff(t), (noise[1:] + noise[:-1]) / np.diff(t)
        refuse(np.diff(chords) > blur[1:] + blur[:-1], t[1:-1], "be concave")
        refuse(chords < -blur, t[1:], "be non-decreasing")
        refuse(u > t + noise, t, "have slope 1 at 0, so that u(t) ≤ t; rescale it")

    def _solve(self, x: Floats, p: Floats) -> Solution:
        """Bisect on the slope of the concave objective, between the extreme atoms (Lemma A.1)."""
        x = on_support(x, p)

        def objective(b: Floats) -> Floats:
            return b + dot(p, np.where(p > 0, self.u(x - b[:, None]), 0))

        def summit(rises: Callable[[Floats, Floats], Bools]) -> Floats:
            low, high = x.min(axis=1), x.max(axis=1)
            for _ in range(60):
                middle = (low + high) / 2
                up = rises(middle, high - low)
                low, high = np.where(up, middle, low), np.where(up, high, middle)
            return np.asarray(low)

        if self.formula:
            b = summit(lambda b, _: dot(p, np.where(p > 0, self.slope(x - b[:, None]), 0)) < 1)
            return objective(b), b
        # With no derivative, a shrinking chord finds a kink and a fixed one a smooth summit.
        kink = summit(lambda b, width: objective(b + width / 1024) > objective(b))
        value, step = objective(kink), 1e-5 * np.minimum(np.ptp(x, axis=1), 1)
        smooth = summit(lambda b, _: objective(b + step) > objective(b - step))
        return value, np.where(objective(smooth) >= value - 1e-14 * abs(value), smooth, kink)


def _on_arrays(u: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Return u if it maps arrays elementwise, else a form of it that does."""

    def at(t: float) -> float:
        try:
            return float(u(t))
        except (ArithmeticError, ValueError):
            return -np.inf

    if not callable(u):
        raise InputError(f"a utility is text or a function of t, not {u!r}")
    probe = np.array([[-0.5, 0], [0.25, 0.5]])
    elementwise = np.vectorize(at, otypes=[float])
    try:
        with np.errstate(all="ignore"):
            return u if np.allclose(u(probe), elementwise(probe), equal_nan=True) else elementwise
    except (TypeError, ValueError):
        return elementwise
