"""The `ocerl` command."""

import atexit
import gc
import importlib
import io
import signal
import sys
import warnings
from collections.abc import Iterable
from typing import Annotated

import typer

from ocerl.base.errors import OcerlError

COMMANDS = (
    "verify",
    "bound",
    "episodes",
    "table",
    "solve",
    "fit",
    "evaluate",
    "reproduce",
    "sweep",
    "report",
)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ocerl {version('ocerl')}")
        raise typer.Exit


def _interrupt_once(*_: object) -> None:
    """A second Ctrl-C, while the workers are being stopped, would leave them hanging."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    raise KeyboardInterrupt


def application(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    """The command line, with each of `commands` taken from the module of its name."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    @app.callback()
    def ocerl(
        _: Annotated[
            bool,
            typer.Option("--version", callback=_version, is_eager=True, help="Print the version."),
        ] = False,
    ) -> None:
        """The theory of risk-sensitive offline RL, executable. Rewards are maximised."""

    for name in commands:
        app.command(name)(importlib.import_module(f"ocerl.cli.{name}").command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command, importing that one alone. Bad input ends in one line and exit status 2."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack α or a label
        sys.stdout.reconfigure(errors="backslashreplace")
    signal.signal(signal.SIGINT, _interrupt_once)
    atexit.register(gc.freeze)  # skips the final collections, a fifth of a short command's time
    warnings.formatwarning = lambda message, *_: f"warning: {message}\n"
    app = application([name for name in arguments[:1] if name in COMMANDS] or COMMANDS)
    try:
        sys.exit(app(arguments, prog_name="ocerl", standalone_mode=False) or 0)
    except (OcerlError, OSError) as error:
        message = str(error)
    except MemoryError:
        message = "out of memory; use fewer states, steps or budgets, or a larger machine"
    except typer.Abort:
        sys.exit(130)
    except typer.TyperException as error:
        message = error.format_message()
    if message:
        print(f"error: {' '.join(message.split())}", file=sys.stderr)
    sys.exit(2)
