"""Results that stay on the GPU: holding them, lending them to another worker, and comparing them there.

For each case the plugin has every importer `close` before any exporter may `release`.
"""

from __future__ import annotations

import itertools
import math
import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.backends import DeviceBackend
from framework_workers.execute.device.chunks import Span, is_aligned
from framework_workers.execute.device.memory import DeviceMemory
from framework_workers.execute.device.metrics import DeviceMetrics
from framework_workers.execute.replies import Comparison, Export, Output
from framework_workers.spec.pieces import Part
from framework_workers.transport.cuda_driver import CudaError, Driver


@dataclass(slots=True)
class _Held:
    tensor: Any
    pointer: int
    size: int
    copy: int | None = None
    """A buffer of our own with the same bytes, where the allocator's memory cannot be exported."""


class DeviceResults:
    def __init__(self, backend: DeviceBackend, driver: Driver) -> None:
        self.backend, self.driver = backend, driver
        self.metrics = DeviceMetrics(backend, driver)
        self.memory = DeviceMemory(backend, driver.card_bytes)
        self._keys = itertools.count(os.getpid() << 32)  # A dead worker's keys mean nothing to the next.
        self._held: dict[int, _Held] = {}
        self._opened: dict[str, int] = {}

    def hold(self, tensor: Any, size: int) -> tuple[int, bool] | None:
        """The tensor's key, and whether its memory can be exported. None for one that is not on the GPU."""
        tensor = self.backend.contiguous(tensor)
        if tensor is None:
            return None
        key = next(self._keys)
        self._held[key] = held = _Held(tensor, self.backend.pointer(tensor), size)
        return key, self.driver.can_export(held.pointer)

    @property
    def is_empty(self) -> bool:
        return not (self._held or self._opened)

    def _find(self, key: int) -> _Held:
        if key not in self._held:
            raise CudaError("the result was lost when its worker was replaced")
        self.driver.synchronize()
        return self._held[key]

    def export(self, key: int) -> Export:
        held = self._find(key)
        if held.copy is None and not self.driver.can_export(held.pointer):
            held.copy = self.driver.allocate(held.size)
            self.driver.copy(held.copy, held.pointer, held.size)
            self.driver.synchronize()
        handle, offset = self.driver.export(held.pointer if held.copy is None else held.copy)
        return Export(handle.hex(), offset, self.driver.uuid, held.copy is not None)

    def fetch(self, key: int, into: np.ndarray) -> None:
        held = self._find(key)
        self.driver.read(into.ctypes.data, held.pointer, held.size)

    def fetch_part(self, key: int, part: Part, into: np.ndarray) -> None:
        held, starts = self._find(key), part.stretches()
        for stretch, start in zip(into.reshape(len(starts), -1), starts, strict=True):
            self.driver.read(stretch.ctypes.data, held.pointer + start * into.itemsize, stretch.nbytes)

    def compare(
        self, how: str, operands: list[tuple[Output, Export | None]], arguments: list[Any]
    ) -> Comparison:
        """`how` is a method of `DeviceMetrics`, which takes the arguments after its first two operands.

        An operand without an export is one that this worker holds.
        """
        chunks, spans = self.metrics.chunks, [self._span(*operand) for operand in operands]
        chunks.copied_on_import = False
        found = getattr(self.metrics, how)(*spans[:2], *arguments, *spans[2:])
        return Comparison(
            found, not all(map(is_aligned, spans)), chunks.copied_on_import, chunks.unfused_because
        )

    def _span(self, output: Output, export: Export | None) -> Span:
        if export is None:
            pointer = self._find(output.key).pointer
        elif export.uuid != self.driver.uuid:
            raise CudaError("the handle belongs to another GPU")
        else:
            if export.handle not in self._opened:  # Results may share an allocation, which opens only once.
                self._opened[export.handle] = self.driver.open(bytes.fromhex(export.handle))
            pointer = self._opened[export.handle] + export.offset
        return Span(pointer, math.prod(output.shape), output.stored_as)

    def close(self) -> None:
        self.driver.synchronize()
        while self._opened:
            self.driver.close(self._opened.popitem()[1])

    def release(self) -> None:
        self.metrics.chunks.release()
        while self._held:
            if (copy := self._held.popitem()[1].copy) is not None:
                self.driver.free(copy)
        self.memory.give_back()

    def is_healthy(self) -> bool:
        """False after a sticky error, which fails every later call in this process."""
        try:
            self.driver.synchronize()
        except CudaError:
            return False
        return True
