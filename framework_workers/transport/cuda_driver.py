"""The few calls of the CUDA driver API that IPC needs, through ctypes.

The runtime API is avoided: a failed export there leaves an error that aborts a later kernel.
"""

from __future__ import annotations

import ctypes
from ctypes import POINTER, byref, c_char_p, c_int, c_size_t, c_ubyte, c_uint, c_uint64, c_void_p
from typing import Any

OUT_OF_MEMORY = 2
_IS_LEGACY_IPC_CAPABLE = 10
_LAZY_ENABLE_PEER_ACCESS = 1


class _Handle(ctypes.Structure):
    """`CUipcMemHandle`. It is a structure so that it can go by value, and holds bytes that may be zero."""

    _fields_ = (("reserved", c_ubyte * 64),)


_ARGUMENTS: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGetCount": [POINTER(c_int)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetUuid_v2": [c_void_p, c_int],
    "cuDeviceTotalMem_v2": [POINTER(c_size_t), c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(c_void_p), c_int],
    "cuCtxPushCurrent_v2": [c_void_p],
    "cuCtxPopCurrent_v2": [POINTER(c_void_p)],
    "cuCtxSynchronize": [],
    "cuPointerGetAttribute": [c_void_p, c_int, c_uint64],
    "cuMemGetAddressRange_v2": [POINTER(c_uint64), POINTER(c_size_t), c_uint64],
    "cuMemAlloc_v2": [POINTER(c_uint64), c_size_t],
    "cuMemFree_v2": [c_uint64],
    "cuMemsetD8_v2": [c_uint64, c_ubyte, c_size_t],
    "cuMemcpyDtoD_v2": [c_uint64, c_uint64, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, c_uint64, c_size_t],
    "cuMemcpyHtoD_v2": [c_uint64, c_void_p, c_size_t],
    "cuIpcGetMemHandle": [POINTER(_Handle), c_uint64],
    "cuIpcOpenMemHandle_v2": [POINTER(c_uint64), _Handle, c_uint],
    "cuIpcCloseMemHandle": [c_uint64],
}


class CudaError(RuntimeError):
    def __init__(self, message: str, code: int = -1) -> None:
        super().__init__(message)
        self.code = code


class Driver:
    """One GPU, in its primary context, which is the one that the frameworks use."""

    def __init__(self, ordinal: int | None, turn: int = 0) -> None:
        """Without an `ordinal`, processes take the visible GPUs in turn."""
        try:
            self._library = ctypes.CDLL("libcuda.so.1")
            for name, arguments in _ARGUMENTS.items():
                getattr(self._library, name).argtypes = arguments
        except (OSError, AttributeError) as error:
            raise CudaError(f"the NVIDIA driver is missing or too old: {error}") from None
        count, device, self._context = c_int(), c_int(), c_void_p()
        self._plain("cuInit", 0)
        self._plain("cuDeviceGetCount", byref(count))
        self.count = count.value
        self.ordinal = turn % max(count.value, 1) if ordinal is None else ordinal
        if self.ordinal >= count.value:
            raise CudaError(f"{count.value} GPU(s) are visible")
        self._plain("cuDeviceGet", byref(device), self.ordinal)
        uuid = (c_ubyte * 16)()
        self._plain("cuDeviceGetUuid_v2", uuid, device)
        self.uuid = bytes(uuid).hex()
        """Names the GPU across processes. Ordinals vary with CUDA_VISIBLE_DEVICES."""
        total = c_size_t()
        self._plain("cuDeviceTotalMem_v2", byref(total), device)
        self.card_bytes = total.value
        self._plain("cuDevicePrimaryCtxRetain", byref(self._context), device)

    def _plain(self, name: str, *arguments: Any) -> None:
        if code := getattr(self._library, name)(*arguments):
            text = c_char_p()
            self._library.cuGetErrorName(code, byref(text))
            raise CudaError(f"{name} failed with {(text.value or b'error').decode()} ({code})", code)

    def _call(self, name: str, *arguments: Any) -> None:
        """Call with our context current, and leave the thread's context as the framework had it."""
        self._plain("cuCtxPushCurrent_v2", self._context)
        try:
            self._plain(name, *arguments)
        finally:
            self._library.cuCtxPopCurrent_v2(byref(c_void_p()))

    def synchronize(self) -> None:
        self._call("cuCtxSynchronize")

    def can_export(self, pointer: int) -> bool:
        """False for memory from the virtual-memory API or from a stream-ordered pool."""
        capable = c_uint64()
        try:
            self._call("cuPointerGetAttribute", byref(capable), _IS_LEGACY_IPC_CAPABLE, pointer)
        except CudaError:
            return False
        return bool(capable.value)

    def export(self, pointer: int) -> tuple[bytes, int]:
        """The handle of the whole allocation that holds `pointer`, and the pointer's offset in it."""
        base, handle = c_uint64(), _Handle()
        self._call("cuMemGetAddressRange_v2", byref(base), byref(c_size_t()), pointer)
        self._call("cuIpcGetMemHandle", byref(handle), base)
        return bytes(handle), pointer - base.value

    def open(self, handle: bytes) -> int:
        base = c_uint64()
        self._call(
            "cuIpcOpenMemHandle_v2", byref(base), _Handle.from_buffer_copy(handle), _LAZY_ENABLE_PEER_ACCESS
        )
        return base.value

    def close(self, base: int) -> None:
        self._call("cuIpcCloseMemHandle", base)

    def allocate(self, size: int) -> int:
        pointer = c_uint64()
        self._call("cuMemAlloc_v2", byref(pointer), size)
        return pointer.value

    def free(self, pointer: int) -> None:
        self._call("cuMemFree_v2", pointer)

    def copy(self, destination: int, source: int, size: int) -> None:
        self._call("cuMemcpyDtoD_v2", destination, source, size)

    def zero(self, pointer: int, size: int) -> None:
        self._call("cuMemsetD8_v2", pointer, 0, size)

    def write(self, destination: int, source: int, size: int) -> None:
        """Copy from an address on the host, which may be used again at once."""
        self._call("cuMemcpyHtoD_v2", destination, source, size)

    def read(self, destination: int, source: int, size: int) -> None:
        """Copy to an address on the host."""
        self._call("cuMemcpyDtoH_v2", destination, source, size)
