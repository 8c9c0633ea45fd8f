"""A small array library on numpy, with bfloat16 and with gradients by central differences."""

import os

import numpy as np

from framework_workers.backends import Backend, DeviceBackend, Pullback
from framework_workers.datagen.storage import decode, encode, is_bits, storage_of
from framework_workers.spec import DTYPES, Device, DType, Unsupported

STEP = 2.0**-12


class Array:
    def __init__(self, values, dtype: DType):
        self.dtype = dtype
        self.stored = encode(np.array(values), dtype)
        self.values = decode(self.stored, dtype)
        self.shape = self.values.shape


class NoKernel(Exception):
    pass


class PoolExhausted(Exception):
    pass


class PlainBackend(Backend):
    def __init__(self, settings):
        if not isinstance(settings, dict) or settings["device"] != Device.cpu():
            raise RuntimeError("this library runs only on the CPU")
        self.mode, self.amp = settings["mode"], settings.get("amp")
        self.device, self.threads = settings["device"], settings["threads"]

    def describe(self):
        return {
            "version": os.environ.get("VENDOR_RELEASE", "1.0"),
            "device": self.device.kind,
            "setup": f"{self.mode} with {self.threads} threads and amp {self.amp}",
        }

    def tensor(self, stored, dtype, *, need_grad=False, contiguous=True):
        if is_bits(dtype) and dtype.itemsize == 1:
            raise Unsupported(f"this library has no {dtype.name}")
        assert stored.dtype == storage_of(dtype)
        return Array(decode(stored, dtype), dtype)

    def to_host(self, tensor):
        return tensor.stored

    def is_tensor(self, value):
        return isinstance(value, Array)

    def dtype_of(self, tensor):
        return tensor.dtype

    def dtype(self, dtype):
        return dtype.name

    def place(self, device: Device):
        return f"{device.kind}#{device.device_id}"

    def cast(self, tensor, dtype):
        return Array(tensor.values, dtype)

    def forward(self, function, tensors, wanted) -> tuple[dict, Pullback]:
        def weighted_sum(cotangents, position, values):
            moved = [*tensors[:position], Array(values, DTYPES["float64"]), *tensors[position + 1 :]]
            outputs = function(*moved)
            return sum((outputs[name].values * weight.values).sum() for name, weight in cotangents.items())

        def gradient(cotangents, position):
            tensor = tensors[position]
            steps = STEP * np.eye(tensor.values.size).reshape(-1, *tensor.shape)
            rises = [
                weighted_sum(cotangents, position, tensor.values + step)
                - weighted_sum(cotangents, position, tensor.values - step)
                for step in steps
            ]
            return Array(np.reshape(rises, tensor.shape) / (2 * STEP), tensor.dtype)

        return function(*tensors), lambda cotangents: [gradient(cotangents, each) for each in wanted]

    def classify(self, error):
        if isinstance(error, NoKernel):
            return "unsupported"
        return "memory" if isinstance(error, PoolExhausted) else "error"


class ResidentBackend(PlainBackend, DeviceBackend):
    """The same library, declared as one whose results could stay on a device."""

    supports_gpu_compare = False
    dlpack_device = (1, 0)

    def contiguous(self, tensor):
        return None

    def pointer(self, tensor):
        return tensor.stored.ctypes.data

    def borrow(self, memory):
        values = np.from_dlpack(memory)
        return Array(values, DTYPES[values.dtype.name])
