"""Choose a policy from the training rows. No certificate rests on how this is done.

It is backward induction on the observed frequencies, with two guards. Each action's value is shrunk
toward its state's where rows are few. And an action with n rows is charged caution/n of all that
could be lost, for the outcomes that it has not shown and for the walkers that it would strand.

Values are [trials, S, budgets], and action values [trials, S, budgets, A]. Without a budget, that
axis has length 1.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from ocerl.algorithms.certified.betting import utility
from ocerl.algorithms.certified.question import Question
from ocerl.algorithms.certified.shrinkage import shrunk, squared
from ocerl.algorithms.certified.tables import Habits, chosen
from ocerl.algorithms.certified.tally import OutcomeTally, runs
from ocerl.base.arrays import Floats, Ints
from ocerl.base.limits import MAX_CELLS, require_room
from ocerl.base.progress import progress
from ocerl.mdp.counts import Counts
from ocerl.mdp.policy import Policy
from ocerl.mdp.solve.budgets import logged_resolution
from ocerl.mdp.solve.induction import backward_induction, greedy
from ocerl.mdp.step import ENDED, UNKNOWN
from ocerl.risk.utilities import Entropic

_WORK = 3 * 10**6
"""Off the rewards' lattice, the budgets are as many as this many action values in all allow."""
_FEWEST_BUDGETS, _MOST_BUDGETS = 128, 1024
_RUIN = 20
"""Caution counts a loss as at most this many times the span of the likely returns."""
_TILT = 1e-9
"""The utility gains this much slope, so that the mean return breaks its ties."""


@dataclass(frozen=True, eq=False)
class Frequencies:
    """One step's outcomes, in order of the laws (trial·S + s)·A + a."""

    law: Ints
    arrival: Ints
    """trial·(S + 1) + s′, where s′ = S is an ending. A cut-off row stays in its state."""
    reward: Floats
    chance: Floats
    rows: Floats
    """[trials, S, 1, A]"""

    @classmethod
    def of(cls, tally: OutcomeTally, counts: Counts) -> Self:
        """From the counts of one step, or of several together."""
        shape = (counts.start[..., 0].size, len(counts.states), len(counts.actions))
        trial, state, _ = np.unravel_index(tally.law, shape)
        after = np.where(tally.next_state == UNKNOWN, state, tally.next_state)
        arrival = trial * (shape[1] + 1) + np.where(after == ENDED, shape[1], after)
        rows = np.bincount(tally.law, tally.count, np.prod(shape)).astype(np.float64)
        chance = tally.count / rows[tally.law]
        return cls(tally.law, arrival, tally.reward, chance, rows.reshape(shape)[:, :, None])

    @cached_property
    def scarcity(self) -> Floats:
        """[trials, S, 1, A]: 1/n for an action with n rows, less that of its state's usual action.

        Each n is first moved toward its state's average, by the share of the scatter that chance
        explains. So an even logger leaves no action scarcer than another.
        """
        seen = self.rows > 0
        actions = seen.sum(axis=-1, keepdims=True)
        average = self.rows.sum(axis=-1, keepdims=True) / np.maximum(actions, 1)
        excess = seen * (self.rows - average)
        scatter = (excess**2 / np.maximum(average, 1)).sum(axis=(1, 3), keepdims=True)
        by_chance = np.maximum(actions - 1, 0).sum(axis=1, keepdims=True)
        real = 1 - by_chance / np.maximum(scatter, np.maximum(by_chance, 1))
        n = np.maximum(average + real * excess, 1)
        return np.asarray(1 / n - 1 / n.max(axis=-1, keepdims=True))

    def mean(self, x: Floats) -> Floats:
        """[laws]: the mean of a number for each outcome."""
        return np.bincount(self.law, self.chance * x, self.rows.size).astype(np.float64)


class Window(NamedTuple):
    """The budgets unit·j for j = first, ..., first + size − 1, the same at every step."""

    unit: float
    first: int
    size: int

    @property
    def budgets(self) -> Floats:
        """The budgets themselves."""
        return self.unit * (self.first + np.arange(self.size, dtype=np.float64))


class Planner:
    """Plans `steps` steps on a count table, at any caution."""

    def __init__(self, counts: Counts, question: Question, steps: int) -> None:
        self.counts, self.question, self.steps = counts, question, steps
        self._habits = Habits(counts)
        tallies = [OutcomeTally.of_step(counts, h) for h in range(1, counts.horizon + 1)]
        if question.stationary and len(tallies) > 1:
            early, late = (OutcomeTally.joined(some).distinct() for some in (tallies[:-1], tallies))
            self._laws = [Frequencies.of(early, counts)] * (steps - 1)
            self._laws.append(Frequencies.of(late, counts))
        else:
            self._laws = [Frequencies.of(tally, counts) for tally in tallies]
            self._laws *= steps // len(tallies)
        paid = [np.unique(step.reward) for step in set(self._laws)]
        self._rewards = np.unique(np.concatenate([[0.0], *paid]))
        start = counts.start.reshape(-1, len(counts.states))
        self._start = start / counts.episodes if question.start is None else question.start[None]

    def policy(self, question: Question, caution: float) -> Policy:
        """The policy of `plan` alone."""
        return self.plan(question, caution)[0]

    def plan(self, question: Question, caution: float) -> tuple[Policy, Floats]:
        """A policy, and its value in each trial less the charges for caution.

        The question may differ from the planner's own in its risk.
        """
        objective, (trials, S) = question.objective, self._laws[0].rows.shape[:2]
        window = None if objective.nested else self._window
        terminal = objective.weight(1 if window is None else self.steps + 1) * question.terminal(S)

        def sure(total: Any) -> Floats:
            """[..., budgets]: the value of a sure total, which is in step 1's terms if budgeted."""
            if window is None:
                return np.asarray(total)[..., None]
            t = np.asarray(total)[..., None] - window.budgets
            return np.asarray(utility(objective.risk, t) + _TILT * t)

        def backup(h: int, V: Floats) -> tuple[Floats, Floats]:
            ended = np.broadcast_to(sure(0.0), (trials, 1, V.shape[-1]))
            table = np.concatenate([V, ended], axis=1).reshape(-1, V.shape[-1])
            if window is None:
                return _nested_backup(self._laws[h - 1], table[:, 0], question, h)
            return _budget_backup(self._laws[h - 1], table, objective.weight(h) / window.unit)

        def choose(h: int, Q: tuple[Floats, Floats]) -> tuple[Floats, Any]:
            rows = self._laws[h - 1].rows
            worst = sure(self._floor(h) * (1 if window is None else objective.weight(h)))
            value = shrunk(*Q, rows)
            seen = rows > 0
            at_stake = np.maximum(greedy(value, seen)[0] - worst, 0)[..., None]
            V, action = greedy(value - caution * at_stake * self._laws[h - 1].scarcity, seen)
            V = np.where(seen.any(axis=-1), V, worst)
            return V, self._habits.filled(h, action, rows)

        last = sure(terminal)
        stages = backward_induction(
            self.steps, np.broadcast_to(last, (trials, *last.shape)), backup, choose
        )
        tables = []
        for stage in progress(stages, "Choosing a policy", self.steps):
            tables.append(stage.choice)
        if window is None:
            value = objective.risk_at(1).solve(stage.V[..., 0], self._start)[0]
            return self._habits.policy(tables[::-1], question), value
        value = window.budgets + (self._start[:, None] @ stage.V)[:, 0]
        policy = self._habits.policy(
            tables[::-1],
            question,
            unit=window.unit,
            first=(window.first,) * self.steps,
            initial=window.first + value.argmax(axis=-1),
            resolution=logged_resolution(self._rewards),
        )
        return policy, value.max(axis=-1)

    @property
    def scarcity(self) -> float:
        """The scarcity of a state's scarcest action, on average over the rows."""
        steps = set(self._laws)
        total = sum((step.scarcity.max(axis=-1) * step.rows.sum(axis=-1)).sum() for step in steps)
        return float(total / max(sum(step.rows.sum() for step in steps), 1))

    @property
    def span(self) -> float:
        """The scale of the returns that good policies earn."""
        low, high = self.likely_remainders
        return (high - low) or 1.0

    def _floor(self, h: int) -> float:
        """The least that steps h..H can pay, or less of a loss if that would swamp every choice."""
        return max(self.question.remaining(h)[0], self.likely_remainders[0] - _RUIN * self.span)

    @cached_property
    def _window(self) -> Window:
        """Budgets that span what can remain to be earned, as far as the rows make it likely."""
        question, objective = self.question, self.question.objective
        low, high = self.likely_remainders
        # The labels that only held-out rows have must not shape the policy, so they do not count.
        seen = np.any([step.rows[:, :, 0].any(axis=0) for step in set(self._laws)], axis=0)
        span, cells = self.span, self.steps * seen.any(axis=1).sum() * seen.any(axis=0).sum()
        affordable = np.clip(_WORK / cells, _FEWEST_BUDGETS, _MOST_BUDGETS)
        unit = question.epsilon or objective.budget_unit(
            self._rewards[(self._rewards >= -span) & (self._rewards <= span)],
            self.steps,
            finest=span / affordable / 4,
            otherwise=span / affordable,
            off_lattice=span / 32,
        )
        # Under most utilities, it matters by how much a budget is beaten.
        low -= unit if objective.peaks_at_a_return else unit + span / 4
        size, remedy = (
            (high - low) / unit + 3,
            "pass a larger epsilon, or use the dynamic objective",
        )
        table = size * self._laws[0].rows.size
        require_room(table, "budgets × states × actions", remedy, limit=MAX_CELLS // 5)
        choices = table * self.steps / len(self.counts.actions)
        require_room(choices, "steps × budgets × states", remedy, limit=5 * MAX_CELLS)
        return Window(unit, int(np.floor(low / unit)), int(size))

    @cached_property
    def likely_remainders(self) -> tuple[float, float]:
        """A range for what remains to be earned, from the mean and spread under the best actions.

        It leaves out what only bad actions can lose, such as a huge penalty. At a budget outside
        it, all that remains falls on one side of the budget.
        """
        objective, (trials, S) = self.question.objective, self._laws[0].rows.shape[:2]
        last = np.append(self.question.terminal(S), 0) * objective.weight(self.steps + 1)
        mean, variance = np.tile(last, (trials, 1)), np.zeros((trials, S + 1))
        met = last[self._laws[-1].arrival % (S + 1)]
        low, high = met.min(initial=0), met.max(initial=0)
        for h in range(self.steps, 0, -1):
            step = self._laws[h - 1]
            total = objective.weight(h) * step.reward + mean.ravel()[step.arrival]
            means = step.mean(total)
            spreads = step.mean(squared(total - means[step.law]) + variance.ravel()[step.arrival])
            seen = step.rows[:, :, 0] > 0
            mean[:, :S], best = greedy(means.reshape(seen.shape), seen)
            variance[:, :S] = chosen(spreads.reshape(seen.shape), best)
            # States count by their rows, so that a rare and ruinous one cannot stretch the range.
            if (weights := step.rows.sum(axis=(2, 3))).any():
                ends = (mean[:, :S] + sign * 4 * np.sqrt(variance[:, :S]) for sign in (-1, 1))
                least, most = (
                    np.quantile(end, q, weights=weights, method="inverted_cdf")
                    for end, q in zip(ends, (0.01, 0.99), strict=True)
                )
                low, high = min(low, least), max(high, most)
        possible = objective.remaining(self.steps, self._rewards)
        stated = self.question.returns
        widest = stated[1] - stated[0]
        return max(low, min(possible[0], 0), -widest), min(high, max(possible[1], 0), widest)


def _nested_backup(
    step: Frequencies, V: Floats, question: Question, h: int
) -> tuple[Floats, Floats]:
    """The mean or the entropic risk of reward plus next value, and the variance of that sum."""
    total = step.reward + question.objective.discount * V[step.arrival]
    value = step.mean(total)
    variance = step.mean(squared(total - value[step.law]))
    if isinstance(risk := question.objective.risk_at(h), Entropic) and len(total):
        beta, starts = float(risk.beta), runs(step.law)
        value[step.law[starts]] = (np.maximum if beta > 0 else np.minimum).reduceat(total, starts)
        ratio = step.mean(np.expm1(beta * (total - value[step.law])))
        value += np.log1p(np.maximum(ratio, 1e-16 - 1)) / beta
    return value.reshape(step.rows.shape), variance.reshape(step.rows.shape)


def _budget_backup(step: Frequencies, V: Floats, per_reward: float) -> tuple[Floats, Floats]:
    """The mean and the variance of V [arrivals, budgets] at the budget that each reward leaves.

    Between budgets V is interpolated, and beyond the ends it goes on in a straight line.
    """
    from scipy.sparse import csr_array

    size, spent = V.shape[1], step.reward * per_reward
    near = spent.clip(-size, size)
    whole = np.floor(near + 1e-9)
    part, key = near - whole, step.arrival * (2 * size + 2) + (size - whole).astype(np.int64) + 1
    split = part > 1e-9
    used, column = np.unique(np.append(key, key[split] - 1), return_inverse=True)
    chance = np.append(step.chance * (1 - part), (step.chance * part)[split])
    laws = csr_array(
        (chance, (np.append(step.law, step.law[split]), column)), (step.rows.size, len(used))
    )
    below, above = V[:, :1] - V[:, 1:2], V[:, -1:] - V[:, -2:-1]
    beyond = np.arange(1.0, size + 2)
    wide = np.hstack([V[:, :1] + below * beyond[::-1], V, V[:, -1:] + above * beyond])
    windows = np.lib.stride_tricks.sliding_window_view(wide, size, axis=1)
    after = windows[*np.divmod(used, 2 * size + 2)]
    mean = laws @ after
    variance = np.maximum(laws @ squared(after) - squared(mean), 0)
    if (far := spent - near).any():
        slope = np.where(far > 0, below[step.arrival, 0], above[step.arrival, 0])
        mean += step.mean(abs(far) * slope)[:, None]
    shape = (*step.rows.shape[:2], -1, size)
    return mean.reshape(shape).swapaxes(2, 3), variance.reshape(shape).swapaxes(2, 3)
