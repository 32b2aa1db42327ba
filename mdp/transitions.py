"""Backups where rewards depend on the next state, so that rows share few of their outcomes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.mdp.laws import Laws, SparseLaws
from ocerl.mdp.row_risk import LARGEST_EXPONENT, anchor_of, from_excess, selected_cvar
from ocerl.risk.kernels import WORTH_COMPILING
from ocerl.risk.utilities import CVaR, Entropic, Mean, Risk


@dataclass(frozen=True, eq=False)
class Transitions:
    """Rows over next states, with a reward for each entry. A row may repeat a next state."""

    laws: SparseLaws
    rewards: Floats
    """[entries]"""
    _tilts: dict[float, tuple[Laws, Floats, Floats]] = field(default_factory=dict)

    def risk_of(self, risk: Risk, V: Floats) -> Floats | None:
        """[..., rows]: the risk of the reward plus V [..., next states], if it has a short cut."""
        if isinstance(risk, Mean):
            kernel, mean_reward = self._averaged
            means = kernel.mean(V)
            means += mean_reward
            return means
        if isinstance(risk, Entropic):
            return self._entropic(float(risk.beta), V)
        if isinstance(risk, CVaR) and V.ndim == 1 and len(self.rewards) >= WORTH_COMPILING:
            return selected_cvar(self.laws, V, self.rewards, float(risk.alpha))
        return None

    def _entropic(self, beta: float, V: Floats) -> Floats | None:
        """One product with the kernel P·exp(βr), since exp(β(r + V)) = exp(βr)·exp(βV)."""
        if not abs(beta) * (self._spread + np.ptp(V)) < LARGEST_EXPONENT:
            return None
        if (tilt := self._tilts.get(beta)) is None:
            self._tilts.clear()
            tilt = self._tilts[beta] = self._tilt(beta)
        kernel, reward_excess, reward_anchor = tilt
        anchor = anchor_of(V, beta)
        excess = kernel.mean(np.expm1(beta * (V - anchor)))
        excess += reward_excess
        return from_excess(excess, beta, anchor + reward_anchor)

    def _tilt(self, beta: float) -> tuple[Laws, Floats, Floats]:
        """The kernel P·exp(β(r − anchor)), each row's sum less 1, and the anchor."""
        anchor = anchor_of(self.rewards, beta)
        excess = self.laws.weights * np.expm1(beta * (self.rewards - anchor))
        kernel = replace(self.laws, weights=self.laws.weights + excess).compact()
        return kernel, replace(self.laws, weights=excess).totals, anchor

    @cached_property
    def _averaged(self) -> tuple[Laws, Floats]:
        paid = replace(self.laws, weights=self.laws.weights * self.rewards)
        return self.laws.compact(), paid.totals

    @cached_property
    def _spread(self) -> float:
        return float(np.ptp(self.rewards))
