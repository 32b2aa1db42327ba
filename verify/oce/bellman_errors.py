"""The quantities of the OCE paper's Appendix B, for runs of its tabular learners.

They are written from the paper's definitions, on dense arrays and apart from the learners' own
code, so that the lemmas about them also hold each learner against its box. Lists are indexed by
h − 1, and every array leads with an axis of trials.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import numpy as np

from ocerl.algorithms.fit import Fit
from ocerl.algorithms.learn import learn
from ocerl.base.arrays import Floats, Ints
from ocerl.mdp.counts import Counts
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.arithmetic import intervals
from ocerl.risk.exact import Interval, interval
from ocerl.risk.utilities import CVaR, Entropic, Mean, MeanVariance, Risk
from ocerl.verify.claim import Effort, Evidence, Finding, Kind
from ocerl.verify.evidence.binomial import Tally, judge, tally

PROOFS = "docs/proofs/tabular.md"
ASSUMPTIONS = "Rewards are deterministic and in [0, 1], and the start is fixed."

DELTA = 0.1
RISKS = (Mean(), CVaR(0.4), Entropic(-0.7), MeanVariance(0.6))
S, A, H = 3, 2, 3
LEVELS = 4
"""Rewards and budgets are multiples of 1/LEVELS."""
_SETTING = (
    f"Random models with S = {S}, A = {A} and H = {H}, four utilities, and skewed logs of 40 and "
    "10⁶ episodes."
)


def log_term(*, S: int, A: int, H: int, K: int) -> Interval:
    """An interval that contains L = log(SAHK/δ), at δ = DELTA."""
    return intervals().log(S * A * H * K / interval(DELTA))


def dynamic_bonus(
    risk: Risk, visits: Any, *, h: Any, repaired: bool, S: int, A: int, H: int, K: int
) -> Any:
    """Γ_h of Algorithm 1 or of its repair, at δ = DELTA."""
    radius = math.sqrt(2 * math.log(S * A * H * K / DELTA))
    if repaired:
        radius = max(radius, ball_radius(atoms=S, pairs=S * A * H))
    return (1 + (risk.u(H - h) - risk.u(h - H)) * radius) / np.sqrt(visits)


def ball_radius(*, atoms: int, pairs: int) -> float:
    """√N times the total variation that none of `pairs` laws exceeds, but for a chance of δ/2."""
    return math.sqrt((atoms * math.log(2) + math.log(2 * pairs / DELTA)) / 2)


def chosen(Q: Floats, actions: Ints) -> Floats:
    """Q at one action for each state."""
    return np.asarray((Q * (actions[..., None] == np.arange(A))).sum(axis=-1))


@dataclass(frozen=True, eq=False)
class AnalysedRun:
    """A batch of logs from one model, and what a printed or a repaired learner made of them."""

    P: Floats
    """[H, S, A, S]"""
    R: Floats
    """[H, S, A]"""
    mdp: MDP
    logging: MarkovPolicy
    risk: Risk
    data: Counts
    repaired: bool

    @cached_property
    def visits(self) -> Floats:
        """N_h(s, a)"""
        return np.array([self.data.visits(h) for h in range(1, H + 1)])

    @cached_property
    def P_hat(self) -> Floats:
        """Equation 3."""
        counts = np.array([step.laws.weights for step in self.data.steps])
        return np.asarray(counts.reshape(H, -1, S, A, S) / np.maximum(1, self.visits)[..., None])

    def _learn(self, algorithm: str, objective: str, **options: Any) -> Fit:
        name = algorithm + "-repaired" * self.repaired
        return learn(
            self.data, self.risk, objective=objective, algorithm=name, delta=DELTA, **options
        )


class DynamicRun(AnalysedRun):
    """Algorithm 1. Values are [H + 1, trials, S], and action values [H, trials, S, A]."""

    @cached_property
    def fit(self) -> Fit:
        """The learner's output."""
        return self._learn("doce-pvi", "dynamic")

    @cached_property
    def V_hat(self) -> Floats:
        """⟨Q̂, π̂⟩"""
        V = chosen(np.array(self.fit.q), np.array(self.fit.policy.table))
        return np.concatenate([V, 0 * V[:1]])

    @cached_property
    def backed_up(self) -> Floats:
        """B_h V̂_{h+1}"""
        return self._backup(self.P[:, None], self.V_hat)

    @cached_property
    def estimate(self) -> Floats:
        """B̂_h V̂_{h+1}, which is 0 at an unvisited pair."""
        seen = self.visits > 0
        return self._backup(np.where(seen[..., None], self.P_hat, 1 / S), self.V_hat) * seen

    @cached_property
    def bonus(self) -> Floats:
        """Γ_h"""
        h, N = np.arange(1, H + 1).reshape(H, 1, 1, 1), np.maximum(1, self.visits)
        sizes = {"S": S, "A": A, "H": H, "K": self.data.episodes}
        return np.asarray(dynamic_bonus(self.risk, N, h=h, repaired=self.repaired, **sizes))

    @cached_property
    def iota(self) -> Floats:
        """ι_h = B_h V̂_{h+1} − Q̂_h"""
        return self.backed_up - np.array(self.fit.q)

    def values(self, policy: Ints | None = None) -> tuple[Floats, Ints]:
        """The true values and the actions of a policy [H, trials, S], by default the optimal."""
        V, actions = np.zeros_like(self.V_hat), np.zeros(self.V_hat[1:].shape, dtype=np.int64)
        for h in reversed(range(H)):
            Q = self.R[h] + self.risk.solve(V[h + 1][:, None, None], self.P[h])[0]
            actions[h] = Q.argmax(axis=-1) if policy is None else policy[h]
            V[h] = chosen(Q, actions[h])
        return V, actions

    def tilted(self, V: Floats) -> Floats:
        """The kernel C = P·B of Definition B.2 at the values V, as [H, trials, S, A, S].

        B mixes the slopes just right and just left of V − b, so that its mean is 1.
        """
        later, P = V[1:, :, None, None], self.P[:, None]
        gap = later - self.risk.solve(later, P)[1][..., None]
        low, high = (P * self.risk.slope(gap + side) for side in (1e-11, -1e-11))
        lacking, spare = 1 - low.sum(-1, keepdims=True), (high - low).sum(-1, keepdims=True)
        return np.asarray(low + np.clip(lacking / np.maximum(spare, 1e-300), 0, 1) * (high - low))

    def occupancy(self, kernel: Floats, policy: Ints) -> Floats:
        """The law of (s_h, a_h) when `policy` acts and `kernel` moves."""
        d, present = np.zeros_like(self.iota), self.mdp.start
        for h in range(H):
            d[h] = present[..., None] * (policy[h][..., None] == np.arange(A))
            present = (d[h][..., None] * kernel[h]).sum(axis=(-3, -2))
        return d

    def _backup(self, P: Floats, V: Floats) -> Floats:
        return self.R[:, None] + self.risk.solve(V[1:, :, None, None], P)[0]


class StaticRun(AnalysedRun):
    """Algorithm 2, on one grid for all steps. Action values are [H, trials, budgets, S, A].

    Budgets that a step cannot have, since no rewards lead there from [0, H], hold NaN.
    """

    budgets = np.arange(-H * LEVELS, H * LEVELS + 1) / LEVELS
    b = budgets[:, None, None]
    left = np.arange(H - 1, -1, -1).reshape(H, 1, 1, 1, 1)
    """H − h"""

    @cached_property
    def fit(self) -> Fit:
        """The learner's output."""
        return self._learn("soce-pvi", "static", epsilon=1 / LEVELS)

    @cached_property
    def Q_hat(self) -> Floats:
        """Q̂_h"""
        return self._on_grid(self.fit.q)

    @cached_property
    def pi_hat(self) -> Floats:
        """π̂_h, as probabilities."""
        return self._on_grid([np.eye(A)[table] for table in self.fit.policy.table])

    @cached_property
    def V_hat(self) -> Floats:
        """⟨Q̂, π̂⟩, and u(−b) after the last step."""
        V = (self.Q_hat * self.pi_hat).sum(axis=-1)
        return np.concatenate([V, np.broadcast_to(self.risk.u(-self.b[..., 0]), V[:1].shape)])

    @cached_property
    def backed_up(self) -> Floats:
        """E_h V̂_{h+1}(s′, b − r)"""
        return np.array([self.backup(h, self.P[h], self.V_hat[h + 1]) for h in range(H)])

    @cached_property
    def estimate(self) -> Floats:
        """Ê_h V̂_{h+1}(s′, b − r), which is 0 at an unvisited pair."""
        P_hat = self.P_hat[:, :, None]
        return np.array([self.backup(h, P_hat[h], self.V_hat[h + 1]) for h in range(H)])

    @cached_property
    def bonus(self) -> Floats:
        """Γ_h"""
        u, N = self.risk.u, np.maximum(1, self.visits)[:, :, None]
        if not self.repaired:
            L = math.log(S * A * H * self.data.episodes / DELTA)
            return np.asarray(u(self.left) * np.sqrt(2 * L / N))
        after = self.b - self.R[:, None, None]
        span = u(self.left - after) - u(-after)
        return np.asarray(span * ball_radius(atoms=S, pairs=S * A * H) / np.sqrt(N))

    @cached_property
    def iota(self) -> Floats:
        """ι_h = E_h V̂_{h+1} − Q̂_h"""
        return self.backed_up - self.Q_hat

    @cached_property
    def optimal(self) -> Floats:
        """A policy that maximises E u(return − b) from every state and budget."""
        V, policy = self.V_hat[H], np.zeros_like(self.Q_hat)
        for h in reversed(range(H)):
            Q = self.backup(h, self.P[h], V)
            V, policy[h] = Q.max(axis=-1), np.eye(A)[Q.argmax(axis=-1)]
        return policy

    def backup(self, index: int, P: Floats, V: Floats) -> Floats:
        """P V(·, b − r) at step `index` + 1, for V [trials, budgets, S]."""
        after = np.arange(len(self.budgets))[:, None, None] - np.rint(self.R[index] * LEVELS)
        return np.asarray((P * V[:, after.clip(0).astype(np.int64)]).sum(axis=-1))

    def total(self, policy: Floats, terms: Floats | None = None) -> Floats:
        """Σ_h E_π terms_h, or with no terms V^π_1, from the start and each budget in [0, H]."""
        V = self.V_hat[H] * (terms is None)
        for h in reversed(range(H)):
            Q = self.backup(h, self.P[h], V) + (0 if terms is None else terms[h])
            V = (Q * policy[h]).sum(axis=-1)
        return self.at_start(V)

    def at_start(self, V: Floats) -> Floats:
        """V [trials, budgets, S] at the start, for each budget in [0, H]."""
        return V[:, self.budgets >= 0, 0]

    def _on_grid(self, tables: Sequence[Floats]) -> Floats:
        full = np.full((H, len(tables[0]), len(self.budgets), S, A), np.nan)
        for h, table in enumerate(tables):
            full[h, :, (H - h) * LEVELS :] = table
        return full


AnyRun = TypeVar("AnyRun", bound=AnalysedRun)


def runs(kind: type[AnyRun], effort: Effort, *, repaired: bool, trials: int) -> Iterator[AnyRun]:
    """Random models and skewed logs, with so few episodes that pairs are missed, and with many."""
    rng = effort.rng()
    for _, risk, episodes in product(range(effort.trials(1)), RISKS, (40, 10**6)):
        P = rng.dirichlet(np.full(S, 0.7), size=(H, S, A))
        R = rng.integers(LEVELS + 1, size=(H, S, A)) / LEVELS
        mdp = MDP.from_arrays(P, R, horizon=H, start=0)
        logging = MarkovPolicy.from_probabilities(mdp, rng.dirichlet(np.ones(A), size=(H, S)))
        data = Counts.sample(mdp, episodes=episodes, policy=logging, seed=rng, trials=trials)
        yield kind(P, R, mdp, logging, risk, data, repaired)


def always(
    kind: type[AnyRun], excess: Callable[[AnyRun], Any], *, repaired: bool = False, summary: str
) -> Evidence:
    """Evidence that `excess`, a left side less its right side, is nowhere positive in any run."""

    def run(effort: Effort) -> Finding:
        cases = runs(kind, effort, repaired=repaired, trials=8)
        total = sum((tally(excess(case), 0) for case in cases), Tally())
        return Finding(
            total.trials > 0 and not total.failures,
            f"{_SETTING} {summary}",
            {"comparisons": str(total.trials), "failures": str(total.failures)},
        )

    return Evidence(Kind.PROPERTY, run)


def usually(kind: type[AnyRun], excess: Callable[[AnyRun], Any], *, summary: str) -> Evidence:
    """Evidence that `excess` [trials] of a repaired run is positive with chance at most δ/2."""

    def run(effort: Effort) -> Finding:
        tallies = {str(risk): Tally() for risk in RISKS}
        for case in runs(kind, effort, repaired=True, trials=200):
            tallies[str(case.risk)] += tally(excess(case), 0)
        return judge(f"{_SETTING} {summary}", tallies, delta=DELTA / 2)

    return Evidence(Kind.MONTE_CARLO, run)
