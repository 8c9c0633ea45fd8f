"""Makes a large case's inputs once, where all workers can read them."""

from __future__ import annotations

import os

from framework_workers.datagen.sources import source_of
from framework_workers.datagen.storage import storage_of
from framework_workers.execute.inputs import is_streamed_input, keyed_specs
from framework_workers.spec import TensorSpec
from framework_workers.transport import huge_pages
from framework_workers.transport.arena import nameless_file
from framework_workers.transport.shared_inputs import SharedInput
from pytest_tensorspec.cases.model import Case


class InputStore:
    """It holds one case's at a time."""

    def __init__(self) -> None:
        self._descriptor: int | None = None
        self._specs: list[tuple[str, TensorSpec]] = []
        self._offsets: dict[str, int] = {}

    @property
    def descriptor(self) -> int:
        if self._descriptor is None:
            self._descriptor = nameless_file("tensorspec-inputs")
        return self._descriptor

    def holds(self, case: Case, key: str) -> bool:
        return _streamed(case, key) == self._specs

    def make(self, case: Case, key: str) -> dict[str, int]:
        """The offset of each large input, by its key."""
        if not self.holds(case, key):
            self.clear()
            specs, offset = _streamed(case, key), 0
            for own_key, spec in specs:
                shared = SharedInput(self.descriptor, offset, spec.nbytes)
                self._offsets[own_key], offset = offset, shared.next_offset
                os.ftruncate(self.descriptor, offset)
                make = source_of(spec, own_key).fill
                huge_pages.fill(self.descriptor, shared.offset, storage_of(spec.dtype), spec.size, make)
            self._specs = specs
        return dict(self._offsets)

    def clear(self) -> None:
        if self._offsets:
            os.ftruncate(self.descriptor, 0)
        self._specs, self._offsets = [], {}

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor, self._specs, self._offsets = None, [], {}


def _streamed(case: Case, key: str) -> list[tuple[str, TensorSpec]]:
    return [each for each in keyed_specs(case.args, dict(case.kwargs), key) if is_streamed_input(each[1])]
