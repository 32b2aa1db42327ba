"""The models behind the lower bounds: Appendix C of the OCE paper, and three relatives.

Each has S bandit states, then the absorbing states good and bad. At a deciding step every bandit
state hides one best arm. docs/proofs/lower-bounds.md has the constructions.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ocerl.base.arrays import Floats, Ints, whole
from ocerl.base.errors import InputError
from ocerl.base.limits import checked_horizon, require_room
from ocerl.mdp.model import MDP
from ocerl.mdp.policy import MarkovPolicy
from ocerl.risk.exact import rational
from ocerl.risk.utilities import CVaR

GOOD, BAD = -2, -1


class Exits(NamedTuple):
    """An ordinary arm's chances of leaving a bandit state at one step; otherwise it stays."""

    good: float = 0.0
    bad: float = 0.0
    tau: float = 0.0
    """The best arm moves this much to good: from bad, or from staying if nothing leads to bad."""

    @property
    def rival(self) -> float:
        """The chance from which the best arm takes τ."""
        return self.bad or 1 - self.good


@dataclass(frozen=True, kw_only=True)
class HardInstance:
    """One member of a family, with its logging policy. The seed draws its best arms."""

    S: int
    """The number of bandit states; the model has two more."""
    A: int
    C: int
    """The log is uniform on the first C arms at a deciding step, and else plays the first."""
    K: int
    """The number of episodes that the family is hardest for."""
    exits: tuple[Exits, ...]
    """One for each step."""
    prize: int
    """Good pays 1 at each of this many last steps."""
    survivors_paid: bool = False
    """Whether the bandit states pay like good."""
    entry: float | None = None
    """None for a uniform start. Otherwise step 1 is a start step in the first bandit state: a1,
    logged with this probability, stays in a uniform bandit state, and the others lead to bad."""
    seed: int = 0

    def __post_init__(self) -> None:
        _require(self.C <= self.A, f"C = {self.C} arms are logged, so A must be at least that")
        outcomes = len(self.exits) * (self.S + 2) * self.A * 3
        require_room(10 * outcomes, "10 × the number of outcomes", "lower S, A or H")

    @property
    def c_star(self) -> float:
        """The concentrability of `optimal`."""
        return self.C / (self.entry or 1)

    @cached_property
    def deciding(self) -> Ints:
        """The steps at which the arms differ, counted from 0."""
        return np.flatnonzero([step.tau for step in self.exits])

    @cached_property
    def reach(self) -> Floats:
        """[H]: the chance that a logged episode is in a given bandit state, past a start step."""
        stays = [1 - e.good - e.bad - (0 if e.bad else e.tau / self.C) for e in self.exits[:-1]]
        return np.cumprod([(self.entry or 1) / self.S, *stays], dtype=np.float64)

    @cached_property
    def best(self) -> Ints:
        """[H, S + 2]: the best arms, and the first action where there is nothing to decide."""
        best = np.zeros((len(self.exits), self.S + 2), dtype=np.int64)
        rng = np.random.default_rng(self.seed)
        best[self.deciding, :GOOD] = rng.integers(self.C, size=(len(self.deciding), self.S))
        return best

    @cached_property
    def optimal(self) -> MarkovPolicy:
        """A policy that is optimal for every risk and both objectives."""
        return MarkovPolicy.from_actions(self.mdp, self.best)

    @cached_property
    def logging(self) -> MarkovPolicy:
        """The logging policy."""
        table = np.zeros((*self.best.shape, self.A))
        table[..., 0] = 1
        table[self.deciding, :GOOD, : self.C] = 1 / self.C
        if self.entry:
            table[0, 0, :2] = self.entry, 1 - self.entry
        return MarkovPolicy.from_probabilities(self.mdp, table)

    @cached_property
    def mdp(self) -> MDP:
        """The model."""
        S, H = self.S, len(self.exits)
        h, s, a, kind = np.indices((H, S + 2, self.A, 3))
        successor = np.choose(kind, [s, S, S + 1])
        columns = [x.ravel() for x in (h, s, a, successor, self._chances())]
        if self.entry:
            # The entering action's chance of staying, the very first entry, is spread evenly.
            columns[-1][0] /= S
            others = 0, 0, 0, np.arange(1, S), columns[-1][0]
            spread = zip(columns, np.broadcast_arrays(*others), strict=True)
            columns = [np.append(column, more) for column, more in spread]
        h, s, a, successor, p = columns
        paid = (h >= H - self.prize) & ((s == S) | (s < S) & self.survivors_paid)
        return MDP.from_outcomes(
            *(s, a, successor, p, paid),
            step=h + 1,
            horizon=H,
            start="s1" if self.entry else np.append(np.full(S, 1 / S), [0, 0]),
            states=(*(f"s{i + 1}" for i in range(S)), "good", "bad"),
            actions=tuple(f"a{i + 1}" for i in range(self.A)),
        )

    def _chances(self) -> Floats:
        """[H, S + 2, A, 3]: the chances of staying, of going to good, and of going to bad."""
        chances = np.zeros((*self.best.shape, self.A, 3))
        chances[:, GOOD:, :, 0] = 1
        for table, best, (good, bad, tau) in zip(chances, self.best, self.exits, strict=True):
            table[:GOOD] = max(1 - good - bad, 0), good, bad
            table[np.arange(self.S), best[:GOOD]] += (0, tau, -tau) if bad else (-tau, tau, 0)
        if self.entry:
            chances[0, 0, 1:] = 0, 0, 1
        return chances


def hard_family(
    *,
    S: int,
    A: int,
    H: int,
    C: int,
    K: int,
    rho: float = 0.5,
    frozen: bool = True,
    theta: float | None = None,
    start_step: bool = False,
    seed: int = 0,
) -> HardInstance:
    """Appendix C's family for K episodes or, given `theta`, that of the repaired Theorem 4.1.

    S counts the bandit states. The steps after H̄ = ⌈(1 − ρ)H⌉ pay. The paper does not say whether
    the states still move then: `frozen` gives the two-point return that its proof uses.
    `start_step` puts one more step first, so that the start is fixed.
    """
    S, A, C, K = whole(S, "S"), whole(A, "A"), whole(C, "C", least=2), whole(K, "K")
    H = checked_horizon(H)
    _require(1 <= rational(rho) * H < H, f"rho must be in [1/H, 1) for a step to pay, not {rho}")
    moving = math.ceil((1 - rational(rho)) * H)
    if theta is None:
        _require(4 * K > C * S * H, f"K must exceed CSH/4 = {C * S * H / 4:g}, not be {K}")
        p, tau = 1 / (2 * H), math.sqrt(C * S / (16 * H * K))
    else:
        _require(0 < theta <= 0.5, f"theta must be in (0, 1/2], not {theta}")
        _require(frozen, "the repaired family is frozen; leave out theta or frozen")
        least = math.ceil(C * S * moving / (2 * rational(theta)))
        _require(least <= K, f"K must be at least CSH̄/(2θ) = {least}, not {K}")
        p = float(theta) / moving
        tau = math.sqrt(p * C * S / (8 * K))
    bandit, still = Exits(p, p, tau), Exits()
    late = still if frozen else bandit
    return HardInstance(
        S=S,
        A=A,
        C=C,
        K=K,
        exits=(still,) * start_step + (bandit,) * moving + (late,) * (H - moving),
        prize=H - moving,
        survivors_paid=theta is not None,
        entry=1.0 if start_step else None,
        seed=seed,
    )


def race_family(*, S: int, H: int, c_star: float, K: int, seed: int = 0) -> HardInstance:
    """The family that gives Theorem 4.1's rate under both objectives: arms race to reach good."""
    S, H, K = _checked_sizes(S, H, c_star, K)
    _require(c_star * S * H / 4 <= K, f"K must be at least C*SH/4 = {c_star * S * H / 4:g}")
    racing = (H - 1) // 2
    prize = H - 1 - racing
    race = Exits(good=1 / H, tau=math.sqrt(c_star * S / (16 * H * K)))
    exits = (Exits(), *[race] * racing, *[Exits()] * prize)
    return HardInstance(S=S, A=2, C=2, K=K, exits=exits, prize=prize, entry=2 / c_star, seed=seed)


def tail_family(
    *, S: int, H: int, c_star: float, K: int, alpha: float, seed: int = 0
) -> HardInstance:
    """The family for iterated CVaR: the one decision lies at the end of a path of mass α^(H−2)."""
    S, H, K = _checked_sizes(S, H, c_star, K)
    alpha = float(CVaR(alpha).alpha)
    tau = alpha / 4 / math.sqrt(max(1, alpha ** (H - 1) * K / (c_star * S)))
    exits = (*[Exits(good=1 - alpha)] * (H - 2), Exits(1 - alpha / 2, alpha / 2, tau), Exits())
    return HardInstance(S=S, A=2, C=2, K=K, exits=exits, prize=1, entry=2 / c_star, seed=seed)


def _checked_sizes(S: int, H: int, c_star: float, K: int) -> tuple[int, int, int]:
    _require(2 <= c_star < math.inf, f"c_star must be finite and at least 2, not {c_star}")
    return whole(S, "S"), checked_horizon(whole(H, "H", least=3)), whole(K, "K")


def _require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)
