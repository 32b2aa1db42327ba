"""Running cells on this machine or on a Dask cluster. Rows come in the order that they finish."""

from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from itertools import islice
from typing import Any

import joblib

from ocerl.base.errors import InputError
from ocerl.experiments.sweep.cell import Cell, Row

_CONNECT_SECONDS = 10
_SUBMITTED_AT_ONCE = 2000


def on_this_machine(cells: Sequence[Cell], processes: int) -> Iterator[Row]:
    """A worker that dies, as of too little memory, takes down the pool but not the sweep.

    The oldest unfinished cell then runs alone, and fails if it was the cause.
    """
    pending = {cell.key: cell for cell in cells}
    while pending:
        try:
            for row in _pool(list(pending.values()), processes):
                del pending[row["cell"]]
                yield row
        except BrokenProcessPool:
            suspect = pending.pop(next(iter(pending)))
            try:
                yield from _pool([suspect], processes)
            except BrokenProcessPool:
                yield suspect.failed(InputError("its process was killed; it may need more memory"))


def _pool(cells: Sequence[Cell], processes: int) -> Iterator[Row]:
    # Batches would hold finished rows back, and a slow cell among fast ones would hold up the end.
    parallel = joblib.Parallel(
        processes, return_as="generator_unordered", batch_size=1, max_nbytes=None
    )
    yield from parallel(joblib.delayed(type(cell).run)(cell) for cell in cells)


def on_dask(cells: Sequence[Cell], address: str) -> Iterator[Row]:
    """Each worker needs ocerl, but no shared disk: models travel with their cells."""
    try:
        import distributed
    except ImportError:
        raise InputError("a sweep on Dask needs its client; install ocerl[dask]") from None
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address} ({error}); check it") from None
    with client:
        try:
            yield from _completed(client, distributed.as_completed(loop=client.loop), iter(cells))
        except (CancelledError, OSError, distributed.client.ClosedClientError):
            raise InputError(f"lost the Dask scheduler at {address}; run again to resume") from None


def _completed(client: Any, finishing: Any, waiting: Iterator[Cell]) -> Iterator[Row]:
    """Keep a bounded number of cells with the scheduler. Dask retries one whose worker dies."""
    submitted: dict[Any, Cell] = {}

    def submit(count: int) -> None:
        for cell in islice(waiting, count):
            future = client.submit(cell.run, pure=False)
            submitted[future] = cell
            finishing.add(future)

    submit(_SUBMITTED_AT_ONCE)
    for future in finishing:
        cell = submitted.pop(future)
        yield cell.failed(future.exception()) if future.status == "error" else future.result()
        submit(1)
