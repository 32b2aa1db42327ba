"""`ocerl sweep`."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from ocerl.cli.shared import AsJson, count_option, show

_ERRORS_SHOWN = 5


def command(
    grid: Annotated[
        Path, typer.Argument(help="TOML: instances, learners, risks, episodes and seeds.")
    ],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A CSV file; by default GRID-results.csv, here."),
    ] = None,
    workers: Annotated[
        int | None, count_option(text="How many processes; by default one for each core.")
    ] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Sample, learn and evaluate over a grid. Run it again to resume. Exits 1 if a cell failed."""
    from ocerl.experiments.sweep import sweep

    if dask:
        logging.disable(logging.ERROR)  # Dask logs tracebacks for faults that are reported below.
    output, counts = output or Path(f"{grid.stem}-results.csv"), list[int]()

    def report(done: int, total: int) -> None:
        """A terminal shows a bar. A log file gets a line at the start and at each tenth."""
        tenth = not counts or 10 * done // total > 10 * counts[-1] // total
        if tenth and not sys.stderr.isatty():
            print(f"{done:,} of {total:,} cells", file=sys.stderr)
        counts.append(done)

    rows = sweep(grid, output, workers=workers, dask=dask, progress=report)
    errors = rows["error"].drop_nulls()
    summary = {"output": str(output), "rows": len(rows), "kept": counts[0], "failed": len(errors)}
    lines = [
        f"{output} has {len(rows):,} rows: {counts[0]:,} kept from before, "
        f"{len(rows) - counts[0] - len(errors):,} new, {len(errors):,} failed"
    ]
    for message, cells in errors.value_counts(sort=True).head(_ERRORS_SHOWN).iter_rows():
        lines.append(f"{cells:,} failed: {message}")
    show(summary, "\n".join(lines), as_json=as_json)
    raise typer.Exit(1 if len(errors) else 0)
