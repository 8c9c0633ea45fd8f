"""Independent elements inside their bounds, drawn a block at a time so that little extra memory is used.

Only exact or correctly rounded arithmetic is used, so every machine and numpy draws the same bits.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from framework_workers.datagen.storage import encode, storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import part_of
from framework_workers.spec.stats import FLOAT_REACH, BoolStats, ComplexStats, FloatStats, IntStats

BLOCK = 1 << 16


def draw(spec: TensorSpec, rng: np.random.Generator) -> np.ndarray:
    """A flat array of stored elements."""
    out = np.empty(spec.size, storage_of(spec.dtype))
    stats = spec.constraints
    if isinstance(stats, FloatStats):
        _floats(out, spec.dtype, stats, rng)
    elif isinstance(stats, IntStats):
        _integers(out, spec.dtype, stats, rng)
    elif isinstance(stats, BoolStats):
        _booleans(out, stats, rng)
    elif isinstance(stats, ComplexStats):
        _complex_numbers(out, spec.dtype, stats, rng)
    return out


def _complex_numbers(out: np.ndarray, dtype: DType, stats: ComplexStats, rng: np.random.Generator) -> None:
    parts = out.view(storage_of(part_of(dtype)))
    for first, part_stats in enumerate(parts_of(dtype, stats)):
        _floats(parts[first::2], part_of(dtype), part_stats, rng)


def parts_of(dtype: DType, stats: ComplexStats) -> list[FloatStats]:
    """The stats of the real parts, and of the imaginary ones."""
    return [
        FloatStats(min=None if given_min is None and low == -FLOAT_REACH else low, max=high)
        for (low, high), given_min in zip(stats.limits(dtype), (stats.real_min, stats.imag_min), strict=True)
    ]


def is_tailed(dtype: DType, stats: FloatStats) -> bool:
    """Without bounds of its own, a tensor gets mostly small values, and tails that reach out to the limits."""
    return not stats.is_normal and stats.min is None and stats.limits(dtype) == (-FLOAT_REACH, FLOAT_REACH)


def _floats(out: np.ndarray, dtype: DType, stats: FloatStats, rng: np.random.Generator) -> None:
    limits = stats.limits(dtype, open_ended=stats.is_normal)
    tailed = is_tailed(dtype, stats)
    bounds = None if tailed else limits
    for start in range(0, out.size, BLOCK):
        block = out[start : start + BLOCK]
        if stats.is_normal:
            block[:] = encode(_normal(block.size, stats, *limits, rng), dtype)
        elif dtype.itemsize > 2:
            _spread(raw_words(rng, block.size, f"i{dtype.itemsize}"), bounds, block)
        elif tailed or out.size > BLOCK // 4:  # Rounding to half precision is slow, and a table is not.
            _table(dtype, bounds).take(raw_words(rng, block.size, "u2"), out=block, mode="wrap")
        else:
            block[:] = encode(_spread(raw_words(rng, block.size, "i2"), bounds), dtype)
    if tailed and out.size >= 4:
        _plant_tails(out, dtype, rng)


def _plant_tails(out: np.ndarray, dtype: DType, rng: np.random.Generator) -> None:
    """Puts one value above 6 and one below -6, so that even a small tensor reaches clamps such as relu6's."""
    place, distance, above, below = rng.random(4).tolist()
    high_index = int(place * out.size)
    low_index = (high_index + 1 + int(distance * (out.size - 1))) % out.size
    out[high_index], out[low_index] = encode(np.array([6.25 + 1.75 * above, -6.25 - 1.75 * below]), dtype)


def raw_words(rng: np.random.Generator, count: int, dtype: str) -> np.ndarray:
    """Uniform integers, straight from the generator's bits. `dtype` is a numpy code such as `i4`."""
    itemsize = int(dtype[1])
    words_of_64_bits = (count * itemsize + 7) // 8
    return rng.bit_generator.random_raw(words_of_64_bits).view(dtype)[:count]


@lru_cache(maxsize=64)
def _table(dtype: DType, bounds: tuple[float, float] | None) -> np.ndarray:
    """The stored value for each 16-bit word."""
    return encode(_spread(np.arange(1 << 16, dtype=np.uint16).view(np.int16), bounds), dtype)


def _spread(
    words: np.ndarray, bounds: tuple[float, float] | None, out: np.ndarray | None = None
) -> np.ndarray:
    """Turns signed words into floats. It works in place, for speed."""
    unit = np.empty(words.size, np.float32) if out is None else out
    unit[:] = words
    unit += 0.5  # Symmetric about zero, and never zero.
    unit *= 2.0 ** (1 - 8 * words.itemsize)
    return spread_evenly(unit, bounds)


def spread_evenly(unit: np.ndarray, bounds: tuple[float, float] | None) -> np.ndarray:
    """Turns each u, which is uniform in (-1, 1), into one that is uniform between the bounds, in place.

    Without bounds it becomes 2u + 6u^5: three in five lie within 2 of zero.
    """
    if bounds is not None:
        low, high = bounds
        unit *= high / 2 - low / 2
        unit += high / 2 + low / 2
        return unit.clip(low, high, out=unit)
    factor = unit * unit
    factor *= factor
    factor *= 6
    factor += 2
    unit *= factor
    return unit


def _normal(count: int, stats: FloatStats, low: float, high: float, rng: np.random.Generator) -> np.ndarray:
    mean, std = moments(stats, low, high)
    return np.clip(rng.standard_normal(count) * std + mean, low, high)


def moments(stats: FloatStats, low: float, high: float) -> tuple[float, float]:
    """The mean and the deviation of normal values, with a missing one filled in."""
    std = min(1.0, high / 4 - low / 4) if stats.std is None else stats.std
    mean = stats.mean
    if mean is None:
        bounded = stats.max is not None and (stats.min is not None or stats.positive)
        nearest_to_zero = min(max(0.0, low + 3 * std), high - 3 * std)  # Three deviations inside the limits.
        mean = low / 2 + high / 2 if bounded else nearest_to_zero
    return mean, std


def _integers(out: np.ndarray, dtype: DType, stats: IntStats, rng: np.random.Generator) -> None:
    low, high = stats.limits(dtype, out.size)
    skip_zero = stats.nonzero and low <= 0 < high
    if skip_zero:  # Draw from one value fewer, then move those from zero on up by one.
        high -= 1
    for start in range(0, out.size, BLOCK):
        block = out[start : start + BLOCK]
        block[:] = rng.integers(low, high, block.size, dtype=out.dtype.type)
        if skip_zero:
            block += block >= 0


def _booleans(out: np.ndarray, stats: BoolStats, rng: np.random.Generator) -> None:
    if stats.all_true or stats.all_false:
        out[:] = stats.all_true
    elif stats.true_ratio is None:
        out[:] = rng.integers(0, 2, out.size, dtype=np.bool_)
    else:
        out[:] = choose(out.size, stats.true_ratio, rng)


def choose(size: int, ratio: float, rng: np.random.Generator) -> np.ndarray:
    """A flat mask in which that share of the elements, to the nearest one, is true."""
    mask = np.zeros(size, np.bool_)
    mask[: round(size * ratio)] = True
    rng.shuffle(mask)
    return mask
