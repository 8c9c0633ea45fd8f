"""What a call needs besides its arguments, where its tensors are large."""

from __future__ import annotations

from dataclasses import dataclass

from framework_workers.datagen.sources import Source, source_of
from framework_workers.execute.loading import Loader
from framework_workers.spec import TensorSpec
from framework_workers.spec.pieces import Piece
from framework_workers.transport.shared_inputs import SharedInput


@dataclass(frozen=True, slots=True)
class Large:
    loader: Loader
    descriptor: int
    offsets: dict[str, int]
    """Where the plugin has put each input in the shared file, by the input's key."""
    piece: Piece | None

    def source(self, spec: TensorSpec, key: str) -> Source:
        if key in self.offsets:
            return SharedInput(self.descriptor, self.offsets[key], spec.nbytes)
        return source_of(spec, key)
