"""Lays a tensor's values out with given strides, and fills the memory between and around them with poison."""

from __future__ import annotations

import numpy as np

from framework_workers.datagen.storage import encode
from framework_workers.spec import DType
from framework_workers.spec.layout import Layout

MARGIN = 64
"""Elements of poison before and after a tensor's memory. So many leave its alignment as it is."""
POISON = {"float": np.nan, "complex": complex(np.nan, np.nan), "int": 0x5B, "bool": True}


def _elements(memory: np.ndarray, layout: Layout) -> np.ndarray:
    strides = [stride * memory.itemsize for stride in layout.strides]
    return np.lib.stride_tricks.as_strided(memory[MARGIN + layout.offset :], layout.shape, strides)


def _poison(dtype: DType, layout: Layout) -> np.ndarray:
    return np.repeat(encode(np.array([POISON[dtype.kind]]), dtype), layout.span + 2 * MARGIN)


def laid_out(stored: np.ndarray, dtype: DType, layout: Layout) -> np.ndarray:
    """The flat memory, with its margins."""
    memory = _poison(dtype, layout)
    _elements(memory, layout)[...] = stored
    return memory


def as_laid_out(stored: np.ndarray, dtype: DType, layout: Layout | None) -> np.ndarray:
    """The values that the tensor has in that layout: elements that share a place get the last one's value."""
    if layout is None or not layout.may_overlap:
        return stored
    return _elements(laid_out(stored, dtype, layout), layout).copy()


def is_intact(memory: np.ndarray, dtype: DType, layout: Layout) -> bool:
    """Whether all but the tensor's own elements is still poison."""
    expected = _poison(dtype, layout)
    _elements(expected, layout)[...] = _elements(memory, layout)
    return expected.tobytes() == memory.tobytes()
