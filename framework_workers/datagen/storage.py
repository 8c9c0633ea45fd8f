"""How each dtype lies in a numpy array. Those that numpy lacks are kept as their bits."""

from __future__ import annotations

from functools import cache

import numpy as np

from framework_workers.spec import DTYPES, DType

_AS_BITS = {"bfloat16": np.uint16, "float8_e4m3fn": np.uint8, "float8_e5m2": np.uint8}
_STORAGE = {name: np.dtype(_AS_BITS.get(name, name)) for name in DTYPES}


def storage_of(dtype: DType) -> np.dtype:
    return _STORAGE[dtype.name]


def is_bits(dtype: DType) -> bool:
    return dtype.name in _AS_BITS


@cache
def _float8_values(dtype: DType) -> np.ndarray:
    """The value of each of the 256 bit patterns."""
    finite = [dtype.from_ordinal(rank) for rank in range(dtype.ordinal(dtype.highest) + 1)]
    special = [np.nan] if len(finite) == 127 else [np.inf, np.nan, np.nan, np.nan]
    positive = np.array(finite + special, np.float32)
    return np.concatenate([positive, -positive])


def decode(stored: np.ndarray, dtype: DType) -> np.ndarray:
    """The values of stored elements: the array itself, or float32 for a dtype that is kept as bits."""
    if not is_bits(dtype):
        return stored
    if dtype.itemsize == 1:
        return _float8_values(dtype)[stored.reshape(-1)].reshape(stored.shape)
    return (stored.reshape(-1).astype(np.uint32) << np.uint32(16)).view(np.float32).reshape(stored.shape)


def encode(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Round values to the nearest of `dtype`, ties to even, and store them."""
    if not is_bits(dtype):
        return values.astype(storage_of(dtype), copy=False)
    flat = np.ascontiguousarray(values, np.float32).reshape(-1)
    if dtype.itemsize == 2:
        bits = flat.view(np.uint32)
        rounded = (bits + (np.uint32(0x7FFF) + ((bits >> np.uint32(16)) & np.uint32(1)))) >> np.uint32(16)
        return np.where(np.isnan(flat), 0x7FC0, rounded).astype(np.uint16).reshape(values.shape)
    finite = _float8_values(dtype)[: dtype.ordinal(dtype.highest) + 1]
    halfway = np.append(finite[:-1] + finite[1:], 3 * finite[-1] - finite[-2]) / 2
    down, up = (np.searchsorted(halfway, np.abs(flat), side=side) for side in ("left", "right"))
    ranks = np.where(np.isnan(flat), 127, np.where(down % 2, up, down))
    return (ranks + 128 * np.signbit(flat)).astype(np.uint8).reshape(values.shape)
