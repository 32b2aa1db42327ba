"""Fit a short list of "if … then" lines that picks the action with the best score.

A regression tree finds where the actions' scores differ, and keeps only the splits that chance
would seldom explain. Each leaf takes its best action. No certificate rests on how this is done.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ocerl.base.arrays import Bools, Floats, Ints
from ocerl.mdp.log_states import Condition, Covariate, round_edges

_CUTS = 100
"""A numeric column may be cut at about this many round numbers."""
_CATEGORIES = 20
"""So many of a column's commonest categories may each be split off alone."""
_FALSE_SPLIT = 0.2
"""Roughly the chance that noise alone splits a leaf. Such a split seldom changes an action."""
_TRIES_A_COLUMN = 15
"""The cuts of one column are so alike that they count as this many independent tries."""
_EVIDENCE = 1.5
"""A line or a condition stays if the score without it is lower by this many standard errors."""


class Line(NamedTuple):
    """If all the conditions hold, and those of no earlier line did, take the action."""

    conditions: tuple[Condition, ...]
    action: int


@dataclass(frozen=True)
class _Feature:
    """A column as ranks. The condition `cuts[k]` holds of the rows whose rank is above k."""

    ranks: Ints
    cuts: Sequence[Condition]


class Cases:
    """The rows that a rule is fitted on. A column with `bins` is cut only at their edges."""

    def __init__(self, columns: Mapping[str, Covariate], bins: Mapping[str, Any]) -> None:
        self._columns, self._tests = columns, dict[Condition, Bools]()
        self._features = [
            feature
            for name, column in columns.items()
            for feature in _features(name, column, bins.get(name))
        ]
        self._rows = len(next(iter(columns.values())).values)

    def explained(self, outcome: Floats) -> Floats:
        """The part of an outcome that the columns predict linearly, whatever the action."""
        ranks = [feature.ranks / len(feature.cuts) for feature in self._features]
        x = np.column_stack([np.ones(self._rows), *ranks])
        if self._rows < 10 * x.shape[1]:
            x = x[:, :1]
        return np.asarray(x @ np.linalg.lstsq(x.T @ x, x.T @ outcome)[0])

    def actions(self, lines: Sequence[Line]) -> Ints:
        """The action that the lines give each row."""
        return np.select([self._holds(x.conditions) for x in lines], [x.action for x in lines])

    def rule(self, action: Ints, score: Floats, leaves: int) -> list[Line]:
        """At most `leaves` lines, from each row's action and its weighted, centred outcome."""
        lines = []
        left = np.ones(self._rows, dtype=bool)
        for conditions in self._leaves(action, score, leaves):
            rows = left & self._holds(conditions)
            left &= ~rows
            total, square = (np.bincount(action[rows], x) for x in (score[rows], score[rows] ** 2))
            # Less a standard error, so that one lucky row of a rare action does not decide.
            worth = np.where(np.bincount(action[rows]) > 0, total - np.sqrt(square), -np.inf)
            lines.append(Line(conditions, int(worth.argmax())))
        return self._pruned(lines, action, score)

    def _pruned(self, lines: list[Line], action: Ints, score: Floats) -> list[Line]:
        """Drop lines and conditions for as long as the rows do not plainly speak for them."""
        earned = score * (self.actions(lines) == action)

        def evidence(shorter: list[Line]) -> float:
            lost = earned - score * (self.actions(shorter) == action)
            return float(lost.sum() / (np.sqrt(lost @ lost) or 1))

        shorter = min(_shortened(lines), key=evidence, default=None)
        if shorter is None or evidence(shorter) > _EVIDENCE:
            return lines
        return self._pruned(shorter, action, score)

    def _holds(self, conditions: Sequence[Condition]) -> Bools:
        holds = np.ones(self._rows, dtype=bool)
        for each in conditions:
            if each not in self._tests:
                self._tests[each] = each.holds_of_rows(self._columns[each.column])
            holds &= self._tests[each]
        return holds

    def _leaves(self, action: Ints, score: Floats, leaves: int) -> list[tuple[Condition, ...]]:
        """The conditions of each leaf, less those that the leaves before it make needless."""
        from scipy.special import chdtri
        from sklearn.tree import DecisionTreeRegressor

        taken, place = np.unique(action, return_inverse=True)
        if len(taken) == 1 or not self._features or not score.any():
            return [()]
        contrasts = (np.eye(len(taken)) - 1 / len(taken))[place] * (score / abs(score).max())[
            :, None
        ]
        freedom, noise = len(taken) - 1, contrasts.var(axis=0).sum() / (len(taken) - 1)
        features = self._features + [
            feature
            for name, column in self._columns.items()
            for feature in _ranked_categories(name, column, contrasts, noise)
        ]
        by_chance = chdtri(freedom, _FALSE_SPLIT / _TRIES_A_COLUMN / len(self._columns)) * noise
        model = DecisionTreeRegressor(
            max_depth=4,
            max_leaf_nodes=leaves,
            min_samples_leaf=max(10 * len(taken), self._rows // 50),
            ccp_alpha=by_chance / contrasts.size,
            random_state=0,
        )
        tree = model.fit(np.column_stack([x.ranks for x in features]), contrasts).tree_

        def below(node: int, met: tuple[Condition, ...]) -> list[tuple[Condition, ...]]:
            if tree.children_left[node] < 0:
                return [met]
            cut = features[tree.feature[node]].cuts[int(tree.threshold[node])]
            return below(tree.children_right[node], (*met, cut)) + below(
                tree.children_left[node], met
            )

        return below(0, ())


def _features(name: str, column: Covariate, edges: Sequence[float] | None) -> list[_Feature]:
    values, categories = column
    if categories is None:
        edges = round_edges(values, _CUTS, slack=0.5) if edges is None else edges
        cuts = [Condition(name, at_least=edge) for edge in edges]
        return [_Feature(np.searchsorted(edges, values, "right"), cuts)] * bool(cuts)
    counts = np.bincount(values)
    common = (-counts).argsort(kind="stable")[: min(np.count_nonzero(counts), _CATEGORIES)]
    return [_Feature(values == c, [Condition(name, among=(categories[c],))]) for c in common]


def _ranked_categories(
    name: str, column: Covariate, contrasts: Floats, noise: float
) -> list[_Feature]:
    """The categories in order of their effects, if those plainly differ, to split off several."""
    from scipy.special import chdtri

    if column.categories is None:
        return []
    seen, place, rows = np.unique(column.values, return_inverse=True, return_counts=True)
    if not 3 < len(seen) <= 5 * _CATEGORIES:
        return []
    totals = np.column_stack([np.bincount(place, x - x.mean()) for x in contrasts.T])
    spread = totals / np.sqrt(rows)[:, None]
    if (spread**2).sum() <= noise * chdtri((len(seen) - 1) * (contrasts.shape[1] - 1), 0.001):
        return []
    order = (totals @ np.linalg.svd(spread, full_matrices=False)[2][0] / rows).argsort()
    sets = (sorted(seen[order[k:]].tolist()) for k in range(1, len(seen)))
    cuts = [Condition(name, among=tuple(column.categories[c] for c in some)) for some in sets]
    return [_Feature(order.argsort()[place], cuts)]


def _shortened(lines: list[Line]) -> Iterator[list[Line]]:
    """The lists with one line fewer, or one condition fewer."""
    if len(lines) > 1:
        yield [*lines[:-2], Line((), lines[-2].action)]
    for i in range(len(lines) - 1):
        yield lines[:i] + lines[i + 1 :]
    for i, (conditions, action) in enumerate(lines):
        for k in range(len(conditions) if len(conditions) > 1 else 0):
            yield [*lines[:i], Line(conditions[:k] + conditions[k + 1 :], action), *lines[i + 1 :]]
