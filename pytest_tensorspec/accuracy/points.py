"""The inputs at which a function is tried. All are finite, and are held as float64."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DTYPES, DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64

_SAMPLE = 2048
"""Random values in each of three ranges."""
_NEIGHBOURS = 48
"""Of each of the worst points, in one round of refining."""


def every_value(dtype: DType) -> np.ndarray:
    """Of a dtype of 16 bits."""
    return _as_inputs(decode(np.arange(1 << 16, dtype=np.uint16).view(storage_of(dtype)), dtype), dtype)


def first_points(dtype: DType, random: np.random.Generator) -> np.ndarray:
    """A wide dtype gets every bfloat16 value too, since a random sample misses narrow bands."""
    if dtype.itemsize == 2:
        return every_value(dtype)
    sizes = [
        random.uniform(0, 4, _SAMPLE),
        2.0 ** random.uniform(-12, 12, _SAMPLE),
        2.0 ** random.uniform(dtype.min_exponent, math.log2(dtype.highest), _SAMPLE),
    ]
    sample = np.concatenate(sizes) * random.choice([-1, 1], 3 * _SAMPLE)
    edges = _boundaries(dtype)
    return _as_inputs(np.concatenate([every_value(DTYPES["bfloat16"]), sample, edges, -edges]), dtype)


def _boundaries(dtype: DType) -> np.ndarray:
    """Where functions have zeros, poles and branches, and where squares and exponentials leave the range."""
    limits = [each for wide in (FLOAT32, FLOAT64) for each in (wide.highest, wide.smallest_normal, wide.eps)]
    centres = [*(np.arange(1, 13) / 2), *(np.arange(1, 9) * math.pi / 2), math.e, 20.0, *limits]
    centres += [each for limit in limits for each in (math.sqrt(limit), abs(math.log(limit)))]
    steps = np.concatenate([np.arange(-2, 3) * dtype.eps, np.arange(-4, 5) / 512])
    with np.errstate(all="ignore"):
        return np.append(np.outer(centres, 1 + steps), dtype.smallest_normal * dtype.eps)


def around(centres: np.ndarray, dtype: DType, random: np.random.Generator) -> np.ndarray:
    """Neighbours at every distance from an ulp to an eighth."""
    shape = (len(centres), _NEIGHBOURS)
    shares = 2.0 ** random.uniform(-dtype.mantissa_bits, -3, shape) * random.choice([-1, 1], shape)
    with np.errstate(all="ignore"):
        return _as_inputs((centres[:, None] * (1 + shares)).reshape(-1), dtype)


def rounded(values: np.ndarray, dtype: DType) -> np.ndarray:
    with np.errstate(all="ignore"):
        return decode(encode(values, dtype), dtype).astype(np.float64)


def _as_inputs(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Sorted, each once. Zero is there with one sign."""
    values = rounded(values, dtype)
    return np.unique(values[np.isfinite(values)] + 0.0)
