"""Cuts tensors on the GPU into chunks that a compiled kernel can take, and runs it on each.

A compiler makes one kernel for each length, and XLA and Inductor want aligned pointers. So chunks have one
of three lengths, and whatever does not fit is copied into a scratch buffer first: the last stretch of a
tensor, which is padded with zeros, and all of a view that starts at an odd address.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from framework_workers.backends import DeviceBackend
from framework_workers.spec import DTYPES, DType
from framework_workers.spec.dtypes import part_of
from framework_workers.transport.cuda_driver import Driver
from framework_workers.transport.dlpack import Borrowed

LENGTHS = (1 << 26, 1 << 22, 1 << 18)
"""Elements in a chunk. The longest is only for fused kernels that read in place: unfused, a dozen float64
temporaries of the middle length already take 400 MB."""
ALIGNMENT = 64
"""Bytes. XLA needs 16 on a GPU, and copies below 64 on the CPU."""

Kernel = Callable[..., Any]
"""A function of `device_kernels`."""


@dataclass(frozen=True, slots=True)
class Span:
    """A row-major tensor in the GPU's memory."""

    pointer: int
    count: int
    dtype: DType


@dataclass(frozen=True, slots=True)
class Chunk:
    start: int
    count: int
    length: int
    """What the kernel sees: `count`, and any padding."""


class _CannotCompile(Exception):
    pass


class ChunkRunner:
    """Keeps its compiled kernels for as long as the worker lives, and its scratch buffers until `release`."""

    def __init__(self, backend: DeviceBackend, driver: Driver) -> None:
        self.backend, self.driver = backend, driver
        self.unfused_because = ""
        """Why the framework runs the kernels op by op, once that is known."""
        self.copied_on_import = False
        """Set when the framework copies memory that it was only asked to read."""
        self._fused: dict[tuple[Kernel, tuple[DType, ...], int], Callable[..., Any]] = {}
        self._scratch: dict[int, tuple[int, int]] = {}
        """The pointer and size of the buffer for each operand."""

    def run(self, kernel: Kernel, spans: Sequence[Span], scalars: Sequence[Any]) -> list[list[np.ndarray]]:
        """The kernel's results for each chunk in order, on the host.

        It is given the first two tensors, then the scalars, and then any third tensor.
        """
        try:
            return self._run(kernel, spans, scalars)
        except _CannotCompile as reason:
            self.unfused_because = str(reason)
            return self._run(kernel, spans, scalars)

    def _run(self, kernel: Kernel, spans: Sequence[Span], scalars: Sequence[Any]) -> list[list[np.ndarray]]:
        done, launched = [], []
        for chunk in self._chunks(spans):
            is_copied = [chunk.count < chunk.length or not is_aligned(span) for span in spans]
            a, b, *rest = (self._tensor(at, span, chunk, is_copied[at]) for at, span in enumerate(spans))
            launched.append(self._launch(kernel, spans, chunk, [a, b, *scalars, *rest]))
            # Fetching waits for the GPU, so it is put off, except where the scratch buffers are used again.
            if any(is_copied) or chunk.start + chunk.count == spans[0].count:
                done += [list(map(self.backend.to_host, results)) for results in launched]
                launched.clear()
        return done

    def _chunks(self, spans: Sequence[Span]) -> Iterator[Chunk]:
        in_place_and_fused = all(map(is_aligned, spans)) and not self.unfused_because
        start, count = 0, spans[0].count
        for length in LENGTHS if in_place_and_fused else LENGTHS[1:]:
            while start + length <= count:
                yield Chunk(start, length, length)
                start += length
        if start < count:
            yield Chunk(start, count - start, LENGTHS[-1])

    def _tensor(self, operand: int, span: Span, chunk: Chunk, is_copied: bool) -> Any:
        itemsize = span.dtype.itemsize
        pointer, size = span.pointer + chunk.start * itemsize, chunk.length * itemsize
        if is_copied:
            source, used = pointer, chunk.count * itemsize
            pointer = self._scratch_buffer(operand, size)
            self.driver.copy(pointer, source, used)
            if used < size:
                self.driver.zero(pointer + used, size - used)
            self.driver.synchronize()  # The framework's stream need not wait for the driver's.
        element = DTYPES["uint8"] if span.dtype.kind == "bool" else part_of(span.dtype)
        memory = Borrowed(pointer, size // element.itemsize, element, self.backend.dlpack_device)
        tensor = self.backend.borrow(memory)
        self.copied_on_import |= self.backend.pointer(tensor) != pointer
        return tensor

    def _launch(
        self, kernel: Kernel, spans: Sequence[Span], chunk: Chunk, arguments: list[Any]
    ) -> Sequence[Any]:
        plain = partial(kernel, self.backend, spans[0].dtype.kind)
        if self.unfused_because:
            return plain(*arguments)
        key = kernel, tuple(span.dtype for span in spans), chunk.length
        if key in self._fused:
            return self._fused[key](*arguments)
        try:
            fused = self.backend.fuse(plain)
            results = None if fused is plain else fused(*arguments)
        except Exception as error:
            if self.backend.classify(error) == "memory":
                raise
            first_line = str(error).strip().partition("\n")[0]
            raise _CannotCompile(f"its compiler raised {type(error).__name__}: {first_line[:200]}") from None
        if results is None:
            raise _CannotCompile("its backend has no compiler")
        self._fused[key] = fused
        return results

    def _scratch_buffer(self, operand: int, size: int) -> int:
        if operand in self._scratch and self._scratch[operand][1] < size:
            self.driver.free(self._scratch.pop(operand)[0])
        if operand not in self._scratch:
            self._scratch[operand] = self.driver.allocate(size), size
        return self._scratch[operand][0]

    def release(self) -> None:
        while self._scratch:
            _, (pointer, _) = self._scratch.popitem()
            self.driver.free(pointer)


def is_aligned(span: Span) -> bool:
    return span.pointer % ALIGNMENT == 0
