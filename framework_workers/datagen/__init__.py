"""Turns tensor specs into arrays. The spec and the key alone decide the bits."""

from __future__ import annotations

import hashlib
import math
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from framework_workers.datagen.constraints import IN_ORDER
from framework_workers.datagen.draws import draw, raw_words
from framework_workers.datagen.storage import decode, encode, is_bits, storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import part_of

_ROW = 8 * 509
"""Bytes. A prime number of words, so that elements in another order fall into other columns."""
_BITS = np.random.PCG64(0)
_RNG = np.random.Generator(_BITS)


def stream(key: str) -> np.random.Generator:
    """The process's one generator, restarted at a state that `key` decides. Making a new one costs more."""
    seed = hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=32).digest()
    state: Any = {
        "state": int.from_bytes(seed[:16], "little"),
        "inc": int.from_bytes(seed[16:], "little") | 1,
    }
    _BITS.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
    return _RNG


def generate(spec: TensorSpec, key: str) -> np.ndarray:
    """The tensor's stored elements (see `storage`), contiguous and in its shape."""
    dtype = spec.dtype
    if spec.size == 0:
        return np.empty(spec.shape, storage_of(dtype))
    if spec.elements is not None:
        with np.errstate(over="ignore"):
            listed = encode(
                np.array(spec.elements, np.float32 if is_bits(dtype) else storage_of(dtype)), dtype
            )
        return listed.reshape(spec.shape) if listed.size == spec.size else np.full(spec.shape, listed[0])
    rng = stream(key)
    stored = draw(spec, rng)
    given = spec.constraints.given()
    for constraint in IN_ORDER:
        if constraint.stat in given:
            values = decode(stored, dtype).reshape(spec.shape or (1,))
            stored = encode(constraint(dtype, spec.constraints, rng).apply(values), dtype)
    return stored.reshape(spec.shape)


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
    bits <<= shift
    bits &= -(1 << 8 * dtype.itemsize - 1) | 127 << shift
    bits |= -dtype.min_exponent << dtype.mantissa_bits
    return bits.view(storage_of(dtype)).reshape(shape)


def digest(arrays: Iterable[np.ndarray]) -> int:
    """A checksum of the arrays' bytes, by which workers show that they used the same data."""
    checksum = 0
    for array in arrays:
        data = array.reshape(-1).view(np.uint8)
        if (whole := data.size - data.size % _ROW) > _ROW:  # Adding rows up costs less than their CRC.
            rows = data[:whole].view(np.uint64).reshape(-1, _ROW // 8)
            checksum, data = zlib.crc32(np.add.reduce(rows).data, checksum), data[whole:]
        checksum = zlib.crc32(data.data, checksum)
    return checksum
