"""`ocerl bound`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ocerl.base.errors import InputError
from ocerl.bounds.calculator.bound import bound
from ocerl.cli.calculator import Claim, RiskOrFamily, keywords, with_parameters
from ocerl.cli.shared import AsJson, show

Sweep = Annotated[
    tuple[str, float, float] | None,
    typer.Option(
        "--plot",
        metavar="NAME FROM TO",
        help="Plot against one parameter, such as K, H, c-star, alpha or beta.",
    ),
]
Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "-o", help="The plot's file, .png, .svg or .pdf; bound.png by default."
    ),
]


@with_parameters()
def command(
    claim: Claim,
    risk: RiskOrFamily = None,
    as_json: AsJson = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX.")] = False,
    plot: Sweep = None,
    output: Output = None,
    **options: Any,
) -> None:
    """Evaluate a theorem, and the repair to rely on. What you leave out stays symbolic."""
    given = keywords(options)
    if plot:
        _plot(claim, risk, plot, output or Path("bound.png"), given, as_json=as_json)
    elif output:
        raise InputError("-o names the file for a plot; pass --plot too, as in --plot K 1e3 1e9")
    elif as_json:
        show(bound(claim, risk, **given).summary(), "", as_json=True)
    else:
        result = bound(claim, risk, **given)
        print(result.to_latex() if latex else result)


def _plot(
    claim: str,
    risk: str | None,
    sweep: tuple[str, float, float],
    path: Path,
    given: dict[str, Any],
    *,
    as_json: bool,
) -> None:
    from io import BytesIO

    from ocerl.bounds.curve import curve
    from ocerl.files.atomic import write_atomically

    kind = path.suffix.lower().lstrip(".")
    if kind not in ("png", "svg", "pdf"):
        raise InputError(f"cannot draw into {path}; pass a file ending in .png, .svg or .pdf")
    name, low, high = sweep
    drawn = curve(claim, risk, against=name.replace("-", "_"), between=(low, high), **given)
    drawn.figure().savefig(picture := BytesIO(), format=kind, dpi=150)
    write_atomically(path, picture.getvalue())
    show({"plot": str(path), **drawn.summary()}, f"Wrote {path}", as_json=as_json)
