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
"""Each way to choose a tensor's values, with its weight."""


@cache
def special_values(dtype: DType) -> tuple[tuple[Any, ...], ...]:
    """In groups that are equally likely. Subnormals are left out, since XLA flushes them."""
    if dtype.kind == "bool":
        return ((False,), (True,))
    top = dtype.highest
    if dtype.kind == "int":
        bits = 8 * dtype.itemsize
        wide = [2**24 + 1, 2**31, 2**53 + 1, int(top) // 2 + 1, math.isqrt(int(top))]
        groups = [[0], [1], [2, 3, 5, 7], [bits // 2 + 1, bits - 1, bits, 100], wide, [top, top - 1]]
        groups = [[sign * each for each in group for sign in (1, -1)] for group in groups]
        groups += [[dtype.lowest], [-1]]
        kept = (tuple(int(each) for each in group if dtype.lowest <= each <= top) for group in groups)
        return tuple(filter(None, kept))
    least, overflow = dtype.smallest_normal, math.log(top)
    groups = [
        [0.0],
        [1.0, 0.5, 1.5, 2.0, 2.5, 3.0, 6.0, 1 - dtype.eps / 2, 1 + dtype.eps],
        [20.0, 50.0, 100.0, 1000.0, math.floor(overflow), math.ceil(overflow) + 1],
        [top, top / 256, 2 * math.sqrt(top), 2 / dtype.eps],
        [4 * least, math.sqrt(least) / 2, dtype.eps / 4, 1e-3],
    ]
    signed = [tuple(sign * x for x in group for sign in (1.0, -1.0) if x <= top) for group in groups]
    return (*signed, (math.nan,), *([] if "fn" in dtype.name else [(math.inf,), (-math.inf,)]))


def special(dtype: DType, rng: Random) -> Any:
    if dtype.kind == "complex":
        real, imaginary = (rng.choice(rng.choice(special_values(part_of(dtype))[:3])) for _ in range(2))
        return complex(real, imaginary)
    return rng.choice(rng.choice(special_values(dtype)))


def recipe(rng: Random) -> str:
    return rng.choice([name for name, weight in RECIPES.items() for _ in range(weight)])


def scale(dtype: DType, rng: Random) -> float:
    factors = [
        4.0,
        16.0,
        128.0,
        2.0**-10,
        2.0**-20,
        math.sqrt(dtype.highest),
        math.sqrt(dtype.smallest_normal),
    ]
    return rng.choice(
        [each for each in factors if 8 * dtype.smallest_normal < each < dtype.highest / 64] or [1.0]
    )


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
        values[:] = np.resize(
            np.array([rng.choice(few) for _ in range(min(values.size, 67))], values.dtype), values.size
        )
    elif how == "scaled" and dtype.inexact:
        values *= scale(dtype, rng)
    elif how == "scaled" and dtype.kind == "int":
        values[:] = [rng.randint(0, min(int(dtype.highest), 1 << rng.choice([3, 6, 30, 62]))) for _ in values]
    elif how == "ties":
        few = [0, 1] if dtype.lowest == 0 else rng.choice([[0, 1], [-1, 0, 1], [1, 2], [-2, 2, 3]])
        values[:] = np.resize([rng.choice(few) for _ in range(min(values.size, 67))], values.size)
    return values
