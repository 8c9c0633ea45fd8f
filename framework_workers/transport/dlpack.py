"""Presents raw memory to a framework as a flat tensor, with no copy.

DLPack, unlike `__cuda_array_interface__`, has bfloat16, and all three frameworks read it alike.
"""

from __future__ import annotations

import ctypes
from ctypes import c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint16, c_uint64, c_void_p
from typing import Any

from framework_workers.spec import DType

_libc = ctypes.CDLL(None)
_libc.calloc.argtypes, _libc.calloc.restype = [c_size_t, c_size_t], c_void_p
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
_CAPSULE_NAME = b"dltensor"
_INT, _UINT, _FLOAT, _BFLOAT = 0, 1, 2, 4
"""DLPack's `DLDataTypeCode`."""


def _type_code(dtype: DType) -> int:
    if dtype.name == "bfloat16":
        return _BFLOAT
    if dtype.inexact:
        return _FLOAT
    return _INT if dtype.lowest < 0 else _UINT


class _Managed(ctypes.Structure):
    """A `DLManagedTensor`, followed by the one length and the one stride that it points at."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("byte_offset", c_uint64),
        ("context", c_void_p),
        ("deleter", c_void_p),
        ("length", c_int64),
        ("stride", c_int64),
    )


class Borrowed:
    """Memory that someone else keeps alive, as `count` integers or real floats."""

    def __init__(self, pointer: int, count: int, dtype: DType, device: tuple[int, int]) -> None:
        self.pointer, self.count, self.dtype, self.device = pointer, count, dtype, device

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.device

    def __dlpack__(self, **options: Any) -> Any:
        """The exporter has synchronised, so there is no stream to wait for."""
        # The consumer owns the struct and frees it through `deleter`, so it cannot live on Python's heap.
        address = _libc.calloc(1, ctypes.sizeof(_Managed))
        device_type, device_id = self.device
        filled = _Managed(
            data=self.pointer,
            device_type=device_type,
            device_id=device_id,
            ndim=1,
            code=_type_code(self.dtype),
            bits=8 * self.dtype.itemsize,
            lanes=1,
            shape=address + _Managed.length.offset,
            strides=address + _Managed.stride.offset,
            deleter=ctypes.cast(_libc.free, c_void_p),  # C code can be called from any thread, at any time.
            length=self.count,
            stride=1,
        )
        ctypes.memmove(address, ctypes.byref(filled), ctypes.sizeof(filled))
        return _new_capsule(address, _CAPSULE_NAME, None)
