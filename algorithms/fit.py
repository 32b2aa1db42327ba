"""What a learner returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.solve.induction import ObjectiveName
from ocerl.risk.utilities import Risk


@dataclass(frozen=True, eq=False, kw_only=True)
class Fit:
    """A learned policy. The numbers are floats, or arrays over a batch of trials."""

    algorithm: str
    risk: Risk
    objective: ObjectiveName
    delta: float
    policy: Any = field(repr=False)
    value: Any
    """The learner's own V̂₁; for the static objective, b̂₁ + V̂₁(b̂₁)."""
    certified_value: Any = None
    """At most the policy's true value with probability 1 − δ; None if no valid theorem says so."""
    guarantee: str
    """Which theorem covers this run and what it assumes, or that none does."""
    q: tuple[Floats, ...] = field(default=(), repr=False)
    """Q̂_h at index h − 1, as [*batch, S, A] or [*batch, budgets, S, A]."""

    def summary(self) -> dict[str, Any]:
        """The result as plain data."""
        return {
            "algorithm": self.algorithm,
            "risk": str(self.risk),
            "objective": self.objective,
            "delta": self.delta,
            "value": np.asarray(self.value).tolist(),
            "certified_value": np.asarray(self.certified_value).tolist(),
            "guarantee": self.guarantee,
        }

    def __str__(self) -> str:
        kind = "Estimate, not certified" if self.certified_value is None else "Certified value"
        value = np.array2string(np.asarray(self.value), precision=6)
        return (
            f"{self.algorithm}, {self.objective} {self.risk} ({self.risk.describe()})\n"
            f"{kind}: {value}\n{self.guarantee}"
        )
