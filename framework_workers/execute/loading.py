"""Gets a large tensor from its source into a framework, with as few whole copies of it as can be."""

from __future__ import annotations

import contextlib
import math
import mmap
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from framework_workers.backends import Backend
from framework_workers.datagen.sources import Source
from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import same_bits
from framework_workers.spec import DType
from framework_workers.spec.pieces import Part, Shape
from framework_workers.threads import over_ranges
from framework_workers.transport.cuda_driver import Driver
from framework_workers.transport.shared_inputs import SharedInput

_Result = TypeVar("_Result")
_STRETCH_BYTES = 8 << 20
SAMPLED = 1024
"""So many elements from the start of two sources show whether they agree."""


def by_stretch(
    source: Source, dtype: DType, size: int, use: Callable[[np.ndarray, int], _Result]
) -> list[_Result]:
    """`use(elements, start)` for each stretch of the tensor, on several threads. The array is then used again."""
    step, buffers = _STRETCH_BYTES // dtype.itemsize, threading.local()

    def of_range(start: int, stop: int) -> _Result:
        if isinstance(source, SharedInput):
            return use(source.stretch(storage_of(dtype), start, stop), start)
        if not hasattr(buffers, "array"):
            buffers.array = np.empty(step, storage_of(dtype))
        elements = buffers.array[: stop - start]
        source.fill(elements, start)
        return use(elements, start)

    return over_ranges(of_range, size, step)


def whole_of(source: Source, dtype: DType, shape: Shape, *, is_written: bool = False) -> np.ndarray:
    """Aligned as frameworks want it. Shared pages are slow to write to, so one that `is_written` gets its own."""
    if isinstance(source, SharedInput) and not is_written:
        return source.mapped(storage_of(dtype)).reshape(shape)
    size = math.prod(shape)
    try:
        memory = mmap.mmap(-1, size * dtype.itemsize, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(str(error)) from None
    with contextlib.suppress(AttributeError, OSError):  # Only Linux has huge pages.
        memory.madvise(mmap.MADV_HUGEPAGE)
    flat = np.frombuffer(memory, storage_of(dtype))
    over_ranges(
        lambda start, stop: source.fill(flat[start:stop], start), size, _STRETCH_BYTES // dtype.itemsize
    )
    return flat.reshape(shape)


def start_of(source: Source, dtype: DType) -> np.ndarray:
    start = np.empty(SAMPLED, storage_of(dtype))
    source.fill(start, 0)
    return start


def part_of(source: Source, dtype: DType, part: Part) -> np.ndarray:
    starts = part.stretches()
    array = np.empty(part.shape, storage_of(dtype))
    for stretch, start in zip(array.reshape(len(starts), -1), starts, strict=True):
        source.fill(stretch, start)
    return array


def _applies(backend: Backend, shortcut: str) -> bool:
    """False for a subclass that makes its tensors in its own way, of which an inherited shortcut knows nothing."""
    for cls in type(backend).__mro__:
        if shortcut in vars(cls) or "tensor" in vars(cls):
            return shortcut in vars(cls)
    return False


class Loader:
    """For a framework whose tensors lie in the host's memory."""

    def __init__(self, backend: Any) -> None:
        self.backend = backend

    def tensor(
        self, source: Source, dtype: DType, shape: Shape, *, need_grad: bool = False, is_written: bool = False
    ) -> Any:
        """`is_written` says that the op will change it."""
        return self.adopted(whole_of(source, dtype, shape, is_written=is_written), dtype, need_grad=need_grad)

    def adopted(self, array: np.ndarray, dtype: DType, *, need_grad: bool) -> Any:
        """A tensor that may take over the array's memory."""
        backend = self.backend
        tensor = backend.adopt(array, dtype, need_grad=need_grad) if _applies(backend, "adopt") else None
        return backend.tensor(array, dtype, need_grad=need_grad) if tensor is None else tensor

    def holds(self, tensor: Any, source: Source, dtype: DType) -> bool:
        """Whether the tensor still has the source's bits."""
        flat = self.backend.to_host(tensor).reshape(-1)

        def is_same(elements: np.ndarray, start: int) -> bool:
            return same_bits(flat[start : start + elements.size], elements)

        return flat.itemsize == dtype.itemsize and all(by_stretch(source, dtype, flat.size, is_same))


class DeviceLoader(Loader):
    """Streams a tensor to the GPU and back, so that the host never has all of it."""

    def __init__(self, backend: Any, driver: Driver) -> None:
        super().__init__(backend)
        self.driver = driver

    def tensor(
        self, source: Source, dtype: DType, shape: Shape, *, need_grad: bool = False, is_written: bool = False
    ) -> Any:
        backend = self.backend
        tensor = backend.empty(shape, dtype, need_grad=need_grad) if _applies(backend, "empty") else None
        if tensor is None:
            return super().tensor(source, dtype, shape, need_grad=need_grad, is_written=is_written)
        pointer = backend.pointer(tensor)

        def send(elements: np.ndarray, start: int) -> None:
            self.driver.write(pointer + start * dtype.itemsize, elements.ctypes.data, elements.nbytes)

        self.driver.synchronize()  # The framework's own streams neither wait for the copies, nor they for those.
        by_stretch(source, dtype, math.prod(shape), send)
        self.driver.synchronize()
        return tensor

    def holds(self, tensor: Any, source: Source, dtype: DType) -> bool:
        if self.backend.dtype_of(tensor) is not dtype or (dense := self.backend.contiguous(tensor)) is None:
            return super().holds(tensor, source, dtype)
        pointer = self.backend.pointer(dense)

        def is_same(elements: np.ndarray, start: int) -> bool:
            found = np.empty_like(elements)
            self.driver.read(found.ctypes.data, pointer + start * dtype.itemsize, found.nbytes)
            return same_bits(found, elements)

        self.driver.synchronize()
        return all(by_stretch(source, dtype, math.prod(tensor.shape), is_same))
