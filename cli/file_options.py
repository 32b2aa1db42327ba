"""What the commands that read models, logs and policies share."""

import math
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any

import typer

from ocerl.base.errors import InputError
from ocerl.files.atomic import expanded, writable
from ocerl.risk.utilities import Risk

ModelFile = Annotated[
    Path, typer.Argument(help="CSV or Parquet: state, action, next_state, probability, reward.")
]
Starts = Annotated[
    list[str],
    typer.Option("--start", help="The first state. For a random one, repeat as STATE=CHANCE."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option("--column", help="A column under another name, as in state=obs. Repeatable."),
]
Epsilon = Annotated[
    float | None, typer.Option(help="The step of the static objective's budget grid.")
]
PolicyOutput = Annotated[
    Path | None, typer.Option("--output", "-o", help="Save the policy here, as JSON.")
]


def column_names(pairs: list[str] | None) -> dict[str, str]:
    """Read each --column OURS=YOURS."""
    if wrong := [pair for pair in pairs or [] if "=" not in pair]:
        raise InputError(f"--column {wrong[0]} lacks '='; write it like --column state=obs")
    return dict(pair.split("=", 1) for pair in pairs or [])


def start_law(starts: list[str]) -> str | dict[str, float]:
    """Read --start STATE, or several of --start STATE=CHANCE."""
    if len(starts) == 1:
        return starts[0]
    law: dict[str, float] = {}
    for start in starts:
        state, _, chance = start.rpartition("=")
        try:
            share = float(Fraction(chance) if "/" in chance else chance)
        except (ValueError, ArithmeticError):
            share = math.nan
        if not (state and 0 <= share <= 1):
            raise InputError(
                f"--start {start} lacks a chance from 0 to 1; write --start {state or start}=0.5"
            )
        law[state] = law.get(state, 0) + share
    return law


def given(option: str, *choices: Any) -> Any:
    """The first choice that was made; the option is required if none was."""
    for choice in choices:
        if choice is not None:
            return choice
    raise InputError(f"missing option {option}; pass it")


def check_policy_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work, an -o that cannot be written or that would destroy data."""
    if output is None:
        return
    target = writable(output)
    sources = [Path(expanded(source)) for source in inputs if source]
    if target.exists() and any(each.exists() and target.samefile(each) for each in sources):
        raise InputError(f"-o {output} would overwrite the input; give another name")
    if output.suffix.lower() in (".csv", ".tsv", ".xlsx", ".parquet", ".pq"):
        raise InputError(f"-o {output} names a table, and a policy is JSON; end the name in .json")


def some(labels: Sequence[object], *, most: int = 10) -> str:
    """The first few labels, and how many more there are."""
    rest = f" and {len(labels) - most:,} more" if len(labels) > most else ""
    return ", ".join(map(str, labels[:most])) + rest


def valuation(
    title: str, value: float, upper: float, mdp: Any, risk: Risk, objective: str
) -> tuple[dict[str, Any], list[str]]:
    """A value on a model, as plain data and as lines of text."""
    summary = {
        "value": float(value),
        "upper": float(upper),
        "exact": bool(value == upper),
        "risk": str(risk),
        "objective": objective,
        "horizon": mdp.horizon,
        "states": len(mdp.states),
        "actions": len(mdp.actions),
        "terminal_states": mdp.terminal_states,
    }
    number = f"{value:.10g}" if value == upper else f"between {value:.10g} and {upper:.10g}"
    scope = "of the total return" if objective == "static" else "applied at every step"
    lines = [
        f"{title}: {number}",
        f"Risk: {objective} {risk}, the {risk.describe()}, {scope}",
        f"Model: {len(mdp.states):,} states, {len(mdp.actions):,} actions, {mdp.horizon:,} steps",
    ]
    if mdp.terminal_states:
        lines.append(f"Terminal states, which have no rows: {some(mdp.terminal_states)}")
    return summary, lines
