"""The seeded weights with which every side differentiates an output."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.datagen import cotangent
from framework_workers.datagen.sources import LARGEST_SMALL, Source, cotangent_source
from framework_workers.execute.loading import part_of
from framework_workers.execute.results import Value
from framework_workers.spec.pieces import Piece


class Cotangents:
    """Of one call. Where that is a piece of a larger call, they are the matching parts of its cotangents."""

    def __init__(self, key: str, piece: Piece | None) -> None:
        self._key, self._piece = key, piece
        self._element: tuple[tuple[int, ...], tuple[slice, ...]] | None = None

    def restrict(self, shape: tuple[int, ...], index: tuple[slice, ...]) -> None:
        """From now on, the call computes only `output[index]` of an output that has that shape."""
        self._element = shape, index

    def stored(self, name: str, output: Value) -> np.ndarray:
        shape, key = self._element[0] if self._element else output.shape, f"{self._key}/{name}"
        part = self._piece and self._piece.of_result(dict(self._piece.outputs).get(name, shape), shape)
        if part:
            weights = part_of(cotangent_source(output.dtype, part.whole, key), output.dtype, part)
        else:
            weights = cotangent(output.dtype, shape, key)
        return weights[(*self._element[1], ...)].copy() if self._element else weights

    def source(self, name: str, output: Value) -> Source | None:
        """For one that is large enough to be streamed."""
        if self._piece or self._element or math.prod(output.shape) <= LARGEST_SMALL:
            return None
        return cotangent_source(output.dtype, output.shape, f"{self._key}/{name}")
