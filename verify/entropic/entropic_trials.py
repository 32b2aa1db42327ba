"""Trials of the entropic paper's learners against its theorems."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from ocerl.base.arrays import Floats
from ocerl.bounds.calculator.bound import bound
from ocerl.bounds.calculator.result import Bound
from ocerl.bounds.catalogue import statement
from ocerl.mdp.linear import LinearMDP
from ocerl.mdp.linear_coverage import clipped_variances, kappa
from ocerl.verify.claim import Effort, Evidence, Finding, Kind
from ocerl.verify.entropic.exponential import SAME_Q, SIGNS, Space, mean, stages, two_poles
from ocerl.verify.evidence.binomial import Tally, judge
from ocerl.verify.evidence.linear_trials import DELTA, Trials
from ocerl.verify.evidence.problem import Problem

PLAIN, SHARPER, COVERED, WEIGHTED = "ent-5.1", "ent-5.1-repaired", "ent-5.2", "ent-5.3"
FLOOR = 0.2
"""σ̲/R. It lies between the least and the greatest standard deviations of `two_poles`."""


@dataclass(frozen=True, eq=False)
class EntropicRun:
    """A theorem and its learner, on a batch of trials."""

    claim: str
    trials: Trials
    rng: np.random.Generator

    @cached_property
    def space(self) -> Space:
        """β and H."""
        return Space.of(self.trials.problem)

    @property
    def floor(self) -> float:
        """σ̲"""
        return FLOOR * self.space.R

    @property
    def ridge(self) -> float:
        """The theorem's λ."""
        return self.space.ridge / (self.space.R**2 if self.claim == WEIGHTED else 1)

    @cached_property
    def variances(self) -> Floats:
        """The clipped variances of V*, as [H, S, A]."""
        return clipped_variances(
            self.trials.model, self.trials.problem.risk, sigma_floor=self.floor
        )

    @cached_property
    def norms(self) -> Floats:
        """U_h in the theorem's norm, as [trials, H]."""
        variances = self.variances if self.claim == WEIGHTED else None
        return np.asarray(self.trials.norms(ridge=self.ridge, variances=variances)["U"])

    @cached_property
    def stated(self) -> Bound:
        """The data-dependent bound of each trial."""
        trials, coverage = self.trials, kappa(self.trials.model, reachable=True)
        given: dict[str, Any] = {"U": self.norms, "kappa": coverage, "sigma": self.floor}
        return bound(self.claim, trials.problem.risk, **trials.sizes, **given)

    @cached_property
    def auxiliary(self) -> Trials:
        """As many independent tables again."""
        data = self.trials.data
        return Trials.of(self.trials.problem, self.rng, episodes=data.episodes, n=data.batch[0])

    @cached_property
    def fit(self) -> Any:
        """The theorem's learner on every table."""
        options: dict[str, Any] = {"theorem": "5.2"} if self.claim == COVERED else {}
        if self.claim == WEIGHTED:
            options = {"auxiliary": self.auxiliary.data, "sigma_floor": self.floor}
        return self.trials.fit(statement(self.claim).algorithm, **options)

    @cached_property
    def estimated_variances(self) -> Floats:
        """Equation 6, as [H, trials, S, A]."""
        fit, R = self.auxiliary.fit("rspvi", theorem="5.2", delta=DELTA / 4), self.space.R
        estimates = [
            mean(each.fitted.kernel, each.target**2).clip(0, R**2)
            - mean(each.fitted.kernel, each.target).clip(0, R) ** 2
            for each in stages(self.auxiliary, fit, ridge=self.space.ridge)
        ]
        return np.maximum(self.floor**2, estimates)


def _well_covered(
    model: Callable[[np.random.Generator], LinearMDP], rng: np.random.Generator
) -> LinearMDP:
    """The first of 20 draws whose κ lets a sample pass the burn-ins, or else the last."""
    for drawn in (model(rng) for _ in range(20)):
        if kappa(drawn, reachable=True) > 0.005:
            break
    return drawn


def informative(
    claim: str, model: Callable[[np.random.Generator], LinearMDP], effort: Effort
) -> Iterator[EntropicRun]:
    """Runs for both signs, at the least power of ten past the burn-in with a useful bound."""
    rng = effort.rng()
    for risk, _ in product(SIGNS, range(effort.trials(1))):
        problem = Problem(_well_covered(model, rng), risk, "dynamic")
        trials = Trials.informative(
            problem, rng, lambda pilot: EntropicRun(claim, pilot, rng).stated.valid
        )
        yield EntropicRun(claim, trials, rng)


def holds_in_trials(
    claim: str, model: Callable[[np.random.Generator], LinearMDP], described: str
) -> Evidence:
    """Evidence for pessimism and for the bound, on models that `model` draws."""

    def run(effort: Effort) -> Finding:
        lines = defaultdict[str, Tally](Tally)
        for each in informative(claim, model, effort):
            for name, counted in each.trials.tallies(each.fit, each.stated.valid).items():
                lines[f"{each.fit.risk}, {name}"] += counted
        choice = (
            "K is the least power of ten past any burn-in at which the bound is below that loss."
        )
        return judge(f"{claim}. {described} {choice}", lines, delta=DELTA)

    return Evidence(Kind.MONTE_CARLO, run)


def as_stated(claim: str) -> Evidence:
    """Evidence that the learner and the calculator speak of the same γ, as the box uses it."""

    def run(effort: Effort) -> Finding:
        rng, in_q, in_bound, inside = effort.rng(), [], [], 0
        for risk, episodes in product(SIGNS, (10**4, 10**6, 10**8, 10**10)):
            trials = Trials.of(
                Problem(two_poles(rng), risk, "dynamic"), rng, episodes=episodes, n=2
            )
            each, weighted = EntropicRun(claim, trials, rng), claim == WEIGHTED
            gamma = np.ravel(each.stated.claimed.bonuses)[0]
            variances = each.estimated_variances if weighted else None
            for stage in stages(trials, each.fit, ridge=each.ridge, variances=variances):
                Q = each.space.pessimistic(stage.h, stage.estimate, gamma * stage.fitted.norm)
                in_q.append(abs(Q - stage.Q).max())
                inside += int(np.count_nonzero(Q))
            total = math.sqrt(6 if weighted else 4) * each.norms @ each.fit.bonus
            in_bound.append(abs(total / abs(each.space.beta) / each.stated.printed - 1).max())
        return Finding(
            inside > 0 and np.max(in_q) < SAME_Q and np.max(in_bound) < 1e-6,
            "For both signs and K from 10⁴ to 10¹⁰, the learner's Q̂ is the box's with the "
            "theorem's γ, and the theorem's bound is the proof's sum with the learner's γ.",
            {"entries of Q̂ above 0": str(inside), "tolerance": "10⁻⁶"},
        )

    return Evidence(Kind.PROPERTY, run)
