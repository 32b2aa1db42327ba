"""The options that `ocerl bound` and `ocerl episodes` share."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from ocerl.base.errors import InputError
from ocerl.bounds.calculator.parameters import PARAMETERS
from ocerl.bounds.catalogue import THEOREMS
from ocerl.risk.spelling import SPELLINGS

Claim = Annotated[
    str, typer.Argument(help=f"One of {', '.join(THEOREMS)}; a repair adds -repaired.")
]
RiskOrFamily = Annotated[
    str | None,
    typer.Option(
        "--risk",
        help=f"One like {SPELLINGS}. A bare cvar, entropic or mean-variance keeps its parameter "
        "symbolic, and no risk keeps u symbolic.",
    ),
]
_LISTS = ("U", "U_max")


def _option(name: str, kind: Any, *flags: str, text: str, default: Any = None) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(*flags, help=text, rich_help_panel="Parameters")]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )


def _number(name: str) -> inspect.Parameter:
    """Numbers are taken as text, so that 0.1 and 1e30 stay exact."""
    flags = [f"-{name}" if len(name) == 1 else f"--{name.lower().replace('_', '-')}"]
    flags += ["--horizon"] * (name == "H")
    meaning = PARAMETERS[name].meaning
    text = meaning[0].upper() + meaning[1:] + (", with commas between." if name in _LISTS else ".")
    return _option(f"number_{list(PARAMETERS).index(name)}", str | None, *flags, text=text)


def with_parameters(*, but: tuple[str, ...] = ()) -> Callable[[Any], Any]:
    """Put the calculator's options in place of a command's `**options`."""
    added = [
        *(_number(name) for name in PARAMETERS if name not in but),
        _option("one_hot", bool, "--one-hot", text="The features are one-hot.", default=False),
        _option(
            "random_rewards", bool, "--random-rewards", text="Rewards are random.", default=False
        ),
        _option("model", Path | None, "--model", text="A model file, to take S, A, C* and κ from."),
        _option("start", str | None, "--start", text="The model's start state."),
        _option(
            "logging_policy",
            Path | None,
            "--logging-policy",
            text="A saved policy that logs on the model. The default is uniform.",
        ),
    ]

    def decorate(command: Any) -> Any:
        *own, _ = inspect.signature(command).parameters.values()
        command.__signature__ = inspect.Signature([*own, *added])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *added)}
        return command

    return decorate


def keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The calculator's keywords, from the options as they were typed."""
    given: dict[str, Any] = {name: options[name] for name in ("one_hot", "random_rewards")}
    for position, name in enumerate(PARAMETERS):
        if (text := options.get(f"number_{position}")) is not None:
            given[name] = text.split(",") if name in _LISTS else text
    if options["model"]:
        given |= _model(options["model"], options["start"], options["logging_policy"], given)
    elif options["start"] or options["logging_policy"]:
        raise InputError("--start and --logging-policy describe a model; pass --model too")
    return given


def _model(
    path: Path, start: str | None, policy: Path | None, given: dict[str, Any]
) -> dict[str, Any]:
    from ocerl.files.models import read_model
    from ocerl.files.policies import load_policy

    if "H" not in given or start is None:
        raise InputError("a model file needs its horizon and start state; pass -H and --start")
    horizon = int(PARAMETERS["H"].read("H", given["H"]))
    return {
        "model": read_model(path, horizon=horizon, start=start),
        "logging_policy": policy and load_policy(policy),
    }
