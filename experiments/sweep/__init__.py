"""Sweeps: sample, learn and evaluate over a grid, in parallel, with rows that survive a kill."""

from collections.abc import Callable, Mapping
from typing import Any

import polars as pl

from ocerl.base.arrays import whole
from ocerl.base.errors import InputError
from ocerl.experiments.sweep.grid import read_grid
from ocerl.experiments.sweep.results import Results
from ocerl.experiments.sweep.workers import on_dask, on_this_machine
from ocerl.files.atomic import StrPath


def sweep(
    grid: StrPath | Mapping[str, Any],
    output: StrPath,
    *,
    workers: int | None = None,
    dask: str | None = None,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> pl.DataFrame:
    """Run each cell of a TOML grid that the CSV file `output` lacks, and return all the rows.

    It uses `workers` processes, by default one for each core, or the Dask scheduler at the
    address `dask`. A cell that fails gets a row with its `error`, and the next run tries it again.
    """
    if dask and workers is not None:
        raise InputError("a Dask cluster has its own workers; give either its address or a count")
    processes = -1 if workers is None else whole(workers, "workers")
    cells = read_grid(grid)
    results = Results(output, [cell.key for cell in cells])
    pending = [cell for cell in cells if cell.key not in results]
    progress(len(results), len(cells))
    with results.appending() as append:
        if pending:
            for row in on_dask(pending, dask) if dask else on_this_machine(pending, processes):
                append(row)
                progress(len(results), len(cells))
    return results.frame()
