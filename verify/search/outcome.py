"""What a search returns: a counterexample, or an account of what it covered."""

from dataclasses import dataclass
from typing import Any

from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.utilities import Risk
from ocerl.verify.evidence.binomial import binomial_limits
from ocerl.verify.search.instance import Instance

FALSE_ALARM = 1e-6
"""The chance that one confirmation passes an instance on which the bound holds."""


@dataclass(frozen=True)
class Attempt:
    """The learner's runs on one instance at one K."""

    instance: Instance
    episodes: int
    bound: float
    loss: float
    """A suboptimality that a share of the runs above δ reached."""
    failures: int
    trials: int

    @property
    def ratio(self) -> float:
        """The loss over the bound, which the search climbs."""
        if self.bound > 0:
            return self.loss / self.bound
        return float("inf") if self.failures else 0.0

    @property
    def mdp(self) -> MDP:
        """The model."""
        return self.instance.mdp

    @property
    def logging(self) -> MarkovPolicy:
        """The logging policy."""
        return self.instance.logging

    @property
    def risk(self) -> Risk:
        """The risk."""
        return self.instance.risk

    @property
    def sizes(self) -> dict[str, Any]:
        """H, S, A, C* and K, under the names that `bound` takes."""
        return {**self.instance.problem.sizes, "K": self.episodes}

    def failure_rate_at_least(self, false_alarm: float = FALSE_ALARM) -> float:
        """The exact one-sided lower limit on the chance that the loss exceeds the bound."""
        return binomial_limits(self.failures, self.trials, confidence=1 - 2 * false_alarm)[0]

    def __str__(self) -> str:
        sizes = ", ".join(f"{name} = {size:.4g}" for name, size in self.sizes.items())
        return (
            f"{self.instance.objective} {self.risk}; {sizes}; the start is state 0\n"
            f"{self.instance}\nbound {self.bound:.4g}, suboptimality {self.loss:.4g}"
        )


@dataclass(frozen=True)
class Falsification:
    """The result of `falsify`."""

    delta: float
    counterexample: Attempt | None
    """Shrunk, and then confirmed on fresh logs."""
    closest: Attempt | None
    """The instance with the highest ratio of loss to bound that the search kept."""
    instances: int
    """How many instances were tried."""
    skipped: int
    """How many of them were past a limit of the learner, such as floating-point range."""
    informative: int
    """On how many the bound was below V*, so that some policy could have broken it."""
    covered: dict[str, tuple[float, float]]
    """The least and the greatest of each size, among the informative instances."""
    risks: tuple[str, ...]
    """The risks of the informative instances."""

    @property
    def refuted(self) -> bool:
        """Whether a counterexample was confirmed. False is no proof."""
        return self.counterexample is not None

    def __str__(self) -> str:
        if found := self.counterexample:
            return (
                f"Refuted at instance {self.instances}.\n{found}\nThe bound failed on "
                f"{found.failures} of {found.trials} fresh logs. With confidence 1 − "
                f"{FALSE_ALARM:g} it fails with probability at least "
                f"{int(found.failure_rate_at_least() * 1000) / 1000:g}, above δ = {self.delta:g}."
            )
        opening = f"Not refuted, which is no proof. Of {self.instances} instances,"
        if self.skipped:
            opening += f" {self.skipped} were past the learner's limits, and"
        if not self.informative:
            return f"{opening} none had a bound below V*, so the bound was never put to the test."
        ranges = ", ".join(f"{name} {a:.3g} to {b:.3g}" for name, (a, b) in self.covered.items())
        lines = [
            f"{opening} {self.informative} had a bound below V*.",
            f"Those covered {ranges}, under {', '.join(self.risks)}.",
            "All were stationary, with a fixed start and deterministic rewards in [0, 1].",
        ]
        if self.closest:
            lines.append(
                f"The closest reached {self.closest.ratio:.2g} of the bound: {self.closest}"
            )
        return "\n".join(lines)
