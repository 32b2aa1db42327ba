"""Tables derived from the theorems' statements and from the utilities."""

import inspect
from collections.abc import Callable
from typing import Any

from ocerl.base.errors import InputError
from ocerl.bounds.tables import budgets, prior_work, rates, utilities
from ocerl.bounds.tables.formats import Table

_BUILDERS: dict[str, Callable[..., Table]] = {
    "utilities": utilities.utilities,
    "theorems": rates.theorems,
    "gaps": rates.gaps,
    "objectives": rates.objectives,
    "entropic": rates.entropic,
    "prior-work": prior_work.prior_work,
    "episodes": budgets.episodes,
}
NAMES = tuple(_BUILDERS)


def describe(name: str) -> str:
    """What a table shows, in one line."""
    return str(_BUILDERS[name].__doc__).splitlines()[0]


def table(name: str, **options: Any) -> Table:
    """The table of this name, one of `NAMES`.

    `theorems` takes `risk`. `episodes` takes `risk`, `target` and the sizes of `episodes_needed`.
    Each may be one value or several.
    """
    key = str(name).strip().lower().replace("_", "-")
    if key not in _BUILDERS:
        raise InputError(f"unknown table {name!r}; pass one of {', '.join(NAMES)}")
    given = {option: value for option, value in options.items() if value is not None}
    try:
        inspect.signature(_BUILDERS[key]).bind(**given)
    except TypeError:
        raise InputError(
            f"the table {key} cannot take {', '.join(given)}; only episodes takes sizes, and only "
            "episodes and theorems take a risk"
        ) from None
    return _BUILDERS[key](**given)
