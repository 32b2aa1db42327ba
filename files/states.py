"""A log's states, from one column or several, with numeric ones binned on request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ocerl.base.arrays import Floats, Ints, whole
from ocerl.base.errors import InputError
from ocerl.base.labels import Label, label
from ocerl.files.notation import typed_numbers
from ocerl.files.table import BLANK, MISSING, Table
from ocerl.mdp.log_checks import seldom_repeat
from ocerl.mdp.log_states import ColumnStates, Covariate, bin_labels, checked_edges

BinChoice = int | Sequence[float] | None
Bins = int | Mapping[str, BinChoice]
"""A number of bins for every numeric column, or for some columns a number, edges or None."""

_MOSTLY = 0.9
"""If this share of a column's distinct cells are numbers, the others are slips or gaps."""


@dataclass(frozen=True)
class States:
    """The states of a table's rows."""

    labels: Any
    """A list of labels, or an array with a row for each point."""
    indices: list[Ints]
    """Each row's state, and then its next state if there is a column, BLANK where it is empty."""
    covariates: dict[str, Covariate] = field(default_factory=dict)


@dataclass(frozen=True)
class _Part:
    """One column of the state, and then its next_state column if any, as indices into values."""

    values: Any
    """A list of labels, or an array of real numbers that hardly repeat."""
    indices: list[Ints]
    covariate: Covariate
    edges: list[float] | None = None


def read_states(table: Table, bins: Bins | None) -> States:
    """The states. With propensities they may be continuous; without, they must recur."""
    sides = [columns for side in ("state", "next_state") if (columns := table.parts(side))]
    if len(sides[-1]) != len(sides[0]):
        raise InputError(
            f"{table.name}: the state has {len(sides[0])} columns and next_state {len(sides[-1])}; "
            "name as many for each, as in --column state=a,b --column next_state=next_a,next_b"
        )
    groups = list(zip(*sides, strict=True))
    if len(groups) == 1 and table.holds_vectors("state") and not bins:
        return States(*table.vectors(*groups[0]))
    names = [table.title(group[0]) for group in groups]
    choices = _choices(table, bins, dict(zip(names, sides[0], strict=True)))
    plain = len(groups) == 1 and not choices and "propensity" not in table
    if plain:
        part = _labelled(table, groups[0], checked=True)
        return States(part.values, part.indices)
    parts = {name: _part(table, group, choices) for name, group in zip(names, groups, strict=True)}
    combinations, indices = _combined(list(parts.values()))
    covariates = {name: part.covariate for name, part in parts.items()}
    return States(_names(parts, combinations), indices, covariates)


def refuse_measurements(table: Table, column: str, remedy: str) -> None:
    """Refuse a column of real numbers that hardly repeat, where labels belong."""
    if _measured(table, column):
        raise InputError(
            f"{table.name}: {table.title(column)} holds real numbers that hardly repeat, like "
            f"{table.quote(0, column)}, and those are no labels; {remedy}"
        )


def _choices(table: Table, bins: Bins | None, columns: dict[str, str]) -> dict[str, BinChoice]:
    """What was asked for each column of the state. `columns` maps the source's names to ours."""
    if bins is None:
        return {}
    if not isinstance(bins, Mapping):
        count = whole(bins, "the number of bins")
        numeric = (ours for ours in columns.values() if _distinct_numbers(table, ours) is not None)
        return {ours: count for ours in numeric if len(table.distinct_cells(ours)) > count}
    spelt = {name.casefold(): ours for name, ours in columns.items()} | columns
    if len(columns) == 1:
        spelt["state"] = "state"
    if unknown := [key for key in bins if key not in spelt and str(key).casefold() not in spelt]:
        raise InputError(
            f"cannot bin {unknown[0]!r}, which is no column of the state; bin one of "
            f"{', '.join(columns)}, or add it by --column state=a,b,c"
        )
    return {spelt.get(key) or spelt[key.casefold()]: choice for key, choice in bins.items()}


def _part(table: Table, group: Sequence[str], choices: Mapping[str, BinChoice]) -> _Part:
    """Read one column of the state as labels, as bins, or as real numbers."""
    column, choice = group[0], choices.get(group[0])
    if choice is None and (column in choices or _distinct_numbers(table, column) is None):
        return _labelled(table, group, checked=False)
    numbers = _shortest(table.numbers(column, "give every row a number there"))
    if choice is None and not ("propensity" in table and _measured(table, column)):
        return replace(_labelled(table, group, checked=True), covariate=Covariate(numbers))
    sides = [numbers, *(_next_numbers(table, other) for other in group[1:])]
    if choice is None:
        values = np.unique(np.concatenate([x[~np.isnan(x)] for x in sides]))
        return _Part(values, [_position(values[1:], x) for x in sides], Covariate(numbers))
    edges = _edges(numbers, choice, table.title(column))
    return _Part(bin_labels(edges), [_position(edges, x) for x in sides], Covariate(numbers), edges)


def _labelled(table: Table, group: Sequence[str], *, checked: bool) -> _Part:
    """Read one column of the state as labels. If `checked`, measurements are refused."""
    if checked:
        name = table.title(group[0])
        remedy = (
            f"bin them by --bins {name}=4 (in Python, bins={{{name!r}: 4}}), add a propensity "
            f"column, or keep them as labels by --bins {name}=none"
        )
        refuse_measurements(table, group[0], remedy)
    typed, indices = table.labels(*group, missing=MISSING)
    labels: list[Label] = typed.to_list()
    table.warn_of_look_alikes(labels, "state")
    return _Part(labels, indices, Covariate(indices[0], labels))


def _position(edges: Sequence[float] | Floats, numbers: Floats) -> Ints:
    """How many edges lie at or below each number, and BLANK for NaN."""
    return np.where(np.isnan(numbers), BLANK, np.searchsorted(edges, numbers, "right"))


def _names(parts: Mapping[str, _Part], combinations: list[Ints]) -> Any:
    """A label for each combination, or a point if any of its parts is a real number."""
    pairs = list(zip((part.values for part in parts.values()), combinations, strict=True))
    if any(isinstance(values, np.ndarray) for values, _ in pairs):
        return np.column_stack([x[i] if isinstance(x, np.ndarray) else i for x, i in pairs])
    bins = {name: part.edges for name, part in parts.items() if part.edges is not None}
    if len(parts) == 1 and not bins:
        return pairs[0][0]
    cases = zip(*([values[i] for i in used.tolist()] for values, used in pairs), strict=True)
    return ColumnStates(map(label, cases), columns=parts, bins=bins)


def _distinct_numbers(table: Table, column: str) -> Floats | None:
    """A column's distinct numbers, if most of its cells are such. Codes like 01 are no numbers."""
    cells = table.distinct_cells(column)
    if cells.dtype.is_numeric():
        return cells.cast(float).to_numpy()
    if cells.dtype.is_nested() or cells.dtype.is_temporal():
        return None
    text = table.distinct(column)[1].drop_nulls()
    text = text.filter(~text.is_in(MISSING))
    spelt = text.str.contains(r"^[-+−]?([.,]?\d[\d.,' \u00a0\u202f]*)([eE][-+]?\d+|%)?$")
    if text.is_empty() or text.str.contains(r"^0\d").any() or spelt.sum() < _MOSTLY * len(text):
        return None
    return typed_numbers(text.to_frame(), None).to_series().drop_nulls().to_numpy()


def _measured(table: Table, column: str) -> bool:
    """Whether a column holds real numbers that hardly repeat."""
    if not seldom_repeat(len(table.distinct_cells(column)), len(table)):
        return False
    numbers = _distinct_numbers(table, column)
    return numbers is not None and bool((numbers != numbers.round()).any())


def _next_numbers(table: Table, column: str) -> Floats:
    """A numeric column of the next state, with NaN where it is blank."""
    numbers = table.as_numbers(column)
    table.refuse_cells(~np.isfinite(numbers) & table.filled(column), column, "write a number")
    return _shortest(numbers)


def _shortest(numbers: Floats) -> Floats:
    """Numbers of single precision by their shortest spelling, as a policy takes them in use."""
    x = pl.first()
    single = x.cast(pl.Float32, strict=False)
    shortest = pl.when((single.cast(pl.Float64) == x) & (x != x.round())).then(single)
    number = pl.coalesce(shortest.cast(pl.String).cast(pl.Float64), x)
    return pl.DataFrame(numbers).select(number).to_series().to_numpy()


def _edges(numbers: Floats, choice: int | Sequence[float], name: str) -> list[float]:
    """The edges given, or round numbers that put about as many rows in each of so many bins."""
    if np.ndim(choice):
        return list(checked_edges(choice, name))
    count = min(whole(choice, f"the number of bins of {name}"), len(numbers))
    ordered = np.sort(numbers)
    exact = ordered[np.arange(1, count) * len(ordered) // count]
    # An edge on the least value would leave the lowest bin empty, so it moves to the next value.
    exact = np.maximum(
        exact, ordered[min(ordered.searchsorted(ordered[0], "right"), len(ordered) - 1)]
    )

    def rounded(edge: float) -> float:
        """Its shortest spelling that moves at most a twentieth of a bin's rows."""
        shorter = (float(f"{edge:.{digits}g}") for digits in range(1, 18))
        rank, slack = ordered.searchsorted(edge), len(ordered) / count / 20
        return next(x for x in shorter if abs(ordered.searchsorted(x) - rank) <= slack)

    return sorted({rounded(edge) for edge in exact.tolist() if edge > ordered[0]})


def _combined(parts: list[_Part]) -> tuple[list[Ints], list[Ints]]:
    """The combinations that occur, as an index into each part, and each column as indices of them.

    A next state with any part blank is blank.
    """
    if len(parts) == 1:
        return [np.arange(len(parts[0].values))], parts[0].indices
    codes = [np.concatenate(part.indices) for part in parts]
    known = np.logical_and.reduce([code != BLANK for code in codes])
    key, size = np.zeros(np.count_nonzero(known), dtype=np.int64), 1
    for part, code in zip(parts, codes, strict=True):
        if size * len(part.values) >= 2**62:
            key, size = np.unique(key, return_inverse=True)[1], len(key)
        key, size = key * len(part.values) + code[known], size * len(part.values)
    _, example, inverse = np.unique(key, return_index=True, return_inverse=True)
    index = np.full(len(known), BLANK, dtype=np.int32)
    index[known] = inverse
    return [code[known][example] for code in codes], np.split(index, len(parts[0].indices))
