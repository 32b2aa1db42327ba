"""`ocerl bound`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ocerl.base.errors import InputError
from ocerl.bounds.calculator.bound import bound
from ocerl.cli import calculator as options
from ocerl.cli.shared import AsJson, show
from ocerl.cli.theorem_files import TheoremFiles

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
        "--output",
        "-o",
        metavar="FILE",
        help="A .png, .svg or .pdf; bound.png by default.",
    ),
]
Episodes = Annotated[str | None, options.number("K", "-K")]
_LIST = " One for each step, with commas between."
Norms = Annotated[str | None, options.number("U", "-U", more=_LIST)]
LargestNorms = Annotated[str | None, options.number("U_max", "--u-max", more=_LIST)]


def command(
    context: typer.Context,
    claim: options.Claim,
    risk: options.RiskOrFamily = None,
    objective: options.Objective = None,
    one_hot: options.OneHot = False,
    random_rewards: options.RandomRewards = False,
    model: options.Model = None,
    start: options.Start = None,
    logging_policy: options.LoggingPolicy = None,
    H: options.Horizon = None,
    S: options.States = None,
    A: options.Actions = None,
    d: options.Features = None,
    K: Episodes = None,
    c_star: options.CStar = None,
    c_dagger: options.CDagger = None,
    c_clipped: options.CClipped = None,
    kappa: options.Kappa = None,
    delta: options.Delta = None,
    epsilon: options.Epsilon = None,
    rounding: options.Rounding = None,
    n_star: options.NStar = None,
    outcomes: options.Outcomes = None,
    rho: options.Rho = None,
    theta: options.Theta = None,
    c0: options.C0 = None,
    sigma: options.Sigma = None,
    xi: options.Xi = None,
    U: Norms = None,
    U_max: LargestNorms = None,
    theorems: TheoremFiles = None,
    as_json: AsJson = False,
    latex: Annotated[bool, typer.Option("--latex", help="Print LaTeX.")] = False,
    plot: Sweep = None,
    output: Output = None,
) -> None:
    """Evaluate a theorem, or find the best. What you leave out stays symbolic."""
    given = options.keywords(context.params)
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
