"""The certified learner's promise, on problems chosen to break it."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ocerl.algorithms.certified.confidence.binomial import lower_limit
from ocerl.algorithms.certified.confidence.model import ConfidenceModel
from ocerl.algorithms.certified.learner import certified, certify
from ocerl.bounds.verdict import Verdict
from ocerl.mdp.counts import Counts
from ocerl.mdp.instances import appendix_f, history_example, random_mdp
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.mdp.solve.evaluation import evaluate
from ocerl.mdp.solve.induction import checked_objective
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance
from ocerl.verify.claim import Claim, Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import Tally, judge, tally
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.results.certificates.certified_sets import PROOF
from ocerl.verify.results.certificates.traps import (
    Trap,
    endings_and_pooling,
    papers_counterexamples,
    rare_events,
)

DELTA, _BATCH = 0.1, 200


def _coverage(traps: Callable[[], Iterator[Trap]], summary: str, effort: Effort) -> Finding:
    """V* − the policy's value against V* − the certificate, where that beats the worst return."""
    rng, tallies = effort.rng(), {}
    for trap in traps():
        problem, total = trap.problem, Tally()
        best, floor = problem.optimum.value, min(0, problem.mdp.horizon * trap.reward_range[0])
        worst = np.inf if trap.hopeless else best - floor
        for _ in range(effort.trials(1)):
            fit = certified(
                trap.sample(trials=_BATCH, rng=rng),
                problem.risk,
                objective=checked_objective(problem.objective),
                delta=DELTA,
                seed=effort.seed,
                reward_range=trap.reward_range,
                stationary=trap.stationary,
            )
            total += tally(problem.loss(fit.policy), best - fit.certified_value, worst=worst)
        tallies[trap.name] = total
    return judge(
        f"{summary} A trial fails if the policy is worth less than certified.", tallies, delta=DELTA
    )


def _covers(traps: Callable[[], Iterator[Trap]], summary: str) -> Evidence:
    return Evidence(Kind.MONTE_CARLO, partial(_coverage, traps, summary))


def _all_sets(effort: Effort) -> Finding:
    """Every outcome is a fair coin, so each interval can miss, and a wrong share of δ shows."""
    rng, tallies, delta = effort.rng(), {}, 0.5
    for name, A, H in (("40 steps", 1, 40), ("40 actions", 40, 2)):
        coins = MDP.from_arrays(
            np.full((2, A, 2), 0.5), np.tile([0, 1], (2, A, 1)), horizon=H, start=[0.5, 0.5]
        )
        for pooled in (False, True):
            total = Tally()
            for _ in range(effort.trials(1)):
                data = Counts.sample(coins, episodes=10**9, trials=_BATCH, seed=rng)
                model = ConfidenceModel.from_counts(
                    data, delta=delta, reward_range=(0, 1), stationary=pooled
                )
                miss = np.full(_BATCH, -1.0)
                for block in (block for step in model.steps for block in step.blocks):
                    low, high = block.cells.low[:, 1:], block.cells.high[:, 1:]
                    np.maximum.at(miss, block.trial, np.maximum(low - 0.5, 0.5 - high).max(axis=1))
                total += tally(miss, 0)
            tallies[name + ", pooled" * pooled] = total
    return judge("Fair coins; a trial fails if any interval misses 1/2.", tallies, delta=delta)


def _pooled_sets_are_anytime(effort: Effort) -> Finding:
    data = Counts.sample(appendix_f(horizon=5), episodes=10**12, seed=effort.seed)
    model = ConfidenceModel.from_counts(data, delta=DELTA, reward_range=(0, 1), stationary=True)
    sets, ratios = model.steps[1], []
    for block in sets.blocks:
        row, column = np.nonzero(block.cells.frequency)
        n, cells = sets.visits[0, block.state, block.action][row], block.cells.take((row, column))
        least = lower_limit(np.rint(cells.frequency * n), n, np.array(DELTA / 6), anytime=True)
        ratios.append(((cells.frequency - cells.low) / (cells.frequency - least)).min())
    return Finding(
        bool(min(ratios) >= 1),
        "Sampling cannot show a limit that ignores how the pooled sample's size arose. So on the "
        "Appendix F model, each of the 6 pairs' margins is held against the anytime one at δ/6.",
        {"the least ratio of the margins": f"{min(ratios):.3f}"},
    )


def _converges(effort: Effort) -> Finding:
    """With a huge log the sets all but vanish, so any error in the recursion shows."""
    wide = random_mdp(S=8, A=2, horizon=3, seed=effort.seed, stationary=False)
    ok, values = True, {}
    for name, mdp in (("A.2", history_example()), ("F", appendix_f(horizon=4)), ("random", wide)):
        for risk, objective in (
            (Mean(), "dynamic"),
            (CVaR(0.25), "dynamic"),
            (CVaR(0.25), "static"),
            (Entropic(-1), "static"),
            (MeanVariance(0.3), "dynamic"),
        ):
            problem = Problem(mdp, risk, objective)
            data = problem.sample(episodes=10**15, trials=None, rng=effort.rng())
            options: dict[str, Any] = {"delta": 1e-9, "reward_range": (0, 1.5)}
            fit = certified(data, risk, objective=checked_objective(objective), seed=0, **options)
            gaps = [problem.optimum.value - fit.certified_value]
            for policy in (MarkovPolicy.uniform(mdp), problem.optimum.policy):
                given = certify(data, policy, risk, objective=objective, **options)
                gaps.append(
                    evaluate(mdp, policy, risk, objective=objective) - given.certified_value
                )
            ok &= bool(-1e-12 < np.min(gaps) <= np.max(gaps) < 1e-4)
            values[f"{name}, {objective} {risk}"] = ", ".join(f"{gap:.2g}" for gap in gaps)
    return Finding(
        ok,
        "At K = 10¹⁵ and δ = 10⁻⁹, the true value less the certificate lies in [0, 10⁻⁴): for V* "
        "and the learner, for the uniform policy, and for the optimal policy.",
        values,
    )


CLAIMS = (
    Claim(
        id="certified-sets",
        title="All the confidence sets hold together",
        source=f"{PROOF}, Theorem 1",
        statement=(
            "With probability at least 1 − δ, the law of the start and that of every step, state "
            "and action seen lie in their sets."
        ),
        verdict=Verdict.HOLDS,
        evidence=(
            Evidence(Kind.MONTE_CARLO, _all_sets),
            Evidence(Kind.PROPERTY, _pooled_sets_are_anytime),
        ),
        rests_on=tuple(
            f"certified-{lemma}" for lemma in ("interval", "outcomes", "unseen", "ball", "band")
        ),
    ),
    Claim(
        id="certified",
        title="The certified learner keeps its promise",
        source=f"{PROOF}, Theorem 2",
        statement=(
            "With probability at least 1 − δ, the returned policy, as deployed, has a true OCE of "
            "at least certified_value: at every K, for every risk, both objectives and any logging "
            "policy. On the same event, so has every policy given to certify."
        ),
        assumptions=(
            "Independent episodes, Markov states, no hidden confounder, and rewards in the stated "
            "range. If steps are pooled, they share one law. A cut that hides a row's next state "
            "does not depend on that state, given the past and the reward; where rewards take "
            "many values, it depends on the past or on the row, but not on both."
        ),
        verdict=Verdict.HOLDS,
        evidence=(
            _covers(papers_counterexamples, "The instances that refute the papers' claims."),
            _covers(rare_events, "Rare disasters, unseen states and many rare outcomes."),
            _covers(endings_and_pooling, "Early ends, cuts, pooled steps and real-valued rewards."),
            Evidence(Kind.PROPERTY, _converges),
        ),
        rests_on=("certified-sets", "certified-worst-law", "certified-backup", "oce-monotonicity"),
    ),
)
