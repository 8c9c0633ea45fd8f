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
        code = (
            _BFLOAT
            if self.dtype.name == "bfloat16"
            else _FLOAT
            if self.dtype.inexact
            else _INT
            if self.dtype.lowest
            else _UINT
        )
        address = _libc.calloc(1, ctypes.sizeof(_Managed))
        shape = address + _Managed.length.offset
        free = ctypes.cast(_libc.free, c_void_p)  # A deleter in C can be called from any thread, at any time.
        filled = _Managed(
            self.pointer,
            *self.device,
            1,
            code,
            8 * self.dtype.itemsize,
            1,
            shape,
            shape + 8,
            0,
            None,
            free,
            self.count,
            1,
        )
        ctypes.memmove(address, ctypes.byref(filled), ctypes.sizeof(filled))
        return _new_capsule(address, _CAPSULE_NAME, None)
