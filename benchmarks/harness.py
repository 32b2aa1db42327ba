"""What the benchmarks share: a row of results, and fair timing."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

OCERL = str(Path(sys.executable).with_name("ocerl"))

_PEAK = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


@dataclass(frozen=True)
class Row:
    """Our figure beside a baseline's."""

    work: str
    ours: float
    baseline_name: str = ""
    baseline: float | None = None
    unit: str = "s"


def seconds(*jobs: Callable[[], object], repeats: int = 5) -> list[float]:
    """The median time of each job, after one run to warm it. The jobs take turns."""
    times = [[] for _ in jobs]
    for _ in range(repeats + 1):
        for job, record in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            record.append(time.perf_counter() - start)
    return [statistics.median(record[1:]) for record in times]


def process(*command: str) -> Callable[[], object]:
    """A job that runs a whole process."""
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def peak_megabytes(*command: str) -> float:
    """The most resident memory that a process used."""
    peak = int(subprocess.check_output([sys.executable, "-c", _PEAK, *command]))
    return peak / (2**20 if sys.platform == "darwin" else 2**10)
