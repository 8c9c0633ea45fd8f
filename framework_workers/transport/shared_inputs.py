"""The file with no name in which the plugin makes a large case's inputs once, for all workers and reruns."""

from __future__ import annotations

import contextlib
import fcntl
import mmap
import os
from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

_ALIGNMENT = 2 << 20


@dataclass(frozen=True, slots=True)
class SharedInput:
    """One tensor in the file. It is a `Source`."""

    descriptor: int
    offset: int
    size: int
    """In bytes."""

    @property
    def next_offset(self) -> int:
        return self.offset + -(-self.size // _ALIGNMENT) * _ALIGNMENT

    def fill(self, out: np.ndarray, start: int) -> None:
        room, at = out.view(np.uint8).data, self.offset + start * out.itemsize
        while room:
            if not (count := os.preadv(self.descriptor, [room], at)):
                raise EOFError("the case's shared inputs are gone")
            room, at = room[count:], at + count

    def write(self, values: np.ndarray, start: int) -> None:
        data, at = values.view(np.uint8).data, self.offset + start * values.itemsize
        while data:
            count = os.pwrite(self.descriptor, data, at)
            data, at = data[count:], at + count

    def mapped(self, dtype: np.dtype) -> np.ndarray:
        """A flat array that takes no memory until it is written to. Nobody else sees what is written."""
        memory = mmap.mmap(self.descriptor, self.size, access=mmap.ACCESS_COPY, offset=self.offset)
        return np.frombuffer(memory, dtype)


@contextlib.contextmanager
def alone(descriptor: int) -> Generator[None]:
    """While no other worker is inside this. A worker that dies has left it."""
    fcntl.lockf(descriptor, fcntl.LOCK_EX)
    try:
        yield
    finally:
        fcntl.lockf(descriptor, fcntl.LOCK_UN)
