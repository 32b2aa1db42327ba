"""Confidence bounds on the risk of a return, from a sample of it, by betting.

To test that a variable Y ≥ 0 has mean m, stake a fixed share λ of one's wealth on each draw:

    wealth(m) = ∏ᵢ (1 − λ + λ Yᵢ / m).

At the true mean this is a martingale, so it ever reaches 1/δ with probability at most δ. The
lower bound is the largest m at which it does. Lowering a draw can only lower the bound, so a return
that is not known may be replaced by the worst one. For a risk with utility u, Y is
u(G − b) − u(lowest − b) at a budget b. See docs/proofs/replay.md, and Waudby-Smith and Ramdas,
"Estimating means of bounded random variables by betting".

Every array has a leading axis of trials.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from ocerl.algorithms.certified.question import Range
from ocerl.base.arrays import MINUS_INFINITY, Floats, Ints
from ocerl.risk.utilities import Entropic, Mean, Risk

_LEVELS = 1024
"""A longer sample is rounded down to this many quantiles and as many evenly spaced values."""
_LOOK_GROWTH = 1.04
_NEWTON_STEPS = 12
_GRID_SLACK = 0.002
"""What the grid of budgets may add to an upper bound, as a share of the range of returns."""
_ROUNDING = 1e-14
"""More than floating point can add to a bound, as a share of it."""
_BOLDEST = 30
"""The largest odds λ/(1 − λ) that a pilot may suggest, since it can miss a rare loss."""
_AROUND_PILOT = {1 / 16: 0.01, 1 / 4: 0.04, 0.6: 0.25, 1: 0.5, 1.6: 0.15, 4: 0.04, 16: 0.01}
"""Multiples of the odds that suit a pilot sample, each with its share of the wealth."""


@dataclass(frozen=True)
class Sample:
    """Returns, counted in several looks at the data, such as after 1, 2, ... episodes."""

    returns: Floats
    """[trials, atoms]"""
    counts: Floats
    """[trials, looks, atoms]"""
    ratios: Floats | float = 1.0
    """[trials, atoms]: importance ratios, if the returns are those of another policy."""
    shares: Floats | None = None
    """[looks]: weights by which the looks' wealths are averaged. Without them, the looks are
    prefixes of one sequence, and the best may be taken."""

    @classmethod
    def in_order(cls, returns: Floats, ratios: Floats | None = None, *, looks: bool = True) -> Self:
        """From one sequence of returns. Without `looks`, only the whole of it is counted."""
        n, levels = len(returns), _LEVELS if ratios is None else _LEVELS // 8
        values, atom = rounded_down(returns, levels)
        ratio: Floats | float = 1.0
        if ratios is not None:
            sizes, size = rounded_down(ratios, levels)
            pairs, atom = np.unique(atom * len(sizes) + size, return_inverse=True)
            values, ratio = values[pairs // len(sizes)], sizes[None, pairs % len(sizes)]
        steps = np.arange(np.log(n) / np.log(_LOOK_GROWTH) if looks else 0)
        ends = np.unique(np.append(_LOOK_GROWTH**steps, n).astype(np.int64))
        look = np.arange(len(ends)).repeat(np.diff(ends, prepend=0))
        counts = np.bincount(look * len(values) + atom, minlength=len(ends) * len(values))
        return cls(values[None], counts.reshape(1, len(ends), -1).cumsum(1, np.float64), ratio)

    @classmethod
    def foreseen(cls, law: "Sample", sizes: Floats, lost: Floats, lowest: float) -> Self:
        """A pilot of these `sizes`, with the share `lost` at `lowest` and the rest as in `law`.

        `sizes` and `lost` are [trials, looks], and `law` has one look.
        """
        kept = law.counts / law.sizes[..., None] * (sizes * (1 - lost))[..., None]
        returns = np.pad(law.returns, ((0, 0), (0, 1)), constant_values=lowest)
        return cls(returns, np.concatenate([kept, (sizes * lost)[..., None]], axis=-1))

    def negated(self) -> Self:
        """The sample of −G. Build a sample that is rounded up by negating one of −G."""
        return replace(self, returns=-self.returns)

    def scaled(self, factor: float) -> Self:
        """A sample like this one, but `factor` times as large."""
        return replace(self, counts=self.counts * factor)

    @property
    def sizes(self) -> Floats:
        """[trials, looks]: the number of episodes in each look."""
        return np.asarray(self.counts.sum(axis=-1))


class Stakes(NamedTuple):
    """The shares λ that are staked, and how the first wealth is divided among them."""

    sizes: Floats
    """[trials, stakes]"""
    shares: Floats
    """[stakes]"""

    @classmethod
    def blind(cls, episodes: float) -> "Stakes":
        """Stakes that suit any variance, in a sample of at most this many episodes."""
        odds = 16 / 2.5 ** np.arange(np.log(64 * np.sqrt(episodes)) / np.log(2.5))
        return cls((odds / (1 + odds))[None], np.full(len(odds), 1 / len(odds)))


class Bet(NamedTuple):
    """All that must be fixed before the sample is seen, with what the pilot promises of it."""

    budget: Floats
    """[trials]: b."""
    stakes: Stakes
    episodes: Floats
    """[trials]: the size of the look that should do best."""
    promise: Floats
    """[trials]: roughly the lower bound to expect."""


def tuned_bet(pilot: Sample, risk: Risk, returns: Range, delta: float) -> Bet:
    """The best bet on a sample that is like `pilot`, in its size too."""
    trials, lowest = np.arange(len(pilot.counts)), returns[0]

    def promise(budget: Floats) -> tuple[Floats, Floats, Ints]:
        """The bound on the risk, that on the mean of Y, and the look that gives them."""
        means = _rough_bound(_gains(pilot, risk, lowest, budget), pilot.counts, delta)
        mean = means.max(axis=-1)
        return _value(mean, pilot, risk, lowest, budget), mean, means.argmax(axis=-1)

    best = low = np.full(len(trials), lowest)
    high = pilot.returns.max(axis=-1)
    for _ in range(0 if risk.time_consistent else 3):
        budgets = np.linspace(low, high, 9)
        best = budgets[np.argmax([promise(b)[0] for b in budgets], axis=0), trials]
        low, high = np.clip(best + np.outer([-1, 1], high - low) / 8, low, high)
    if not risk.time_consistent:  # The best b is often a return itself, as CVaR's quantile is.
        atom = pilot.returns[trials, abs(pilot.returns - best[:, None]).argmin(axis=-1)]
        best = np.where(promise(atom)[0] >= promise(best)[0], atom, best)
    value, mean, look = promise(best)
    ratios = _gains(pilot, risk, lowest, best) / np.maximum(mean, 1e-300)[:, None]
    episodes = pilot.sizes[trials, look]
    odds = np.geomspace(0.1 / np.sqrt(np.maximum(episodes, 1)), _BOLDEST, 40, axis=-1)
    won = (odds / (1 + odds))[:, None] * (ratios.clip(max=1e100) - 1)[..., None]
    growth = (pilot.counts[trials, look, None] @ np.log1p(won))[:, 0]
    around = np.outer(odds[trials, growth.argmax(axis=-1)], list(_AROUND_PILOT))
    stakes = Stakes(around / (1 + around), np.array(list(_AROUND_PILOT.values())))
    return Bet(best, stakes, episodes, value)


def lower_risk(sample: Sample, bet: Bet, risk: Risk, returns: Range, delta: float) -> Floats:
    """[trials]: at most the risk of the return, with probability 1 − δ."""
    mean = lower_mean(_gains(sample, risk, returns[0], bet.budget), sample, bet.stakes, delta)
    return np.clip(_value(mean, sample, risk, returns[0], bet.budget), *returns)


def upper_risk(sample: Sample, stakes: Stakes, risk: Risk, returns: Range, delta: float) -> float:
    """At least the risk of the return, with probability 1 − δ, for a single trial.

    An OCE is a supremum over b, so every b must be bounded, an interval of them at a time.
    """
    lowest, highest = returns
    if risk.time_consistent:
        mirror = Entropic(-risk.beta) if isinstance(risk, Entropic) else Mean()
        bet = Bet(np.zeros(1), stakes, np.zeros(1), np.zeros(1))
        return 0 - lower_risk(sample.negated(), bet, mirror, (-highest, -lowest), delta).item()

    if sample.shares is None:  # This takes many bets, so each looks at fewer prefixes.
        sample = replace(sample, counts=np.ascontiguousarray(sample.counts[:, ::-8]))

    def loss(budgets: Floats) -> Floats:
        """A lower bound on E[u(highest − b) − u(G − b)], which rises with b."""
        b = budgets[:, None]
        lost = utility(risk, highest - b) - utility(risk, sample.returns - b)
        return lower_mean(np.maximum(lost, 0) * sample.ratios, sample, stakes, delta)

    budgets = np.linspace(lowest, highest, 9)
    losses = loss(budgets)
    for rounds in range(1, 49):
        tops = budgets + utility(risk, highest - budgets)
        ceilings = tops[1:] - losses[:-1]
        # Where the objective is flat, many intervals tie for the top, and all must be split.
        slack = ceilings.max() - (tops - losses).max()
        if rounds >= 12 and slack <= _GRID_SLACK * (highest - lowest):
            break
        highest_cells = ceilings.argsort()[-8:]
        middles = (budgets[highest_cells] + budgets[highest_cells + 1]) / 2
        order = (budgets := np.append(budgets, middles)).argsort()
        budgets, losses = budgets[order], np.append(losses, loss(middles))[order]
    return float(min(ceilings.max(), highest))


def lower_mean(y: Floats, sample: Sample, stakes: Stakes, delta: float) -> Floats:
    """[trials]: the largest m found at which the wealth reaches 1/δ, for y [trials, atoms] ≥ 0.

    The log of the wealth is convex in log m, so Newton's method closes in from the safe side.
    """
    stake, goal = stakes.sizes[:, None], -np.log(delta)
    shares = stakes.shares * (1 if sample.shares is None else sample.shares[:, None])
    top = np.maximum(y.max(axis=-1), 1e-300)
    y = y / top[:, None]
    m = np.maximum(_rough_bound(y, sample.counts, delta).max(axis=-1), 1e-200)
    found = np.zeros(len(m))
    for _ in range(_NEWTON_STEPS):
        won = stake * (y / m[:, None] - 1)[..., None]
        logs = sample.counts @ np.log1p(won) + np.log(shares)
        slopes = sample.counts @ ((won + stake) / (1 + won))
        peak = logs.max(axis=(1, 2))
        wealths = np.exp(logs - peak[:, None, None])
        if sample.shares is None:
            totals = wealths.sum(axis=-1)
            wealths *= (np.arange(totals.shape[1]) == totals.argmax(axis=1)[:, None])[..., None]
        wealth = wealths.sum(axis=(1, 2))
        excess = peak + np.log(wealth) - goal
        found = np.where(excess >= 0, np.maximum(found, m), found)
        if ((excess >= 0) & (excess < 1e-5)).all():
            break
        slope = np.maximum((wealths * slopes).sum(axis=(1, 2)) / wealth, 1e-100)
        m = m * np.exp(np.clip((excess - 1e-7) / slope, -2, 2) - _ROUNDING)
    return np.asarray(found * top * (1 - _ROUNDING))


def utility(risk: Risk, t: Floats) -> Floats:
    """u(t), with a finite stand-in for −∞ so that an outcome of no mass adds nothing."""
    with np.errstate(over="ignore"):
        u: Floats = np.maximum(risk.u(t), MINUS_INFINITY)
    return u


def utility_above(risk: Risk, returns: Floats, lowest: float, b: Floats | float) -> Floats:
    """Y = u(G − b) − u(lowest − b): the utility that each return has above the lowest one."""
    if risk.is_oce:
        return np.maximum(utility(risk, returns - b) - utility(risk, np.subtract(lowest, b)), 0)
    # A risk-seeking utility flattens far below b, where a difference would keep no digits.
    assert isinstance(risk, Entropic)
    beta, gap = float(risk.beta), np.maximum(returns - lowest, 0)
    return np.asarray(np.exp(np.minimum(beta * (returns - b), 200)) * -np.expm1(-beta * gap) / beta)


def risk_from(risk: Risk, mean: Floats | float, lowest: float, b: Floats | float) -> Floats:
    """The least risk that the return can have, if `utility_above` has this mean."""
    expected = mean + utility(risk, np.subtract(lowest, b))
    if not isinstance(risk, Entropic):
        return b + expected
    beta = float(risk.beta)
    with np.errstate(divide="ignore"):
        if risk.is_oce:
            return b + np.log1p(np.maximum(beta * expected, -1)) / beta
        return np.asarray(
            lowest + np.logaddexp(0, np.log(beta * mean) + beta * (b - lowest)) / beta
        )


def _gains(sample: Sample, risk: Risk, lowest: float, budget: Floats) -> Floats:
    """[trials, atoms]: Y, times any importance ratios."""
    b = _anchor(sample, risk, lowest, budget)[:, None]
    return utility_above(risk, sample.returns, lowest, b) * sample.ratios


def _value(mean: Floats, sample: Sample, risk: Risk, lowest: float, budget: Floats) -> Floats:
    """[trials]: the least risk that the return can have, if Y has this mean."""
    return risk_from(risk, mean, lowest, _anchor(sample, risk, lowest, budget))


def _anchor(sample: Sample, risk: Risk, lowest: float, budget: Floats) -> Floats:
    """The b to use. The entropic bound is the same at every b, so take one that cannot overflow."""
    if not isinstance(risk, Entropic):
        return budget
    return np.full(len(sample.returns), lowest) if risk.is_oce else sample.returns.max(axis=-1)


def _rough_bound(y: Floats, counts: Floats, delta: float) -> Floats:
    """[trials, looks]: nearly the best bound on the mean, from two moments."""
    top = np.maximum(y.max(axis=-1, keepdims=True), 1e-300)
    n, y = np.maximum(counts.sum(axis=-1), 1e-9), y / top
    below = 1 - y[..., None]  # Moments about the top keep their digits if most draws are near it.
    gap, square = ((counts @ x)[..., 0] / n for x in (below, below**2))
    mean = np.maximum((counts @ y[..., None])[..., 0] / n, 1e-100)
    price = np.expm1(np.minimum(-np.log(delta) / n, 100))
    spread = np.maximum(square - gap**2, 0) / mean**2
    return np.asarray(top * mean / (1 + price + np.sqrt(2 * price * spread)))


def rounded_down(x: Floats, levels: int) -> tuple[Floats, Ints]:
    """Some of the values of x, and for each entry the place of the nearest one at or below it."""
    ordered = np.sort(x)
    kept = ordered[np.append(True, np.diff(ordered) > 10 * _ROUNDING * abs(ordered[1:]))]
    if len(kept) > 2 * levels:
        even = ordered.searchsorted(np.linspace(ordered[0], ordered[-1], levels))
        kept = np.union1d(ordered[even], ordered[:: len(x) // levels])
    return kept, kept.searchsorted(x, side="right") - 1
