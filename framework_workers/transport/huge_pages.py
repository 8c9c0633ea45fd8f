"""Large stretches of a shared file in huge pages. In small ones, filling it costs five times a copy."""

from __future__ import annotations

import ctypes
import mmap
import sys
from collections.abc import Callable

import numpy as np

from framework_workers.threads import over_ranges

HUGE_PAGE = 2 << 20
_STRETCH = 8 * HUGE_PAGE
_MAP_FIXED, _MADV_COLLAPSE = 0x10, 25
_MAP_NORESERVE = 0x4000 if sys.platform == "linux" else 0
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [
    ctypes.c_void_p,
    ctypes.c_size_t,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_int,
    ctypes.c_int64,
]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def whole_pages(size: int) -> int:
    return -(-size // HUGE_PAGE) * HUGE_PAGE


def mapped(descriptor: int, offset: int, size: int, *, is_private: bool = False) -> np.ndarray:
    """The file's bytes from `offset`, which is a multiple of `HUGE_PAGE`, at an address that is one too.

    Python's `mmap` cannot ask for an address. So it only reserves the room, and unmaps that when the array is gone.
    """
    room = np.frombuffer(mmap.mmap(-1, size + HUGE_PAGE, mmap.MAP_PRIVATE | _MAP_NORESERVE), np.uint8)
    array = room[-room.ctypes.data % HUGE_PAGE :][:size]
    access, flags = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_PRIVATE if is_private else mmap.MAP_SHARED
    if (
        _libc.mmap(array.ctypes.data, size, access, flags | _MAP_FIXED, descriptor, offset)
        != array.ctypes.data
    ):
        raise MemoryError(f"mapping {size} bytes failed with errno {ctypes.get_errno()}")
    return array


def fill(
    descriptor: int, offset: int, dtype: np.dtype, count: int, make: Callable[[np.ndarray, int], object]
) -> None:
    """Has `make(out, start)` write `count` elements to the file, on several threads. The file must be long enough."""

    def of_range(start: int, stop: int) -> None:
        memory = mapped(descriptor, offset + start * dtype.itemsize, (stop - start) * dtype.itemsize)
        for at in range(0, memory.size, HUGE_PAGE):
            page = memory[at : at + HUGE_PAGE]
            # From Linux 6.1 on, this turns a small page into a huge one. Where it fails, the pages stay small.
            if sys.platform == "linux" and page.size == HUGE_PAGE:
                page[0] = 0
                _libc.madvise(page.ctypes.data, HUGE_PAGE, _MADV_COLLAPSE)
            make(page.view(dtype), start + at // dtype.itemsize)

    over_ranges(of_range, count, _STRETCH // dtype.itemsize)
