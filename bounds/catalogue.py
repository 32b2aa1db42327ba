"""The statements by name. Each theorem's module is loaded only when it is asked for."""

from __future__ import annotations

from importlib import import_module

from ocerl.base.errors import InputError
from ocerl.bounds.statement import Statement

THEOREMS = (
    "oce-3.1",
    "oce-3.2",
    "oce-4.1",
    "oce-iterated-cvar-lower",
    "oce-5.1",
    "oce-5.2",
    "ent-5.1",
    "ent-5.2",
    "ent-5.3",
)


def _family(theorem: str) -> tuple[Statement, ...]:
    module = import_module("ocerl.bounds.theorems." + theorem.replace("-", "_").replace(".", "_"))
    found: tuple[Statement, ...] = module.STATEMENTS
    return found


def statements() -> tuple[Statement, ...]:
    """Every theorem, each followed by its repairs."""
    return tuple(each for theorem in THEOREMS for each in _family(theorem))


def statement(claim: str) -> Statement:
    """The statement with this id, such as `oce-3.1` or `oce-3.1-repaired`."""
    name = str(claim).strip().lower()
    for theorem in filter(name.startswith, THEOREMS):
        for each in _family(theorem):
            if each.id == name:
                return each
    known = ", ".join(each.id for each in statements())
    raise InputError(f"unknown bound {claim!r}; pass one of {known}")
