"""Turns tensor specs into arrays. The spec and the key alone decide the bits."""

from __future__ import annotations

import math
import zlib
from collections.abc import Iterable

import numpy as np

from framework_workers.datagen.at_once import draw_weights, generate_at_once, stream
from framework_workers.datagen.sources import LARGEST_SMALL, Source, cotangent_source, is_streamed, source_of
from framework_workers.datagen.storage import storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.threads import over_ranges

__all__ = ["cotangent", "digest", "generate", "stream"]

_ROW_BYTES = 8 * 509
"""The bytes in a row, as `digest` sums them. It is a prime number of 8-byte words, so that the same elements
in another order fall into other columns."""
_ROWS_FOR_A_THREAD = 1 << 12
_ELEMENTS_FOR_A_THREAD = 1 << 22


def generate(spec: TensorSpec, key: str) -> np.ndarray:
    """The tensor's stored elements (see `storage`), contiguous and in its shape."""
    if is_streamed(spec):
        return _all_of(source_of(spec, key), spec.dtype, spec.shape)
    return generate_at_once(spec, key)


def cotangent(dtype: DType, shape: tuple[int, ...], key: str) -> np.ndarray:
    """Stored weights for an output's gradient: 0.5 to 2 in size, of either sign.

    They have seven significant bits, so a rerun in any other precision gets the very same numbers.
    """
    size = math.prod(shape)
    if size > LARGEST_SMALL:
        return _all_of(cotangent_source(dtype, shape, key), dtype, shape)
    flat = np.empty(size, storage_of(dtype))
    draw_weights(flat, dtype, stream(key))
    return flat.reshape(shape)


def _all_of(source: Source, dtype: DType, shape: tuple[int, ...]) -> np.ndarray:
    flat = np.empty(math.prod(shape), storage_of(dtype))
    over_ranges(lambda start, stop: source.fill(flat[start:stop], start), flat.size, _ELEMENTS_FOR_A_THREAD)
    return flat.reshape(shape)


def digest(arrays: Iterable[np.ndarray]) -> int:
    """A checksum of the arrays' bytes, by which workers show that they used the same data."""
    checksum = 0
    for array in arrays:
        data = array.reshape(-1).view(np.uint8)
        whole_rows = data.size // _ROW_BYTES
        if whole_rows > 1:  # The CRC of the rows' sum costs less than that of all the rows.
            end = whole_rows * _ROW_BYTES
            rows = data[:end].view(np.uint64).reshape(whole_rows, -1)
            checksum = zlib.crc32(_sum_of(rows).data, checksum)
            data = data[end:]
        checksum = zlib.crc32(data.data, checksum)
    return checksum


def _sum_of(rows: np.ndarray) -> np.ndarray:
    """It wraps around, and so is the same in any order."""
    if len(rows) <= _ROWS_FOR_A_THREAD:
        return np.add.reduce(rows)
    sums = over_ranges(lambda start, stop: np.add.reduce(rows[start:stop]), len(rows), _ROWS_FOR_A_THREAD)
    return np.add.reduce(sums)
