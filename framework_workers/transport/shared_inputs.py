"""The file with no name in which the plugin makes a large case's inputs once, for all workers and reruns."""

from __future__ import annotations

import contextlib
import fcntl
import os
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from framework_workers.transport import huge_pages


@dataclass(frozen=True, slots=True)
class SharedInput:
    """One tensor in the file. It is a `Source`."""

    descriptor: int
    offset: int
    size: int
    """In bytes."""

    @property
    def next_offset(self) -> int:
        return self.offset + huge_pages.whole_pages(self.size)

    def fill(self, out: np.ndarray, start: int) -> None:
        room, at = out.view(np.uint8).data, self.offset + start * out.itemsize
        while room:
            if not (count := os.preadv(self.descriptor, [room], at)):
                raise EOFError("the case's shared inputs are gone")
            room, at = room[count:], at + count

    def mapped(self, dtype: np.dtype) -> np.ndarray:
        """A flat array that takes no memory until it is written to. Nobody else sees what is written."""
        return self.stretch(dtype, 0, self.size // dtype.itemsize)

    def stretch(self, dtype: np.dtype, start: int, stop: int) -> np.ndarray:
        """The same, of the elements from the start of a huge page."""
        offset, size = self.offset + start * dtype.itemsize, (stop - start) * dtype.itemsize
        return huge_pages.mapped(self.descriptor, offset, size, is_private=True).view(dtype)


@contextlib.contextmanager
def alone(descriptor: int) -> Generator[None]:
    """While no other worker is inside this. A worker that dies has left it."""
    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.lockf(descriptor, fcntl.LOCK_UN)
