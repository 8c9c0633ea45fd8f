"""Shares our own work on a large tensor among the cores. numpy lets go of the interpreter's lock meanwhile."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Result = TypeVar("_Result")
_MOST_THREADS = 8
"""More only wait for the interpreter's lock, and for the memory."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cores() -> int:
    """This process's share. Under xdist, the others are at work too."""
    return max(usable_cores() // int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)), 1)


def over_ranges(function: Callable[[int, int], _Result], size: int, step: int) -> list[_Result]:
    """`function(start, stop)` for each range of `step` elements, with the results in order."""
    starts = range(0, size, step)

    def of_range(start: int) -> _Result:
        return function(start, min(start + step, size))

    if len(starts) <= 1 or (threads := min(cores(), len(starts), _MOST_THREADS)) == 1:
        return list(map(of_range, starts))
    pool = ThreadPoolExecutor(threads)
    try:
        return list(pool.map(of_range, starts))
    finally:
        pool.shutdown(cancel_futures=True)
