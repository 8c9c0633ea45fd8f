"""A tensor's elements, of which any range can be made without the rest."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

import numpy as np

from framework_workers.datagen import cotangent, generate
from framework_workers.spec import DType, TensorSpec


class Source(Protocol):
    """It gives the very bits of `generate` or `cotangent`. Several threads may use it at once."""

    def fill(self, out: np.ndarray, start: int) -> None:
        """Write the stored elements from `start` on, in row-major order, into the flat and contiguous `out`."""
        ...


class Whole:
    """For a tensor that can only be made all at once."""

    def __init__(self, make: Callable[[], np.ndarray]) -> None:
        self._flat = make().reshape(-1)

    def fill(self, out: np.ndarray, start: int) -> None:
        out[:] = self._flat[start : start + out.size]


def source_of(spec: TensorSpec, key: str) -> Source:
    return Whole(lambda: generate(spec, key))


def cotangent_source(dtype: DType, shape: tuple[int, ...], key: str) -> Source:
    return Whole(lambda: cotangent(dtype, shape, key))
