"""The fields of a policy file. Version 2 only adds to version 1, so one description serves both."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta, Struct

from ocerl.base.errors import InputError

FORMAT = "ocerl-policy"
VERSION = 2

Name = str | int | bool
Action = str | int | float | bool
Number = Annotated[float, Meta(gt=-1e308, lt=1e308)]
Positive = Annotated[float, Meta(gt=0, lt=1e308)]
Index = Annotated[int, Meta(gt=-(2**53), lt=2**53)]

Choice = Action | dict[str, Number]
"""A state's rule: an action, or a probability for each action."""
Thresholds = Annotated[list[tuple[Index, Action | None]], Meta(min_length=1)]
"""A state's rule under a budget: pairs of a budget index and the action from there upwards."""

T = TypeVar("T")


class Budget(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """How a static policy tracks its budget."""

    unit: Positive
    offset: Number
    initial: Index
    credits: list[list[list[Index]]] | None = None
    resolution: Positive | None = None


class Test(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """One condition of a rule over covariates."""

    column: str
    at_least: Number | None = None
    below: Number | None = None
    among: tuple[Name, ...] | None = None


class Document(Struct, forbid_unknown_fields=True, omit_defaults=True, kw_only=True):
    """A whole file. An unknown field is refused, since a misspelt one would change the policy."""

    format: str
    version: int
    risk: str | None = None
    objective: str | None = None
    horizon: int | None
    discount: Number = 1.0
    columns: list[str] | None = None
    bins: dict[str, list[Number]] = {}
    states: Annotated[list[Name], Meta(min_length=1)]
    conditions: list[list[Test]] | None = None
    actions: Annotated[list[Name], Meta(min_length=1)]
    fallback: list[Action] | None = None
    budget: Budget | None = None
    steps: Annotated[list[dict[str, Any]], Meta(min_length=1)]


def converted(value: Any, kind: type[T], mend: str, where: str = "") -> T:
    """A JSON value as `kind`, or an error that says what is wrong, where, and how to mend it."""
    try:
        return msgspec.convert(value, kind, strict=False)
    except msgspec.ValidationError as error:
        fault = str(error).replace("`$.", "`").replace("`", "'").replace(" - at ", " at ")
        raise InputError(f"{where}{fault[0].lower()}{fault[1:]}; {mend}") from None
