"""The search: climb toward a counterexample, shrink it, and confirm it on fresh logs.

The best instance is kept for each horizon and each way of choosing K. Each step draws a new
instance or varies a kept one. Keeping them apart matters: a short horizon gives a high ratio at
once, and a rare path pays only once it is long.
"""

import math
from bisect import bisect
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ocerl.algorithms.learners import LEARNERS
from ocerl.base.arrays import generator, whole
from ocerl.base.errors import LimitError
from ocerl.base.limits import MAX_EPISODES, require_room
from ocerl.risk.spelling import parse_risk
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.evidence.binomial import FLOAT_TOLERANCE
from ocerl.verify.evidence.trials import TheoremTrial
from ocerl.verify.search.conjecture import Conjecture, Formula, UserLearner
from ocerl.verify.search.instance import Instance
from ocerl.verify.search.moves import Space, simpler
from ocerl.verify.search.outcome import Attempt, Falsification

RISKS = (Mean(), *map(CVaR, (0.5, 0.1, 0.01, 0.001)), Entropic(-1), Entropic(-5), MeanVariance(1))
HORIZONS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
LONGEST = {"dynamic": 32, "static": 8}
MISS, GLIMPSE, OFTEN = "miss the best action", "glimpse a wrong action", "see the best one often"
VISITS = {MISS: (0.3, 1), GLIMPSE: (1, 2), OFTEN: (4, 16, 100, 10**3, 10**4, 10**6)}
"""Three aims for K, with the number of times that the log then shows the weak spot."""
CLIMBING, SHRINKING, CONFIRMING = 24, 150, 1000
"""The number of logs that each stage draws for an instance."""

Niche = tuple[int, str]
"""A horizon and an aim."""


def falsify(
    bound: str | Formula,
    risk: Risk | str | None = None,
    *,
    learner: str | UserLearner | None = None,
    objective: str | None = None,
    delta: float = 0.1,
    instances: int = 3000,
    max_horizon: int | None = None,
    seed: int = 0,
) -> Falsification:
    """Look for a model on which a learner loses more than a bound, with probability above δ.

    `bound` is a theorem's id, or a function of any of H, S, A, K, c_star, delta and risk.
    `learner` is one of ours by name, by default the theorem's, or a function from a count table
    and a risk to a policy. With no `risk`, the search tries several. It stops at the first
    confirmed counterexample, or after `instances`. See docs/own-bounds.md.
    """
    conjecture = Conjecture.read(bound, learner, objective, delta)
    longest = LONGEST[conjecture.objective] if max_horizon is None else max_horizon
    longest = whole(longest, "max_horizon")
    require_room(longest, "max_horizon", "pass a shorter one", limit=HORIZONS[-1])
    horizons = [*(h for h in HORIZONS if h < longest), longest]
    risks = _risks(conjecture) if risk is None else [parse_risk(risk)]
    rng = generator(seed)
    hunt = _Hunt(conjecture, Space(risks, horizons, conjecture.objective, rng))
    found, tried, skipped, most = None, 0, 0, whole(instances, "instances")
    while found is None and tried < most:
        tried += 1
        try:
            found = hunt.step()
        except LimitError:  # a long horizon under a steep utility can leave floating-point range
            skipped += 1
    sizes = hunt.informative
    return Falsification(
        delta=delta,
        counterexample=found,
        closest=max(hunt.kept.values(), key=lambda attempt: attempt.ratio, default=None),
        instances=tried,
        skipped=skipped,
        informative=len(sizes),
        covered={
            name: (min(each[name] for each in sizes), max(each[name] for each in sizes))
            for name in (sizes[0] if sizes else ())
        },
        risks=tuple(str(each) for each in risks if each in hunt.tested),
    )


def _risks(conjecture: Conjecture) -> list[Risk]:
    """The entropic paper's theorems and learners take only their own risk, but of either sign."""
    names = [
        part.statement.algorithm if isinstance(part, TheoremTrial) else part
        for part in (conjecture.bound, conjecture.learner)
    ]
    if any(isinstance(name, str) and LEARNERS[name].risks == "entropic" for name in names):
        return [Entropic(beta) for beta in (-1, -0.1, 0.1, 1)]
    return list(RISKS)


@dataclass
class _Hunt:
    conjecture: Conjecture
    space: Space
    kept: dict[Niche, Attempt] = field(default_factory=dict)
    informative: list[dict[str, float]] = field(default_factory=list)
    tested: set[Risk] = field(default_factory=set)

    def step(self) -> Attempt | None:
        """Try one instance; return a counterexample if it leads to one."""
        instance, episodes, niche = self.propose()
        record = self.kept[niche].ratio if niche in self.kept else 0
        attempt = self.attempt(instance, episodes, CLIMBING, to_beat=min(1, record))
        if attempt.bound < instance.problem.optimum.value:
            self.informative.append(attempt.sizes)
            self.tested.add(instance.risk)
        if attempt.ratio > 1:
            attempt = self.attempt(instance, episodes, SHRINKING)
            if self.is_broken(attempt):
                small = self.shrunk(attempt)
                fresh = self.attempt(small.instance, small.episodes, CONFIRMING)
                return fresh if fresh.failure_rate_at_least() > self.conjecture.delta else None
        if attempt.ratio >= record and attempt.ratio > 0:
            self.kept[niche] = attempt
        return None

    def propose(self) -> tuple[Instance, int, Niche]:
        """A new instance or a variation of a kept one, and a K for it."""
        aim = self.space.pick(list(VISITS))
        space = self.space.of_gambles() if aim == GLIMPSE else self.space
        parents = [kept.instance for (_, each), kept in self.kept.items() if each == aim]
        varying = parents and space.rng.random() < 0.6
        instance = space.vary(space.pick(parents)) if varying else space.draw()
        if aim == OFTEN and space.pick((True, False)):
            episodes = self.least_informative(instance)
        else:
            share = instance.weak_spot(wrong=aim == GLIMPSE)
            episodes = _one_digit(space.pick(VISITS[aim]) / share)
        return instance, episodes, (instance.horizon, aim)

    def least_informative(self, instance: Instance) -> int:
        """The power of ten at which the bound first falls well below V*, or the largest K."""
        problem, powers = instance.problem, [10**n for n in range(19)]
        goal = problem.optimum.value / self.space.pick((2, 10, 100))
        first = bisect(powers[:-1], False, key=lambda K: self.conjecture.limit(problem, K) < goal)
        return int(powers[first])

    def attempt(
        self, instance: Instance, episodes: int, trials: int, *, to_beat: float = 1
    ) -> Attempt:
        """Run the learner on fresh logs, unless even losing all of V* falls short of `to_beat`."""
        conjecture, problem = self.conjecture, instance.problem
        limit = conjecture.limit(problem, episodes)
        if limit == math.inf or problem.optimum.value <= to_beat * limit:
            return Attempt(instance, episodes, limit, 0, 0, 0)
        losses = conjecture.losses(problem, episodes, trials=trials, rng=self.space.rng)
        # A little more than δ of the runs must fail, or no sample of this size would show it.
        loss = float(np.quantile(losses, 0.9 * (1 - conjecture.delta), method="lower"))
        failures = int((losses > limit + FLOAT_TOLERANCE).sum())
        return Attempt(instance, episodes, limit, loss * (loss > FLOAT_TOLERANCE), failures, trials)

    def is_broken(self, attempt: Attempt) -> bool:
        """Whether the failures are clear enough to be worth confirming."""
        return attempt.failure_rate_at_least(1e-4) > self.conjecture.delta

    def shrunk(self, attempt: Attempt) -> Attempt:
        """Take simpler instances and fewer episodes for as long as the bound still breaks."""
        for instance, episodes in _smaller(attempt):
            if self.attempt(instance, episodes, CLIMBING).ratio > 1:
                smaller = self.attempt(instance, episodes, SHRINKING)
                if self.is_broken(smaller):
                    return self.shrunk(smaller)
        return attempt


def _smaller(attempt: Attempt) -> Iterator[tuple[Instance, int]]:
    K = attempt.episodes
    visits = K * attempt.instance.weak_spot(wrong=False)
    for instance in simpler(attempt.instance):
        as_often = _one_digit(visits / instance.weak_spot(wrong=False))
        yield from ((instance, k) for k in sorted({K, as_often}))
    yield from (
        (attempt.instance, _one_digit(K / factor)) for factor in (1000, 10, 2) if factor <= K
    )


def _one_digit(episodes: float) -> int:
    """A number of episodes that can be sampled, rounded to one significant digit."""
    return int(np.clip(float(f"{episodes:.0e}"), 1, MAX_EPISODES))
