"""Timing and memory of functions and of whole processes."""

import os
import subprocess
import sys
import time

PYTEST = (
    sys.executable,
    "-m",
    "pytest",
    "-q",
    "-p",
    "no:cacheprovider",
    "-p",
    "no:timeout",
    "-p",
    "no:rerunfailures",
)
TENSORSPEC = (sys.executable, "-m", "pytest_tensorspec.cli")
_REPORT_PEAK = (
    "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
)


def best(work, repeats=5):
    samples = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return min(samples)


def process(command, folder, **variables):
    """Seconds, peak megabytes and output. A small parent starts it, since a child inherits its parent's peak."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | variables
    start = time.perf_counter()
    finished = subprocess.run(
        [sys.executable, "-S", "-c", _REPORT_PEAK, *map(str, command)],
        cwd=folder,
        env=env,
        capture_output=True,
        text=True,
    )
    output, _, peak = finished.stdout.rstrip().rpartition("\n")
    return time.perf_counter() - start, int(peak) / 1024, output + finished.stderr


def resident_megabytes(pid):
    with open(f"/proc/{pid}/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
