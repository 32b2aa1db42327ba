"""Certify by replaying the policy on episodes that had no part in choosing it.

Algorithm. Split the episodes. On the training part, plan a policy at each of a few degrees of
caution, replay each, and keep the one that promises the best certificate, with the bet that suits
it. Replay that policy on the held-out part, and bound the risk of its return by that bet.

Guarantee. Theorem 3 of docs/proofs/replay.md, at every K, for any risk of the whole return.
"""

from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ocerl.algorithms.certified.betting import Bet, Stakes, tuned_bet
from ocerl.algorithms.certified.certificate import BettingCertificate, Certificate
from ocerl.algorithms.certified.given import LoggedPolicy
from ocerl.algorithms.certified.held_out import PILOT_SHARE, TRAINING_SHARE, split
from ocerl.algorithms.certified.question import Question
from ocerl.algorithms.certified.replay.choice import Planner
from ocerl.algorithms.certified.replay.flow import Flow
from ocerl.algorithms.certified.tables import completed, for_ever
from ocerl.algorithms.certified.tally import table_of
from ocerl.base.arrays import Floats
from ocerl.base.threads import each
from ocerl.mdp.counts import Counts
from ocerl.mdp.log import Log
from ocerl.mdp.policy import BudgetPolicy, Policy

if TYPE_CHECKING:
    from ocerl.algorithms.certified.replay.walkers import Replay

CAUTIONS = (0.6, 2.0)
_EVEN = 1e-4
"""Below this scarcity, caution changes next to nothing."""
_SCARCE, _SHARE_IF_SCARCE = 0.02, 0.42
"""If the training part shows that some actions have few rows, it is extended to this share."""
_VALUE_WEIGHT = 2
"""A policy's value counts once in its certificate, and once more for its own sake."""
_PILOT_ROWS = 300_000
"""A larger training part is tried out on about this many of its rows."""
_HOPELESS = 3
"""A certificate that falls this many spans of the likely returns short is as good as none."""


class Entrant(NamedTuple):
    """A policy with its bet, and how good its certificate should be in each trial."""

    policy: Policy
    bet: Bet
    score: Floats


def learn(data: Log | Counts, question: Question) -> Certificate:
    """Choose a policy on the training episodes, and certify it on the others."""
    parts = _Parts(data, question, TRAINING_SHARE)
    planner = Planner(table_of(parts.training), question, parts.steps)
    if isinstance(data, Log) and planner.scarcity > _SCARCE:
        parts = _Parts(data, question, _SHARE_IF_SCARCE)
        planner = Planner(table_of(parts.training), question, parts.steps)
    # On a large log, the held-out rows are queued while the policy is planned.
    jobs: list[Any] = [partial(_candidates, planner, parts, question), lambda: parts.tester]
    candidates = each(lambda job: job(), jobs, rows=parts.rows)[0]
    # Walkers are stranded in a state that training never met. So the certificate holds whatever
    # the policy does there, and it may take what the held-out rows show to be usual.
    policy, bet = _best(candidates)
    certificate = parts.certificate(replace(policy, fallback=()), bet)
    return replace(certificate, policy=completed(policy, data))


def _candidates(planner: Planner, parts: "_Parts", question: Question) -> list[Entrant]:
    candidates = []
    for caution in CAUTIONS if planner.scarcity > _EVEN else CAUTIONS[:1]:
        policy, value = planner.plan(question, caution)
        if question.endless:
            policy = for_ever(policy, partial(planner.policy, caution=caution), question)
        bet, shortfall = parts.try_out(policy)
        score = _VALUE_WEIGHT * value - np.minimum(shortfall, _HOPELESS * planner.span)
        candidates.append(Entrant(policy, bet, score))
    return candidates


def certify(data: Log | Counts, policy: Policy, question: Question) -> Certificate:
    """Certify a policy that was not made from these data. A few episodes go to tuning the bet."""
    parts = _Parts(data, question, PILOT_SHARE)
    return parts.certificate(policy, parts.try_out(policy)[0])


def replayed_law(data: Log | Counts, policy: Policy, question: Question) -> tuple[Floats, Floats]:
    """A guess at the law of a policy's return, from all the rows. It certifies nothing."""
    rng, stakes = np.random.default_rng(question.seed), Stakes.blind(data.episodes)
    steps = question.steps(len(data.step) if isinstance(data, Log) else 0)
    bet = Bet(np.zeros(1), stakes, np.array([data.episodes]), np.zeros(1))
    return _replayer(data, question, steps, rng).measure(LoggedPolicy(policy, data), bet).law


def _replayer(
    data: Log | Counts, question: Question, steps: int, rng: np.random.Generator
) -> "Flow | Replay":
    if isinstance(data, Counts):
        return Flow(data, question, steps, rng)
    from ocerl.algorithms.certified.replay.walkers import Replay  # numba is slow to import

    return Replay(data, question, steps, rng)


class _Parts:
    """The training part and the held-out part, ready to be replayed."""

    def __init__(self, data: Log | Counts, question: Question, share: float) -> None:
        self._data, self._question = data, question
        self._rng = np.random.default_rng([question.seed, 1])
        self.training, self._held_out = split(data, share, question.seed)
        pilot, rows = self.training, 0
        if isinstance(pilot, Log) and (rows := len(pilot.step)) > _PILOT_ROWS:
            pilot = pilot.only(np.arange(_PILOT_ROWS))
        self.rows, self.steps = rows, question.steps(rows)
        self._pilot_data = pilot
        self._scale = self._held_out.episodes / self.training.episodes * max(rows / _PILOT_ROWS, 1)

    @cached_property
    def _pilot(self) -> "Flow | Replay":
        return _replayer(self._pilot_data, self._question, self.steps, self._rng)

    @cached_property
    def tester(self) -> "Flow | Replay":
        """What replays the held-out part."""
        return _replayer(self._held_out, self._question, self.steps, self._rng)

    def try_out(self, policy: Policy) -> tuple[Bet, Floats]:
        """The bet for a policy, and how far its certificate should fall short of its value."""
        question = self._question
        pilot = self._pilot.foresee(LoggedPolicy(policy, self._data), self._scale)
        bet = tuned_bet(pilot, question.risk, question.returns, question.delta)
        law = pilot.counts[:, :, :-1].sum(axis=1) + 1e-300
        value = question.risk.solve(pilot.returns[:, :-1], law / law.sum(-1, keepdims=True))[0]
        return bet, value - np.maximum(bet.promise, question.returns[0] - np.ptp(question.returns))

    def certificate(self, policy: Policy, bet: Bet) -> Certificate:
        """Replay the policy on the held-out part. This is the one use of that part."""
        measured = self.tester.measure(LoggedPolicy(policy, self._data), bet)
        return BettingCertificate(
            method="replay",
            policy=policy,
            question=self._question,
            measured=measured,
            bet=bet,
            held_out=self._held_out.episodes,
        )


def _best(candidates: list[Entrant]) -> tuple[Policy, Bet]:
    """In each trial, the policy and the bet of the candidate with the best score."""
    policies, bets, scores = zip(*candidates, strict=True)
    best, policy = np.argmax(scores, axis=0), policies[0]
    if not policy.batch:
        return policies[best[0]], bets[best[0]]

    def picked(arrays: Any) -> Any:
        return np.stack(list(arrays))[best, np.arange(len(best))]

    tables = tuple(map(picked, zip(*(x.table for x in policies), strict=True)))
    policy = replace(policy, table=tables)
    if isinstance(policy, BudgetPolicy):
        policy = replace(policy, initial=picked(x.initial for x in policies))
    budget, stakes, episodes, promise = zip(*bets, strict=True)
    sizes = picked(x.sizes for x in stakes)
    return policy, Bet(
        picked(budget), Stakes(sizes, stakes[0].shares), picked(episodes), picked(promise)
    )
