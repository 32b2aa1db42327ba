"""`ocerl table`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ocerl.base.errors import InputError
from ocerl.base.progress import progress
from ocerl.bounds.tables import NAMES, describe, table
from ocerl.bounds.tables.formats import Table, bibliography
from ocerl.bounds.tables.rates import Theorems
from ocerl.cli.theorem_files import TheoremFiles, declared
from ocerl.files.atomic import write_atomically
from ocerl.risk.spelling import SPELLINGS


class Format(StrEnum):
    """What a table is written as."""

    MARKDOWN = "markdown"
    LATEX = "latex"
    CSV = "csv"
    BIBTEX = "bibtex"


_SUFFIXES = {Format.MARKDOWN: ".md", Format.LATEX: ".tex", Format.CSV: ".csv"}
Values = list[str] | None


def _size(meaning: str, *flags: str) -> Any:
    panel = "Sizes for the table `episodes` (repeat one to compare its values)"
    return typer.Option(*flags, help=meaning, metavar="X", rich_help_panel=panel)


def _choice(meaning: str, flag: str) -> Any:
    return typer.Option(flag, help=f"{meaning} Repeat it, or put commas between.", metavar="TEXT")


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="NAME", help="A table; with none, they are listed.")
    ] = None,
    form: Annotated[
        Format | None,
        typer.Option(
            "--format",
            metavar="FORMAT",
            case_sensitive=False,
            help="markdown, latex, csv or bibtex. By default --output's suffix decides, or else "
            "it is markdown.",
        ),
    ] = None,
    standalone: Annotated[
        bool, typer.Option("--standalone", help="A whole LaTeX document.")
    ] = False,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write this file.")
    ] = None,
    folder: Annotated[
        Path | None,
        typer.Option(
            "--write-all", metavar="FOLDER", help="Write every table, in every format, here."
        ),
    ] = None,
    rows: Annotated[Values, _choice("Keep the rows with this id, risk or word.", "--rows")] = None,
    columns: Annotated[Values, _choice("Keep the column of this heading.", "--columns")] = None,
    theorems: TheoremFiles = None,
    risk: Annotated[
        Values,
        typer.Option(
            metavar="RISK", help=f"For theorems and episodes: {SPELLINGS}. May be repeated."
        ),
    ] = None,
    target: Annotated[Values, _size("The suboptimality to reach.", "--target")] = None,
    horizon: Annotated[Values, _size("Steps.", "--horizon", "-H")] = None,
    states: Annotated[Values, _size("States.", "-S")] = None,
    actions: Annotated[Values, _size("Actions.", "-A")] = None,
    features: Annotated[Values, _size("Features; one-hot if left out.", "-d")] = None,
    c_star: Annotated[Values, _size("The concentrability C*.", "--c-star")] = None,
    kappa: Annotated[Values, _size("The features' coverage κ.", "--kappa")] = None,
    delta: Annotated[Values, _size("The probability of failure.", "--delta")] = None,
    epsilon: Annotated[Values, _size("The step of the budget grid.", "--epsilon")] = None,
) -> None:
    """Tables of the theorems, their gaps and prior work, as Markdown, LaTeX, BibTeX or CSV."""
    options: dict[str, Any] = {
        "risk": risk,
        "target": target,
        "H": horizon,
        "S": states,
        "A": actions,
    }
    options |= {"d": features, "c_star": c_star, "kappa": kappa, "delta": delta, "epsilon": epsilon}
    options |= {"rows": _split(rows), "columns": _split(columns)}
    if (folder or not name) and any([name, output, standalone, *options.values()]):
        raise InputError(f"pass one of {', '.join(NAMES)} with its options, or --write-all alone")
    own = declared(theorems).theorems
    if folder:
        _write_all(folder, own)
    elif not name:
        print("\n".join(f"{each:<12}{describe(each)}" for each in NAMES))
    else:
        chosen = _format(form, output, standalone)
        text = _written(table(name, theorems=own, **options), chosen, standalone)
        if output:
            write_atomically(output, text)
        else:
            print(text, end="")


def _split(values: Values) -> Values:
    return values and [word for value in values for word in value.split(",")]


def _format(form: Format | None, output: Path | None, standalone: bool) -> Format:
    by_suffix = {suffix: each for each, suffix in _SUFFIXES.items()} | {".bib": Format.BIBTEX}
    form = form or by_suffix.get(output.suffix.lower() if output else "")
    if standalone and form not in (None, Format.LATEX):
        raise InputError("--standalone makes a LaTeX document; pass --format latex")
    return form or (Format.LATEX if standalone else Format.MARKDOWN)


def _written(made: Table, form: Format, standalone: bool = False) -> str:
    if form is Format.LATEX:
        return made.to_latex(standalone=standalone)
    writers = {Format.CSV: made.to_csv, Format.BIBTEX: made.to_bibtex}
    return writers.get(form, made.to_markdown)()


def _write_all(folder: Path, theorems: Theorems) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    tables = [table(name, theorems=theorems) for name in progress(NAMES, "Deriving tables")]
    papers = [paper for made in tables for paper in made.papers]
    write_atomically(folder / "references.bib", bibliography(papers))
    for made in tables:
        for form, suffix in _SUFFIXES.items():
            write_atomically(folder / f"{made.name}{suffix}", _written(made, form))
    print(f"Wrote {len(NAMES)} tables to {folder}")
