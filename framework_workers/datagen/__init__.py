"""Turns tensor specs into arrays. The spec and the key alone decide the bits."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from framework_workers.datagen.constraints import IN_ORDER, FlipChance
from framework_workers.datagen.draws import draw, raw_words
from framework_workers.datagen.storage import decode, encode, is_bits, storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import part_of

_ROW_BYTES = 8 * 509
"""The bytes in a row, as `digest` sums them. It is a prime number of 8-byte words, so that the same elements
in another order fall into other columns."""
_FIXED_KEY = "fixed"
"""The key of every tensor with the stat `fixed`, so that two of them with the same spec are equal."""
_BIT_GENERATOR = np.random.PCG64(0)
_RNG = np.random.Generator(_BIT_GENERATOR)


def stream(key: str) -> np.random.Generator:
    """The process's one generator, restarted at a state that `key` decides. Making a new one costs more."""
    seed = hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=32).digest()
    state: Any = {
        "state": int.from_bytes(seed[:16], "little"),
        "inc": int.from_bytes(seed[16:], "little") | 1,
    }
    _BIT_GENERATOR.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
    return _RNG


def generate(spec: TensorSpec, key: str) -> np.ndarray:
    """The tensor's stored elements (see `storage`), contiguous and in its shape."""
    dtype = spec.dtype
    if spec.size == 0:
        return np.empty(spec.shape, storage_of(dtype))
    if spec.elements is not None:
        return _written_out(spec)
    given = spec.constraints.given()
    rng = stream(_FIXED_KEY if "fixed" in given else key)
    stored = draw(spec, rng)
    for constraint in IN_ORDER:
        if constraint.stat in given:
            if constraint is FlipChance and "fixed" in given:  # Flips always depend on the key.
                rng = stream(key)
            values = decode(stored, dtype).reshape(spec.shape or (1,))
            stored = encode(constraint(dtype, spec.constraints, rng).apply(values), dtype)
    return stored.reshape(spec.shape)


def _written_out(spec: TensorSpec) -> np.ndarray:
    """The elements that the spec lists, or the one with which it is filled."""
    numpy_dtype = np.float32 if is_bits(spec.dtype) else storage_of(spec.dtype)
    with np.errstate(over="ignore"):
        stored = encode(np.array(spec.elements, numpy_dtype), spec.dtype)
    return stored.reshape(spec.shape) if stored.size == spec.size else np.full(spec.shape, stored[0])


def cotangent(dtype: DType, shape: tuple[int, ...], key: str) -> np.ndarray:
    """Stored weights for an output's gradient: 0.5 to 2 in size, of either sign.

    They have seven significant bits, so a rerun in any other precision gets the very same numbers.
    """
    size = math.prod(shape)
    if dtype.kind == "complex":
        return cotangent(part_of(dtype), (2 * size,), key).view(storage_of(dtype)).reshape(shape)
    # A random byte becomes the sign, the last bit of the exponent and the first six of the mantissa.
    bits = raw_words(stream(key), size, "i1").astype(f"i{dtype.itemsize}")
    shift = dtype.mantissa_bits - 6
    sign_bit = -(1 << (8 * dtype.itemsize - 1))  # Negative, because the integers are signed.
    exponent_of_one_half = -dtype.min_exponent << dtype.mantissa_bits
    bits <<= shift
    bits &= sign_bit | (0x7F << shift)
    bits |= exponent_of_one_half
    return bits.view(storage_of(dtype)).reshape(shape)


def digest(arrays: Iterable[np.ndarray]) -> int:
    """A checksum of the arrays' bytes, by which workers show that they used the same data."""
    checksum = 0
    for array in arrays:
        data = array.reshape(-1).view(np.uint8)
        whole_rows = data.size // _ROW_BYTES
        if whole_rows > 1:  # The CRC of the rows' sum costs less than that of all the rows.
            end = whole_rows * _ROW_BYTES
            rows = data[:end].view(np.uint64).reshape(whole_rows, -1)
            checksum = zlib.crc32(np.add.reduce(rows).data, checksum)
            data = data[end:]
        checksum = zlib.crc32(data.data, checksum)
    return checksum
