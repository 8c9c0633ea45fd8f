"""Shared memory that a worker writes results into and the plugin reads.

It is a file with no name, so nothing is left of it however the processes end.
"""

from __future__ import annotations

import math
import os
import tempfile

import numpy as np

from framework_workers.transport import huge_pages

_ALIGNMENT = 64
_IN_HUGE_PAGES = 32 << 20
_KEPT = 8 << 20
"""How much stays allocated between cases. Fresh pages cost more than the copy into them."""


def nameless_file(label: str) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(label)
    with tempfile.TemporaryFile(prefix=label) as file:
        return os.dup(file.fileno())


class Arena:
    """One process's handle on the file. The worker and the plugin each have their own.

    During a case the writer appends arrays with `write` or `reserve`, and a reader gets them by offset with
    `view`. `clear` starts again at offset 0, after which earlier views hold nothing of use. `close` ends it.
    """

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.end = self._length = 0
        self._bytes = np.empty(0, np.uint8)

    def _map_at_least(self, size: int) -> None:
        if size > self._bytes.size:
            # Arrays that are still in use keep the old mapping alive.
            self._bytes = huge_pages.mapped(self.descriptor, 0, os.fstat(self.descriptor).st_size)

    def view(self, offset: int, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape) * dtype.itemsize
        if not size:
            return np.empty(shape, dtype)
        self._map_at_least(offset + size)
        return self._bytes[offset : offset + size].view(dtype).reshape(shape)

    def _allocate(self, size: int) -> int:
        """The offset of that many new bytes. The file grows if it must."""
        offset = self.end
        self.end += (size + _ALIGNMENT - 1) // _ALIGNMENT * _ALIGNMENT
        if self.end > self._length:
            # An earlier worker may have made it longer, and it must not shrink under a mapping.
            self._length = max(os.fstat(self.descriptor).st_size, _KEPT, self.end + self.end // 2)
            os.ftruncate(self.descriptor, self._length)
        return offset

    def reserve(self, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
        """Append room for an array, and return it unfilled. Its offset is `end` as it was before the call."""
        return self.view(self._allocate(math.prod(shape) * dtype.itemsize), dtype, shape)

    def write(self, array: np.ndarray) -> int:
        """Append a row-major copy, and return its offset."""
        if array.nbytes >= _IN_HUGE_PAGES and array.flags.c_contiguous:
            return self._write_large(array.reshape(-1))
        offset = self._allocate(array.nbytes)
        if not array.flags.c_contiguous:
            self.view(offset, array.dtype, array.shape)[...] = array
            return offset
        # Through a mapping, each fresh page would cost a fault and be zeroed first.
        written, data = 0, array.reshape(-1).view(np.uint8).data
        while written < array.nbytes:
            written += os.pwrite(self.descriptor, data[written:], offset + written)
        return offset

    def _write_large(self, flat: np.ndarray) -> int:
        self.end = huge_pages.whole_pages(self.end)
        offset = self._allocate(flat.nbytes)

        def copy(out: np.ndarray, start: int) -> None:
            out[:] = flat[start : start + out.size]

        huge_pages.fill(self.descriptor, offset, flat.dtype, flat.size, copy)
        return offset

    def clear(self) -> None:
        """Give back the memory of a large case. The file keeps its length, so mappings stay valid."""
        if self.end > _KEPT:
            length = os.fstat(self.descriptor).st_size
            os.ftruncate(self.descriptor, _KEPT)
            os.ftruncate(self.descriptor, length)
        self.end = 0

    def close(self) -> None:
        self._bytes = np.empty(0, np.uint8)
        os.close(self.descriptor)
