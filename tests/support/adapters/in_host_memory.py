"""The device's metric code on host memory, inside a worker."""

import ctypes

import numpy as np

from framework_workers.execute.device.chunks import Span
from framework_workers.process.loading import load_backend
from framework_workers.spec import Device


def cpu_backend(framework):
    named = f"framework_workers.backends.{framework}:{framework.title()}Backend"
    backend = load_backend({"backend": named, "backend_location": None})
    return backend({"device": Device.cpu(), "mode": "eager", "amp": None, "threads": 1, "staged": False})


def placed(array, misalignment=0):
    """A copy that starts so many bytes after a multiple of 64."""
    buffer = np.empty(array.nbytes + 64 + misalignment, np.uint8)
    copy = buffer[-buffer.ctypes.data % 64 + misalignment :][: array.nbytes].view(array.dtype)
    copy[:] = array
    return copy


def span_of(array, dtype):
    return Span(array.ctypes.data, array.size, dtype)


class HostDriver:
    """It counts its launches, and the bytes that they read and write."""

    def __init__(self):
        self.buffers, self.launches, self.traffic = {}, 0, 0

    def allocate(self, size):
        buffer = placed(np.full(size, 1 + len(self.buffers), np.uint8))
        self.buffers[buffer.ctypes.data] = buffer
        return buffer.ctypes.data

    def free(self, pointer):
        del self.buffers[pointer]

    def copy(self, destination, source, size):
        self.launches, self.traffic = self.launches + 1, self.traffic + 2 * size
        ctypes.memmove(destination, source, size)

    def zero(self, pointer, size):
        self.launches, self.traffic = self.launches + 1, self.traffic + size
        ctypes.memset(pointer, 0, size)

    read = copy

    def synchronize(self):
        pass
