"""Makes a tensor in one piece, from one stream of random numbers. Small tensors are made so."""

from __future__ import annotations

import hashlib
from typing import Any

import numpy as np

from framework_workers.datagen.constraints import IN_ORDER, FlipChance
from framework_workers.datagen.draws import draw, raw_words
from framework_workers.datagen.storage import decode, encode, is_bits, storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import part_of

FIXED_KEY = "fixed"
"""The key of every tensor with the stat `fixed`, so that two of them with the same spec are equal."""
_RNG = np.random.Generator(np.random.PCG64(0))


def stream(key: str) -> np.random.Generator:
    """The process's one generator, restarted at a state that `key` decides. Making a new one costs more."""
    return restarted(_RNG, key)


def restarted(rng: np.random.Generator, key: str) -> np.random.Generator:
    seed = hashlib.blake2b(key.encode("utf-8", "surrogatepass"), digest_size=32).digest()
    state: Any = {
        "state": int.from_bytes(seed[:16], "little"),
        "inc": int.from_bytes(seed[16:], "little") | 1,
    }
    rng.bit_generator.state = {"bit_generator": "PCG64", "state": state, "has_uint32": 0, "uinteger": 0}
    return rng


def generate_at_once(spec: TensorSpec, key: str) -> np.ndarray:
    dtype = spec.dtype
    if spec.size == 0:
        return np.empty(spec.shape, storage_of(dtype))
    if spec.elements is not None:
        return written_out(spec)
    given = spec.constraints.given()
    rng = stream(FIXED_KEY if "fixed" in given else key)
    stored = draw(spec, rng)
    for constraint in IN_ORDER:
        if constraint.stat in given:
            if constraint is FlipChance and "fixed" in given:  # Flips always depend on the key.
                rng = stream(key)
            values = decode(stored, dtype).reshape(spec.shape or (1,))
            stored = encode(constraint(dtype, spec.constraints, rng).apply(values), dtype)
    return stored.reshape(spec.shape)


def written_out(spec: TensorSpec) -> np.ndarray:
    """The elements that the spec lists, or the one with which it is filled."""
    numpy_dtype = np.float32 if is_bits(spec.dtype) else storage_of(spec.dtype)
    with np.errstate(over="ignore"):
        stored = encode(np.array(spec.elements, numpy_dtype), spec.dtype)
    return stored.reshape(spec.shape) if stored.size == spec.size else np.full(spec.shape, stored[0])


def draw_weights(out: np.ndarray, dtype: DType, rng: np.random.Generator) -> None:
    """Fills the flat `out` with a cotangent's elements."""
    dtype = part_of(dtype)
    bits = out.view(f"i{dtype.itemsize}")
    # A random byte becomes the sign, the last bit of the exponent and the first six of the mantissa.
    bits[:] = raw_words(rng, bits.size, "i1")
    shift = dtype.mantissa_bits - 6
    sign_bit = -(1 << (8 * dtype.itemsize - 1))  # Negative, because the integers are signed.
    exponent_of_one_half = -dtype.min_exponent << dtype.mantissa_bits
    bits <<= shift
    bits &= sign_bit | (0x7F << shift)
    bits |= exponent_of_one_half
