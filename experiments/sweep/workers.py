"""Running cells on this machine or on a Dask cluster. Rows come in the order that they finish."""

import os
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

import joblib

from ocerl.base.errors import InputError
from ocerl.experiments.sweep.cell import Cell, Row

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 60
"""How long a Dask scheduler may have no worker, as while a cluster scales up."""
_POLL_SECONDS = 0.5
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
        processes,
        return_as="generator_unordered",
        batch_size=1,
        max_nbytes=None,
        initializer=_die_with,
        initargs=(os.getpid(),),
    )
    yield from parallel(joblib.delayed(type(cell).run)(cell) for cell in cells)


def _die_with(parent: int) -> None:
    """End this worker once the sweep's process is gone. After kill -9, nothing else would."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_POLL_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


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
            yield from _completed(client, iter(cells))
        except (CancelledError, OSError, distributed.client.ClosedClientError):
            raise InputError(f"lost the Dask scheduler at {address}; run again to resume") from None


def _completed(client: Any, waiting: Iterator[Cell]) -> Iterator[Row]:
    """Keep a bounded number of cells with the scheduler. Dask retries one whose worker dies."""
    submitted: dict[Any, Cell] = {}
    finished: SimpleQueue[Any] = SimpleQueue()

    def submit(count: int) -> None:
        for cell in islice(waiting, count):
            future = client.submit(cell.run, pure=False)
            submitted[future] = cell
            future.add_done_callback(finished.put)

    submit(_SUBMITTED_AT_ONCE)
    while submitted:
        future = _next_finished(client, finished)
        cell = submitted.pop(future)
        yield cell.failed(future.exception()) if future.status == "error" else future.result()
        submit(1)


def _next_finished(client: Any, finished: SimpleQueue[Any]) -> Any:
    """Wait for as long as the scheduler has a worker. If it has none, say so, and then give up."""
    address = client.scheduler.address
    while True:
        with suppress(Empty):
            return finished.get(timeout=_POLL_SECONDS)
        if client.nthreads():
            continue
        problem = f"the Dask scheduler at {address} has no worker"
        print(f"{problem}; waiting {_WORKER_SECONDS:g} s for one", file=sys.stderr)
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"{problem}; start one with `dask worker {address}`") from None
