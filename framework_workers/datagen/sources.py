"""A tensor's elements, of which any range can be made without the rest."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from framework_workers.datagen.at_once import draw_weights, generate_at_once, stream, written_out
from framework_workers.datagen.large import rules_for, streamed
from framework_workers.datagen.large.blocks import Blocks, Filled, Source, generator_for
from framework_workers.datagen.storage import storage_of
from framework_workers.spec import DType, TensorSpec

__all__ = ["LARGEST_SMALL", "Source", "Whole", "cotangent_source", "is_streamed", "source_of"]

LARGEST_SMALL = 1 << 20
"""Tensors of up to so many elements are made at once, and keep their bits from release to release."""
_WEIGHTS_IN_A_BLOCK = 1 << 17
"""It is the same for every dtype, so that a cotangent has the same numbers in each."""


class Whole:
    """For a tensor that can only be made all at once."""

    def __init__(self, make: Callable[[], np.ndarray]) -> None:
        self._flat = make().reshape(-1)

    def fill(self, out: np.ndarray, start: int) -> None:
        out[:] = self._flat[start : start + out.size]


def is_streamed(spec: TensorSpec) -> bool:
    """Whether its source works in little memory. Otherwise the source holds the whole tensor."""
    if spec.size <= LARGEST_SMALL:
        return False
    return rules_for(spec) is not None if spec.elements is None else len(spec.elements) == 1


def source_of(spec: TensorSpec, key: str) -> Source:
    if not is_streamed(spec):
        return Whole(lambda: generate_at_once(spec, key))
    if spec.elements is not None:
        return Filled(written_out(TensorSpec.of(spec.dtype, ()).with_values(spec.elements[0])))
    return streamed(spec, key)


def cotangent_source(dtype: DType, shape: tuple[int, ...], key: str) -> Source:
    size = math.prod(shape)
    if size <= LARGEST_SMALL:
        flat = np.empty(size, storage_of(dtype))
        draw_weights(flat, dtype, stream(key))
        return Whole(lambda: flat)

    def make(out: np.ndarray, start: int) -> None:
        draw_weights(out, dtype, generator_for(f"{key}/weights/{start}"))

    return Blocks(size, _WEIGHTS_IN_A_BLOCK, make)
