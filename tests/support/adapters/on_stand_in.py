"""Real frameworks on the CPU, whose results lie in the memory of the libcuda stand-in as they would on a GPU."""

import contextlib
import ctypes
import math
import os
import time
import weakref
from unittest import mock

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.process.loading import load_backend
from framework_workers.spec import Device
from framework_workers.transport.cuda_driver import CudaError, Driver

FRAMEWORK = os.environ["STAND_IN_FRAMEWORK"]
Real = load_backend(
    {
        "backend": f"framework_workers.backends.{FRAMEWORK}:{FRAMEWORK.title()}Backend",
        "backend_location": None,
    }
)
_SEGMENT = 1 << 22
_XLA_ALIGNMENT = 16
_TRAPS = {13: "crash", 17: "hang", 19: "spoil", 23: "full", 29: "sticky"}
"""With STAND_IN_TRAPS, what happens to a case by the first length of its first tensor."""


def _as_on_cuda():
    """The documented ways in which a framework acts otherwise on CUDA, where our mappings meet them."""
    if FRAMEWORK == "jax":
        return mock.patch("jax.default_backend", return_value="gpu")
    if FRAMEWORK != "torch":
        return contextlib.nullcontext()
    import torch

    class CudaRules(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            kwargs = dict(kwargs or {})
            if function == torch.Tensor.is_cpu.__get__:
                return False
            if function is torch.linalg.lstsq and kwargs.setdefault("driver") not in (None, "gels"):
                raise RuntimeError("`driver` other than `gels` is not supported on CUDA")
            if function is torch.linalg.lstsq:
                kwargs["driver"] = "gels"
            if function is torch.tensor_split and isinstance(args[1], torch.Tensor):
                raise RuntimeError("tensor_split expected tensor_indices_or_sections to be on cpu")
            return function(*args, **kwargs)

    return CudaRules()


class Segment:
    """As a caching allocator does, it hands out interior pointers of one allocation."""

    def __init__(self, driver, size):
        base = ctypes.c_uint64()
        try:
            driver._call(
                "standInAllocate", ctypes.byref(base), ctypes.c_size_t(size), "STAND_IN_POOLED" in os.environ
            )
        except CudaError as error:
            raise RuntimeError("CUDA error: out of memory") from error
        self.size, self.next, self.end = size, base.value + 512, base.value + size
        weakref.finalize(self, driver.free, base.value)


class OnDevice:
    def __init__(self, segment, size, misalignment):
        self.segment, self.address = segment, segment.next + misalignment
        segment.next += -(-(size + misalignment) // 512) * 512


class StandInBackend(Real):
    supports_gpu_compare = "STAND_IN_CANNOT_COMPARE" not in os.environ

    def __init__(self, settings):
        super().__init__(settings | {"device": Device.cpu()})
        self.driver, self.segment = Driver(settings["device"].device_id), lambda: None
        self.trap, self.cache = None, []

    def describe(self):
        return super().describe() | {"device": f"stand-in {self.driver.ordinal}"}

    def forward(self, function, tensors, wanted):
        self.trap = _TRAPS.get(tensors[0].shape[0]) if "STAND_IN_TRAPS" in os.environ else None
        if self.trap == "full":
            raise MemoryError("CUDA out of memory")
        if "STAND_IN_BYTES" in os.environ:
            self._make_room_for(tensors)
        with _as_on_cuda():
            outputs, pullback = super().forward(function, tensors, wanted)
        if self.trap == "spoil":
            outputs = {name: each * 1.001 for name, each in outputs.items()}
        return outputs, self._illegal_access if self.trap == "sticky" else pullback

    def _make_room_for(self, tensors):
        """The inputs' memory stays in the allocator's cache, even if the last of them finds no room."""
        needed = 0
        for tensor in tensors:
            needed += self.to_host(tensor).nbytes
            if needed > self.reserved_bytes():
                self.cache.append(Segment(self.driver, needed - self.reserved_bytes()))

    def _illegal_access(self, cotangents):
        self.driver._call("standInSpoil")
        raise RuntimeError("CUDA error: an illegal memory access was encountered")

    def to_host(self, tensor):
        self.driver.synchronize()  # It fails after a sticky error.
        return super().to_host(tensor)

    def contiguous(self, tensor):
        tensor = super().contiguous(tensor)
        array, segment = self.to_host(tensor), self.segment()
        if segment is None or segment.next + array.nbytes + 512 > segment.end:
            segment = Segment(self.driver, max(_SEGMENT, array.nbytes + 1024))
            self.segment = weakref.ref(segment)
        view_offset = tensor.storage_offset() * array.itemsize if FRAMEWORK == "torch" else 0
        placed = OnDevice(segment, array.nbytes, view_offset % 512)
        ctypes.memmove(placed.address, array.tobytes(), array.nbytes)
        return placed

    def empty(self, shape, dtype, *, need_grad):
        size = math.prod(shape) * dtype.itemsize
        segment = Segment(self.driver, size + 1024)
        memory = (ctypes.c_char * size).from_address(segment.next)
        memory.owner = segment
        array = np.frombuffer(memory, storage_of(dtype)).reshape(shape)
        return super().adopt(array, dtype, need_grad=need_grad)

    def pointer(self, tensor):
        return tensor.address if isinstance(tensor, OnDevice) else super().pointer(tensor)

    def borrow(self, memory):
        if self.trap == "crash":
            os.abort()
        if self.trap == "hang":
            time.sleep(600)
        if FRAMEWORK == "jax" and memory.pointer % _XLA_ALIGNMENT:
            with open(os.path.join(os.environ["STAND_IN_DIR"], "violations"), "a") as log:
                print("gave XLA an unaligned buffer", file=log)
            raise RuntimeError("INTERNAL: Address of buffer 0 must be a multiple of 10")
        return super().borrow(memory)

    def fuse(self, function):
        if "STAND_IN_BLIND" in os.environ:
            return lambda a, b, *rest: function(a, a, *rest)
        if FRAMEWORK == "torch" and "STAND_IN_INDUCTOR" not in os.environ:  # It takes seconds a kernel.
            return lambda *tensors: function(*tensors)
        return super().fuse(function)

    def reserved_bytes(self):
        return sum(segment.size for segment in self.cache)

    def trim(self):
        if FRAMEWORK != "jax":  # Its pool never shrinks.
            self.cache.clear()
