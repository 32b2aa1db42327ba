"""The trial harness gives each learner what it needs, and tells false from undecided."""

from dataclasses import replace

import numpy as np
import pytest

from ocerl.algorithms.learners import LEARNERS
from ocerl.mdp.instances import appendix_f
from ocerl.risk.utilities import Entropic
from ocerl.verify.claim import USUAL
from ocerl.verify.evidence.binomial import Tally, judge
from ocerl.verify.evidence.problem import Problem
from ocerl.verify.evidence.properties import always
from ocerl.verify.evidence.trials import TheoremTrial, Trials, in_trials


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
def test_every_learner_in_the_table_runs_and_is_near_the_optimum(learner):
    problem = Problem(appendix_f(horizon=2), Entropic(-0.5), learner.objectives[0])
    trials = Trials.of(problem, np.random.default_rng(0), episodes=1e12, n=2, algorithm=learner)
    assert np.all(problem.loss(trials.fit(learner).policy) < problem.blind_loss / 2)


@pytest.mark.parametrize(
    ("counted", "ok", "rejects"),
    [
        (Tally(100, 0), True, False),
        (Tally(100, 10), False, False),
        (Tally(100, 20), False, True),
        (Tally(99, 0), False, False),
        (Tally(0, 0), False, False),
    ],
)
def test_a_rate_near_delta_or_too_few_trials_decide_nothing(counted, ok, rejects):
    finding = judge("", {"line": counted}, delta=0.1)
    assert (finding.ok, finding.rejects) == (ok, rejects)


def test_an_inequality_needs_enough_cases_to_hold_but_only_one_to_fail():
    def finding(left):
        return always("", lambda _: [("line", left, 1)]).run(USUAL)

    assert finding(np.zeros(100)).ok and finding([2]).rejects and finding([0]).inconclusive


def test_a_bound_that_could_not_have_failed_is_no_evidence():
    problem = Problem(appendix_f(horizon=2), Entropic(-0.5), "dynamic")

    def finding(tried):
        return in_trials(TheoremTrial("oce-3.1-repaired"), lambda _: [tried], "").run(USUAL)

    assert finding(problem).ok and finding(replace(problem, episodes=2)).inconclusive
