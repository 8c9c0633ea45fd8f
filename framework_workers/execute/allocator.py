"""How a worker sets up glibc's allocator."""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
from collections.abc import Generator

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_PERTURB = -1, -3, -6
_FRESH_BYTE = 0x7B
_mallopt = getattr(ctypes.CDLL(None), "mallopt", None) if sys.platform == "linux" else None


def _set(parameter: int, value: int) -> None:
    if _mallopt:
        _mallopt(parameter, value)


def tune_allocator() -> None:
    # Memory that a kernel forgets to write is then huge, never zero by luck.
    _set(_M_PERTURB, _FRESH_BYTE ^ 0xFF)
    _set(_M_MMAP_THRESHOLD, 32 << 20)  # Fresh pages for each tensor cost more than most ops.
    _set(_M_TRIM_THRESHOLD, 256 << 20)


@contextlib.contextmanager
def filled_memory() -> Generator[None]:
    """For a process that is not ours: fresh memory is filled as in a worker, but only meanwhile."""
    _set(_M_PERTURB, _FRESH_BYTE ^ 0xFF)
    try:
        yield
    finally:
        _set(_M_PERTURB, int(os.environ.get("MALLOC_PERTURB_") or 0))  # glibc cannot be asked what it was.


@contextlib.contextmanager
def unfilled_memory() -> Generator[None]:
    """Filling an array can cost as much as computing it, so timing and drawing data do without."""
    _set(_M_PERTURB, 0)
    try:
        yield
    finally:
        _set(_M_PERTURB, _FRESH_BYTE ^ 0xFF)
