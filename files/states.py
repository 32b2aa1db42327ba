"""A log's states, from one column or several, with numeric ones binned on request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from ocerl.base.arrays import Bools, Floats, Ints, whole
from ocerl.base.errors import InputError
from ocerl.base.labels import Label, label
from ocerl.files.table import BLANK, MISSING, SourceTable
from ocerl.mdp.log_checks import frozen, seldom_repeat
from ocerl.mdp.log_states import ColumnStates, Covariate, bin_labels, checked_edges, round_edges

BinChoice = int | Sequence[float] | None
Bins = int | Mapping[str, BinChoice]
"""A number of bins for every numeric column, or for some columns a number, edges or None."""
_MANY = 2000
"""With propensities, more values or combinations than this are not worth a label each."""


@dataclass(frozen=True)
class States:
    """The states of a table's rows."""

    labels: Any
    """A list of labels, or an array with a row for each point."""
    indices: list[Ints]
    """Each row's state, and then its next state if there is a column, BLANK where it is empty."""
    covariates: dict[str, Covariate] = field(default_factory=dict)
    bins: dict[str, tuple[float, ...]] = field(default_factory=dict)
    binned_by: "Callable[[Bools], States] | None" = None
    """If edges are yet to be chosen, this chooses them from the rows that it is given."""


@dataclass(frozen=True)
class _Part:
    """One column of the state."""

    labels: list[Label] | None
    """None for real numbers that hardly repeat."""
    sides: list[Any]
    """The column, and then its next_state column if any: indices into `labels`, or numbers."""
    covariate: Covariate
    edges: tuple[float, ...] | None = None

    def binned(self, edges: Sequence[float]) -> "_Part":
        """A column of numbers, as bins."""
        sides = [
            np.where(np.isnan(x), BLANK, np.searchsorted(edges, x, "right")) for x in self.sides
        ]
        return _Part(list(bin_labels(edges)), sides, self.covariate, tuple(edges))


def read_states(table: SourceTable, bins: Bins | None) -> States:
    """The states. With propensities they may be continuous; without, they must recur."""
    sides = [columns for side in ("state", "next_state") if (columns := table.parts(side))]
    if len(sides[-1]) != len(sides[0]):
        raise InputError(
            f"{table.name}: the state has {len(sides[0])} columns and next_state {len(sides[-1])}; "
            "name as many for each, as in --column state=a,b --column next_state=next_a,next_b"
        )
    groups = list(zip(*sides, strict=True))
    if any(map(table.holds_vectors, sides[0])):
        if bins or len(groups) > 1:
            raise InputError(
                f"{table.name}: a state that is a vector cannot be binned or joined to others; "
                "give each of its numbers a column of its own"
            )
        return States(*_points(table.vectors(*groups[0])))
    names = [table.title(group[0]) for group in groups]
    choices = _choices(table, bins, dict(zip(names, sides[0], strict=True)))
    if len(groups) == 1 and not choices and "propensity" not in table:
        _refuse_measured_state(table, "state")
        return States(*_labelled(table, groups[0]))
    parts = {name: _part(table, group, choices) for name, group in zip(names, groups, strict=True)}
    asked = {name: choices.get(column) for name, column in zip(names, sides[0], strict=True)}
    counts, weighted = {}, "propensity" in table
    for name, choice in asked.items():
        if choice is not None and np.ndim(choice):
            parts[name] = parts[name].binned(checked_edges(choice, name))
        elif choice is not None:
            counts[name] = whole(choice, f"the number of bins of {name}")

    def binned_by(rows: Bools) -> States:
        edges = {x: round_edges(parts[x].covariate.values[rows], n) for x, n in counts.items()}
        return _joined(parts | {name: parts[name].binned(edges[name]) for name in counts}, weighted)

    draft = _joined(parts | {name: parts[name].binned([]) for name in counts}, weighted)
    return replace(draft, binned_by=binned_by if counts else None)


def _joined(parts: Mapping[str, _Part], weighted: bool) -> States:
    """Labels if every column has them, and otherwise points.

    A `weighted` log needs no labels, so it gets none if they would be many and seldom repeat.
    """
    covariates = {name: part.covariate for name, part in parts.items()}
    bins = {name: part.edges for name, part in parts.items() if part.edges is not None}
    labelled = all(part.labels is not None for part in parts.values())
    if labelled and weighted and len(parts) > 1:
        rows = pl.DataFrame([part.sides[0] for part in parts.values()], orient="col")
        labelled = (count := rows.n_unique()) <= _MANY or not seldom_repeat(count, len(rows))
    if labelled:
        return States(*_combined(parts, bins), covariates, bins)
    coordinates = [
        part.sides if part.labels is None else [np.where(x == BLANK, np.nan, x) for x in part.sides]
        for part in parts.values()
    ]
    points = _points(list(map(np.column_stack, zip(*coordinates, strict=True))))
    return States(*points, covariates, bins)


def refuse_measurements(table: SourceTable, column: str, remedy: str) -> None:
    """Refuse a column of real numbers that hardly repeat, where labels belong."""
    seldom = seldom_repeat(table.count_distinct(column), len(table))
    if seldom and table.is_numeric(column) and _measured(table.as_numbers(column)):
        raise InputError(
            f"{table.name}: {table.title(column)} holds real numbers that hardly repeat, like "
            f"{table.quote(0, column)}, and those are no labels; {remedy}"
        )


def _refuse_measured_state(table: SourceTable, column: str) -> None:
    name = table.title(column)
    remedy = (
        f"bin them by --bins {name}=4 (in Python, bins={{{name!r}: 4}}), add a propensity column, "
        f"or keep them as labels by --bins {name}=none"
    )
    refuse_measurements(table, column, remedy)


def _choices(
    table: SourceTable, bins: Bins | None, columns: dict[str, str]
) -> dict[str, BinChoice]:
    """What was asked for each column of the state. `columns` maps the source's names to ours."""
    if bins is None:
        return {}
    if not isinstance(bins, Mapping):
        count = whole(bins, "the number of bins")
        numeric = filter(table.is_numeric, columns.values())
        return {ours: count for ours in numeric if table.count_distinct(ours) > count}
    spelt = {name.casefold(): ours for name, ours in columns.items()} | columns
    if len(columns) == 1:
        spelt["state"] = "state"
    if unknown := [key for key in bins if key not in spelt and str(key).casefold() not in spelt]:
        raise InputError(
            f"cannot bin {unknown[0]!r}, which is no column of the state; bin one of "
            f"{', '.join(columns)}, or add it by --column state=a,b,c"
        )
    return {spelt.get(key) or spelt[key.casefold()]: choice for key, choice in bins.items()}


def _part(table: SourceTable, group: Sequence[str], choices: Mapping[str, BinChoice]) -> _Part:
    """Read one column of the state as labels, or as real numbers, which may yet be binned."""
    column, choice = group[0], choices.get(group[0])
    if choice is None and (column in choices or not table.is_numeric(column)):
        labels, indices = _labelled(table, group)
        return _Part(labels, indices, Covariate(indices[0], labels))
    numbers = frozen(_shortest(table.numbers(column, "give every row a number there")))
    many = len(table.parts("state")) > 1 and pl.Series(numbers).n_unique() > _MANY
    if choice is None and not ("propensity" in table and (many or _measured(numbers))):
        _refuse_measured_state(table, column)
        return _Part(*_labelled(table, group), Covariate(numbers))
    sides = [numbers, *(_next_numbers(table, other) for other in group[1:])]
    return _Part(None, sides, Covariate(numbers))


def _labelled(table: SourceTable, group: Sequence[str]) -> tuple[list[Label], list[Ints]]:
    labels, indices = table.labels(*group, missing=MISSING)
    table.check_look_alikes(labels, "state")
    return labels, indices


def _measured(numbers: Floats) -> bool:
    """Whether these are real numbers that hardly repeat."""
    real = bool((abs(numbers - numbers.round()) > 0).any())
    return real and seldom_repeat(pl.Series(numbers).n_unique(), len(numbers))


def _next_numbers(table: SourceTable, column: str) -> Floats:
    """A numeric column of the next state, with NaN where it is blank."""
    numbers = table.as_numbers(column)
    table.refuse_cells(~np.isfinite(numbers) & table.filled(column), column, "write a number")
    return _shortest(numbers)


def _shortest(numbers: Floats) -> Floats:
    """Numbers of single precision by their shortest spelling, as a policy takes them in use."""
    with np.errstate(over="ignore"):
        single = (numbers.astype(np.float32) == numbers) & (numbers != numbers.round())
    shortest = numbers.copy()
    shortest[single] = pl.Series(numbers[single]).cast(pl.Float32).cast(pl.String).cast(pl.Float64)
    return shortest


def _combined(
    parts: Mapping[str, _Part], bins: Mapping[str, Any]
) -> tuple[list[Label], list[Ints]]:
    """A label for each combination of the parts that occurs, and each side as indices of them.

    A next state with any part blank is blank.
    """
    labels = [part.labels or [] for part in parts.values()]
    sides = [part.sides for part in parts.values()]
    if len(parts) == 1 and not bins:
        return labels[0], sides[0]
    codes = pl.DataFrame([np.concatenate(each) for each in sides], orient="col")
    known = codes.filter(pl.all_horizontal(pl.all() != BLANK)).unique().sort(codes.columns)
    numbered = known.with_row_index().with_columns(pl.col("index").cast(pl.Int32))
    index = codes.join(numbered, codes.columns, "left", maintain_order="left")["index"]
    cases = ([names[i] for names, i in zip(labels, row, strict=True)] for row in known.iter_rows())
    states = ColumnStates(map(label, cases), columns=parts, bins=bins)
    return states, np.split(index.fill_null(BLANK).to_numpy(), len(sides[0]))


def _points(sides: list[Floats]) -> tuple[Floats, list[Ints]]:
    """The rows of matrices as one matrix of points, and each matrix as indices into it.

    Equal rows are one point, so that a next state can be compared with the next row's state. A row
    with a NaN is blank.
    """
    if len(sides) == 1:
        return frozen(sides[0]), [np.arange(len(sides[0]), dtype=np.int32)]
    every = np.concatenate(sides) + 0.0
    known, width = ~np.isnan(every).any(axis=1), every.shape[1]
    # Rows sort far faster as strings of bytes than with np.unique's axis argument.
    distinct, inverse = np.unique(every[known].view(f"V{8 * width}").ravel(), return_inverse=True)
    index = np.full(len(every), BLANK, dtype=np.int32)
    index[known] = inverse
    return distinct.view(np.float64).reshape(-1, width), np.split(index, len(sides))
