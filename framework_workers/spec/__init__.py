"""Tensor specs, stats, devices and dtypes. Only the standard library is imported here."""

from framework_workers.spec.devices import Device, DeviceType
from framework_workers.spec.dtypes import DTYPES, DType
from framework_workers.spec.errors import SpecError, TensorspecError, Unsupported
from framework_workers.spec.tensors import Tensor, TensorSpec

__all__ = [
    "DTYPES",
    "DType",
    "Device",
    "DeviceType",
    "SpecError",
    "Tensor",
    "TensorSpec",
    "TensorspecError",
    "Unsupported",
]
