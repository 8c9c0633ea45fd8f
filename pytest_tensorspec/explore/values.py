"""The values at which kernels go wrong, as far as a dtype alone tells."""

from __future__ import annotations

import math
from functools import cache
from random import Random
from typing import Any

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.spec import DType
from framework_workers.spec.dtypes import part_of, widened

RECIPES = {"ordinary": 3, "among": 5, "alone": 3, "scaled": 3, "ties": 2, "mixed": 4}
"""Each way to choose a tensor's values, with its weight.

`among` puts one special value among ordinary ones, `alone` fills the tensor with it, and `mixed` fills it with
several. `scaled` makes all values large or tiny, and `ties` repeats a few small numbers.
"""
_PATTERN_LENGTH = 67
"""A longer tensor repeats its pattern. A prime, so that each value meets every lane of a vector."""

_Groups = tuple[tuple[Any, ...], ...]


@cache
def special_values(dtype: DType) -> _Groups:
    """In groups that are equally likely. Subnormals are left out, since XLA flushes them."""
    if dtype.kind == "bool":
        return ((False,), (True,))
    return _special_integers(dtype) if dtype.kind == "int" else _special_floats(dtype)


def _special_integers(dtype: DType) -> _Groups:
    top, bits = int(dtype.highest), 8 * dtype.itemsize
    shift_counts = [bits // 2 + 1, bits - 1, bits, 100]
    # float32, int32 and float64 cannot hold the first three. The others lie where sums and squares overflow.
    large = [2**24 + 1, 2**31, 2**53 + 1, top // 2 + 1, math.isqrt(top)]
    sizes = [[0], [1], [2, 3, 5, 7], shift_counts, large, [top, top - 1]]
    groups = [[sign * size for size in group for sign in (1, -1)] for group in sizes]
    groups += [[int(dtype.lowest)], [-1]]
    in_range = [tuple(value for value in group if dtype.lowest <= value <= top) for group in groups]
    return tuple(group for group in in_range if group)


def _special_floats(dtype: DType) -> _Groups:
    top, least = dtype.highest, dtype.smallest_normal
    exp_overflows = math.log(top)
    small = [1.0, 0.5, 1.5, 2.0, 2.5, 3.0, 6.0, 1 - dtype.eps / 2, 1 + dtype.eps]
    saturating = [20.0, 50.0, 100.0, 1000.0, math.floor(exp_overflows), math.ceil(exp_overflows) + 1]
    huge = [top, top / 256, 2 * math.sqrt(top), 2 / dtype.eps]
    tiny = [4 * least, math.sqrt(least) / 2, dtype.eps / 4, 1e-3]
    groups = [
        tuple(sign * size for size in sizes for sign in (1.0, -1.0) if size <= top)
        for sizes in ([0.0], small, saturating, huge, tiny)
    ]
    groups.append((math.nan,))
    if dtype.name != "float8_e4m3fn":  # That dtype has no infinity.
        groups += [(math.inf,), (-math.inf,)]
    return tuple(groups)


def special(dtype: DType, rng: Random) -> Any:
    if dtype.kind == "complex":
        moderate = special_values(part_of(dtype))[:3]  # Zeros, small values and saturating ones.
        real = rng.choice(rng.choice(moderate))
        imaginary = rng.choice(rng.choice(moderate))
        return complex(real, imaginary)
    return rng.choice(rng.choice(special_values(dtype)))


def recipe(rng: Random) -> str:
    return rng.choice([name for name, weight in RECIPES.items() for _ in range(weight)])


def scale(dtype: DType, rng: Random) -> float:
    """A factor for ordinary values that keeps them well inside the dtype's range."""
    roots = [math.sqrt(dtype.highest), math.sqrt(dtype.smallest_normal)]
    factors = [4.0, 16.0, 128.0, 2.0**-10, 2.0**-20, *roots]
    safe = [factor for factor in factors if 8 * dtype.smallest_normal < factor < dtype.highest / 64]
    return rng.choice(safe or [1.0])


def _fill_from(values: np.ndarray, choices: list[Any], rng: Random) -> None:
    pattern = [rng.choice(choices) for _ in range(min(values.size, _PATTERN_LENGTH))]
    values[:] = np.resize(np.array(pattern, values.dtype), values.size)


def changed(ordinary: np.ndarray, dtype: DType, how: str, rng: Random) -> np.ndarray:
    """Flat values in the widest dtype of their kind, made from ordinary ones by a recipe."""
    values = ordinary.reshape(-1).astype(storage_of(widened(dtype)))
    if not values.size:
        return values
    if how == "among":
        value = special(dtype, rng)
        for _ in range(rng.choice([1, 1, 2, 3])):
            values[rng.randrange(values.size)] = value
    elif how == "alone":
        values[:] = special(dtype, rng)
    elif how == "mixed":
        few = [special(dtype, rng) for _ in range(rng.choice([2, 4, 12]))]
        _fill_from(values, few, rng)
    elif how == "scaled" and dtype.inexact:
        values *= scale(dtype, rng)
    elif how == "scaled" and dtype.kind == "int":
        values[:] = [rng.randint(0, min(int(dtype.highest), 1 << rng.choice([3, 6, 30, 62]))) for _ in values]
    elif how == "ties":
        few = [0, 1] if dtype.lowest == 0 else rng.choice([[0, 1], [-1, 0, 1], [1, 2], [-2, 2, 3]])
        _fill_from(values, few, rng)
    return values
