"""Real frameworks on the CPU, whose results lie in the memory of the libcuda stand-in as they would on a GPU."""

import ctypes
import os
import time
import weakref

from framework_workers.backends import load_backend
from framework_workers.spec import Device
from framework_workers.transport.cuda_driver import Driver
from framework_workers.transport.dlpack import Borrowed

FRAMEWORK = os.environ["STAND_IN_FRAMEWORK"]
Real = load_backend(
    {
        "backend": f"framework_workers.backends.{FRAMEWORK}:{FRAMEWORK.title()}Backend",
        "backend_location": None,
    }
)
_SEGMENT = 1 << 16


class Segment:
    """As a caching allocator does, it hands out interior pointers of one allocation."""

    def __init__(self, driver, size):
        base = ctypes.c_uint64()
        driver._call(
            "standInAllocate", ctypes.byref(base), ctypes.c_size_t(size), "STAND_IN_POOLED" in os.environ
        )
        self.next, self.end = base.value + 512, base.value + size
        weakref.finalize(self, driver.free, base.value)


class OnDevice:
    def __init__(self, segment, size):
        self.segment, self.address = segment, segment.next
        segment.next += -(-size // 512) * 512


class StandInBackend(Real):
    supports_gpu_compare = "STAND_IN_CANNOT_COMPARE" not in os.environ

    def __init__(self, settings):
        super().__init__(settings | {"device": Device.cpu()})
        self.driver, self.segment = Driver(settings["device"].device_id), lambda: None

    def describe(self):
        return super().describe() | {"device": f"stand-in {self.driver.ordinal}"}

    def forward(self, function, tensors, wanted):
        self.trap = (
            {13: "crash", 17: "hang", 19: "spoil", 23: "full"}.get(tensors[0].shape[0])
            if "STAND_IN_TRAPS" in os.environ
            else None
        )
        if self.trap == "full":
            raise MemoryError("CUDA out of memory")
        outputs, pullback = super().forward(function, tensors, wanted)
        return {
            name: each * 1.001 if self.trap == "spoil" else each for name, each in outputs.items()
        }, pullback

    def contiguous(self, tensor):
        array, segment = self.to_host(super().contiguous(tensor)), self.segment()
        if segment is None or segment.next + array.nbytes > segment.end:
            segment = Segment(self.driver, max(_SEGMENT, array.nbytes + 512))
            self.segment = weakref.ref(segment)
        placed = OnDevice(segment, array.nbytes)
        ctypes.memmove(placed.address, array.tobytes(), array.nbytes)
        return placed

    def pointer(self, tensor):
        return tensor.address if isinstance(tensor, OnDevice) else super().pointer(tensor)

    def borrow(self, memory: Borrowed):
        if self.trap == "crash":
            os.abort()
        if self.trap == "hang":
            time.sleep(600)
        return super().borrow(memory)

    def trim(self):
        pass
