"""The tables, from the command line and from Python."""

import sys
from collections.abc import Iterator

from harness import OCERL, Row, process, seconds

import ocerl


def run() -> Iterator[Row]:
    names = ("utilities", "theorems", "gaps", "objectives", "entropic", "prior-work", "episodes")
    commands = (process(OCERL, "table", name) for name in names)
    bare, *ours = seconds(process(sys.executable, "-c", "import sympy"), *commands, repeats=3)
    for name, time in zip(names, ours, strict=True):
        yield Row(f"`ocerl table {name}`", time, "import sympy", bare)
    few, many = seconds(
        lambda: ocerl.table("episodes", risk="cvar:0.5", S=range(3, 8)),
        lambda: ocerl.table("episodes", risk="cvar:0.5", S=range(3, 53)),
        repeats=2,
    )
    yield Row("the episodes table at 50 sizes", many, "at 5 sizes", few)
