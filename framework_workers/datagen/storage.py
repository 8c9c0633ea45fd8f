"""How each dtype lies in a numpy array. Those that numpy lacks are kept as their bits."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from framework_workers.spec import DTYPES, DType

_AS_BITS = {"bfloat16": np.uint16, "float8_e4m3fn": np.uint8, "float8_e5m2": np.uint8}
_STORAGE = {name: np.dtype(_AS_BITS.get(name, name)) for name in DTYPES}
_PIECE = 1 << 15
_BFLOAT16_NAN = 0x7FC0
_FLOAT8_NAN = 0x7F
_FLOAT8_SIGN = 0x80


def storage_of(dtype: DType) -> np.dtype:
    return _STORAGE[dtype.name]


def is_bits(dtype: DType) -> bool:
    return dtype.name in _AS_BITS


@cache
def _float8_values(dtype: DType) -> np.ndarray:
    """The value of each of the 256 bit patterns."""
    finite = [dtype.from_ordinal(rank) for rank in range(dtype.ordinal(dtype.highest) + 1)]
    has_no_infinity = len(finite) == 127
    special = [np.nan] if has_no_infinity else [np.inf, np.nan, np.nan, np.nan]
    positive = np.array(finite + special, np.float32)
    return np.concatenate([positive, -positive])


def decode(stored: np.ndarray, dtype: DType) -> np.ndarray:
    """The values of stored elements: the array itself, or float32 for a dtype that is kept as bits."""
    if not is_bits(dtype):
        return stored
    if dtype.itemsize == 1:
        return _in_pieces(_float8_values(dtype).take, stored, np.float32)
    bits = stored.astype(np.uint32, order="C")
    bits <<= np.uint32(16)  # A bfloat16 is the upper half of a float32.
    return bits.view(np.float32)


def encode(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Round values to the nearest of `dtype`, ties to even, and store them."""
    if not is_bits(dtype):
        return values.astype(storage_of(dtype), copy=False)

    def bits_of(piece: np.ndarray) -> np.ndarray:
        piece = np.ascontiguousarray(piece, np.float32)
        return _bfloat16_bits(piece) if dtype.itemsize == 2 else _float8_bits(piece, dtype)

    return _in_pieces(bits_of, values, _AS_BITS[dtype.name])


def _in_pieces(
    convert: Callable[[np.ndarray], np.ndarray], array: np.ndarray, result_type: type
) -> np.ndarray:
    """Converts flat pieces, so that the temporary arrays of a large one stay small, in whatever order it lies."""
    if array.size <= _PIECE:
        return convert(array.reshape(-1)).reshape(array.shape)
    result, done = np.empty(array.size, result_type), 0
    for piece in np.nditer(array, ["external_loop", "buffered"], order="C", buffersize=_PIECE):
        converted = convert(np.asarray(piece))
        result[done : done + converted.size] = converted
        done += converted.size
    return result.reshape(array.shape)


def _bfloat16_bits(values: np.ndarray) -> np.ndarray:
    bits = values.view(np.uint32)
    # Just under half a step is added, or exactly half if the upper half is odd, so that ties go to even.
    is_odd = (bits >> np.uint32(16)) & np.uint32(1)
    rounded = (bits + (np.uint32(0x7FFF) + is_odd)) >> np.uint32(16)
    return np.where(np.isnan(values), _BFLOAT16_NAN, rounded).astype(np.uint16)


def _float8_bits(values: np.ndarray, dtype: DType) -> np.ndarray:
    """A size's bit pattern is the number of midpoints between the dtype's values that lie below it."""
    finite = _float8_values(dtype)[: dtype.ordinal(dtype.highest) + 1]
    overflow = finite[-1] + (finite[-1] - finite[-2]) / 2
    midpoints = np.append((finite[:-1] + finite[1:]) / 2, overflow)
    # The two differ only for a tie, and then the even one is taken.
    down = np.searchsorted(midpoints, np.abs(values), side="left")
    up = np.searchsorted(midpoints, np.abs(values), side="right")
    ranks = np.where(np.isnan(values), _FLOAT8_NAN, np.where(down % 2, up, down))
    return (ranks + _FLOAT8_SIGN * np.signbit(values)).astype(np.uint8)
