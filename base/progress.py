"""Progress of long jobs, shown on standard error, only in a terminal and only after a delay."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

DELAY = 2.0
"""The seconds that a job runs before its progress appears."""
_display = threading.Lock()
"""Held by the outermost job, so that the jobs inside it show nothing."""


def progress(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yield the items, and show how many of `total` are done. It defaults to their number."""
    with working(description, len(items) if isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance()


@contextmanager
def working(description: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Show that the block is running. It gets a function to call after each of `total` pieces."""
    if not (_is_watched() and _display.acquire(blocking=False)):
        yield lambda: None
        return
    done, finished = 0, threading.Event()

    def advance() -> None:
        nonlocal done
        done += 1

    painter = threading.Thread(target=_paint, args=(description, total, lambda: done, finished))
    painter.daemon = True
    painter.start()
    try:
        yield advance
    finally:
        finished.set()
        painter.join()
        _display.release()


def _is_watched() -> bool:
    """Whether standard error is a terminal, and this is no worker process that shares it."""
    if sys.stderr is None or not sys.stderr.isatty():
        return False
    from multiprocessing import parent_process

    return parent_process() is None


def _paint(
    description: str, total: int | None, done: Callable[[], int], finished: threading.Event
) -> None:
    """Wait out the delay, then redraw the bar until the job is finished, and erase it."""
    if finished.wait(DELAY):
        return
    from rich import progress as bars
    from rich.console import Console

    columns = [bars.TextColumn("{task.description}", markup=False), bars.BarColumn()]
    if total is not None:
        columns += [bars.MofNCompleteColumn(), bars.TimeRemainingColumn()]
    console = Console(stderr=True)
    with bars.Progress(
        *columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty()
    ) as bar:
        task = bar.add_task(description, total=total, completed=done())
        while not finished.wait(0.1):
            bar.update(task, completed=done())
