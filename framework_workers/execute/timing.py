"""One round of timing an op, with fixed yardsticks between its calls that show how fast the machine is."""

from __future__ import annotations

import contextlib
import math
import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from framework_workers.execute.activity import BOARD, Activity
from framework_workers.execute.allocator import unfilled_memory
from framework_workers.execute.call import Call
from framework_workers.execute.replies import Times
from framework_workers.execute.results import Results

_CALLS = 5
_ROUND_SECONDS = 0.06
_MOST_SECONDS = 2.0
"""An op so slow that its calls would take longer gets fewer of them."""


def _clock() -> float:
    """Wall time, less what this thread has spent waiting for a core, where the kernel tells that."""
    with (
        contextlib.suppress(OSError, ValueError, IndexError),
        open("/proc/thread-self/schedstat", "rb", 0) as f,
    ):
        while True:
            before, now = f.read().split()[1], time.perf_counter()
            f.seek(0)
            if f.read().split()[1] == before:
                return now - int(before) * 1e-9
            f.seek(0)
    return time.perf_counter()


def _seconds(work: Callable[..., Any], *arguments: Any) -> float:
    outer = _clock()
    begun = time.perf_counter()
    result = work(*arguments)
    wall = time.perf_counter() - begun
    awake = _clock() - outer
    del result  # Freeing it is no part of the op.
    return awake if 0 < awake < wall else wall


@cache
def _yardsticks() -> dict[str, Callable[[], Any]]:
    """Work that no framework has a part in: one bound by arithmetic, and one by memory."""
    small, large = np.linspace(0.0, 9.0, 1 << 12), np.ones((2, 1 << 20))
    spare = np.empty_like(small)
    return {
        "arithmetic": lambda: [np.sin(small, out=spare) for _ in range(16)],
        "memory": lambda: np.copyto(large[0], large[1]),
    }


def timed(call: Call, shortest: float, attempt: int) -> Results:
    """The best time of the forward call, and of each yardstick. An op under `shortest` gets only a few calls."""
    function, sources, _, _ = call.prepare()
    tensors = call.leaves(sources, [])
    run = call.backend.repeatable(function)
    best, yardsticks, calls = math.inf, {}, 0
    with unfilled_memory():
        BOARD.begin(Activity.FORWARD)
        run(*tensors)
        begun = time.perf_counter()
        while True:
            BOARD.begin(Activity.INPUTS)
            if call.callee.operation.mutates:
                tensors = call.leaves(sources, [])
            BOARD.begin(Activity.FORWARD)
            best, calls = min(best, _seconds(run, *tensors)), calls + 1
            spent = time.perf_counter() - begun
            if best >= shortest:
                for name, work in _yardsticks().items():
                    yardsticks[name] = min(yardsticks.get(name, math.inf), _seconds(work))
            if spent > _MOST_SECONDS or (calls >= _CALLS and (best < shortest or spent > _ROUND_SECONDS)):
                return Results(figures=Times(best, yardsticks))
