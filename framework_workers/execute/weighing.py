"""Weighs each element's error against its own budget. The same arithmetic serves the host and the GPU.

For results `a` and `b`, an element's budget is `unit * max(|b|, scale) + floor`, and its `z` is `a - b` over that.
Its `y` is `unit * b` over the budget: near 1 in size where the element is well determined, and near 0 where it
is small by cancellation. A result that is too large by `k` units throughout has `z = k * y`, so the slope of `z`
against `y` is the bias.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute.metrics import Stored

STRETCH = 16
"""Neighbouring elements whose bias is also taken by itself. A row or a tile that is off holds such a stretch."""
_STANDARD_ERRORS = 3
"""A bias counts only by what it has beyond so many of its standard errors."""
_LEAST_SCATTER = 0.25
"""The scatter of `z` that correct rounding alone gives."""
_LEAST_INFORMATION = 0.4
"""The sum of `y * y` below which a stretch says nothing of a bias."""
_ROUNDED = 1.1
"""Units. Correct rounding leaves an element at most 1 from the truth."""
_IN_FLOAT32 = 2.0**-16
"""The share of its scale by which an element that is computed in float32 may be off."""
_LARGEST_Z = 1e12
"""So that sums of squares stay finite."""
_BLOCK = 1 << 14


@dataclass(frozen=True, slots=True)
class Budget:
    unit: float
    floor: float
    stretch_bias: float
    """A stretch with more bias is left out of `Weighed.calm_error`."""
    outlier: float
    """An element with a larger `|z|` counts toward `Weighed.largest_outlier`."""


@dataclass(frozen=True, slots=True)
class Weighed:
    """Over the elements that are finite on both sides. The first four are maxima, and the rest sums."""

    worst: float = 0.0
    """The largest `|z|`."""
    stretch_bias: float = 0.0
    largest_outlier: float = 0.0
    """As `|a - b|`."""
    worst_stray: float = 0.0
    """The largest error in units of the element's own size, with only float32's rounding of its scale allowed."""
    count: float = 0.0
    """The elements that are not zero on both sides."""
    zz: float = 0.0
    zy: float = 0.0
    yy: float = 0.0
    calm_count: float = 0.0
    calm_sum: float = 0.0
    """These two are the count and the sum of `|z|` outside the biased stretches."""
    residue: float = 0.0
    """What is left of `zz` once each stretch's own bias is taken out."""
    strays: float = 0.0
    """The elements that are further off than correct rounding would leave them."""
    zero_signs: float = 0.0
    """The zeros whose signs differ."""

    @classmethod
    def of_parts(cls, parts: Iterable[tuple[Sequence[float], Sequence[float]]]) -> Weighed:
        """From the maxima and the sums of each part of the tensors."""
        maxima, sums = [0.0] * 4, [0.0] * 9
        for part_maxima, part_sums in parts:
            maxima = [max(first, float(second)) for first, second in zip(maxima, part_maxima, strict=True)]
            sums = [first + float(second) for first, second in zip(sums, part_sums, strict=True)]
        return cls(*maxima, *sums)

    @property
    def mean(self) -> float:
        """The root mean square of `z`."""
        return math.sqrt(self.zz / max(self.count, 1))

    @property
    def mean_without_worst(self) -> float:
        return math.sqrt(max(self.zz - self.worst**2, 0) / max(self.count - 1, 1))

    @property
    def scatter(self) -> float:
        """The mean error without the stretches' biases, less what chance adds to that of a few elements."""
        count = max(self.count, 1)
        return math.sqrt(max(self.residue, 0) / count) / (1 + 2 / math.sqrt(count))

    @property
    def calm_error(self) -> float:
        return self.calm_sum / max(self.calm_count, 1)

    @property
    def slope(self) -> float:
        """By how many units `a` is too large throughout."""
        return self.zy / self.yy if self.yy else 0.0

    @property
    def bias(self) -> float:
        """The size of the slope, less what chance explains."""
        if self.yy < 2:
            return 0.0
        scatter = math.sqrt(max(self.zz - self.slope * self.zy, 0) / max(self.count - 1, 1))
        return max(abs(self.slope) - _STANDARD_ERRORS * scatter / math.sqrt(self.yy), 0.0)


def weigh_stretches(
    xp: Any,
    total: Callable[[Any], Any],
    a: Sequence[Any],
    b: Sequence[Any],
    scale: Any,
    budget: Sequence[Any],
) -> tuple[list[Any], list[Any]]:
    """What `Weighed` takes the maxima and the sums of, in the array functions `xp`.

    `a` and `b` are a real array, or the two parts of a complex one. All are finite, and their last axis is a
    stretch, which `total` sums.
    """
    unit, floor, stretch_limit, outlier_limit = budget
    zeros, ones = xp.zeros_like(scale), xp.ones_like(scale)

    def size_of(parts: Sequence[Any]) -> Any:
        return xp.abs(parts[0]) if len(parts) == 1 else xp.hypot(*parts)

    size, apart = size_of(b), size_of([ours - theirs for ours, theirs in zip(a, b, strict=True)])
    allowed = unit * xp.maximum(size, scale) + floor
    z = [
        xp.clip((ours - theirs) / allowed, -_LARGEST_Z, _LARGEST_Z) for ours, theirs in zip(a, b, strict=True)
    ]
    y = [theirs / allowed * unit for theirs in b]
    # Paddle's `==` holds for any two floats that are within 1e-8 of each other.
    size_of_z, is_zero = size_of(z), (size <= 0) & (apart <= 0)
    zz, zy, yy = (
        total(
            sum(
                (first * second for first, second in zip(left[1:], right[1:], strict=True)),
                left[0] * right[0],
            )
        )
        for left, right in ((z, z), (z, y), (y, y))
    )
    count = total(xp.where(is_zero, zeros, ones))
    zero_signs = total(xp.where(is_zero & ((ones / a[0]) * (ones / b[0]) < 0), ones, zeros))

    none = xp.zeros_like(yy)
    information = xp.maximum(yy, none + _LEAST_INFORMATION)
    slope = zy / information
    scatter = xp.sqrt(xp.maximum((zz - slope * zy) / (STRETCH - 1), none + _LEAST_SCATTER**2))
    bias = xp.where(
        yy > _LEAST_INFORMATION, xp.abs(slope) - _STANDARD_ERRORS * scatter / xp.sqrt(information), none
    )
    calm = [xp.where(bias > stretch_limit, none, each) for each in (count, total(size_of_z))]
    outliers = xp.where(size_of_z > outlier_limit, apart, zeros)
    stray = xp.clip(apart / (unit * size + _IN_FLOAT32 * scale + floor), 0.0, _LARGEST_Z)
    strays = total(xp.where(stray > _ROUNDED, ones, zeros))
    return [size_of_z, bias, outliers, stray], [count, zz, zy, yy, *calm, zz - slope * zy, strays, zero_signs]


def weigh(a: Stored, b: Stored, scale: Stored | None, budget: Budget) -> Weighed:
    """On the host, a block at a time."""
    narrow = all(each.dtype.mantissa_bits <= 23 for each in (a, b, scale) if each)
    work = np.dtype(np.float32 if narrow else np.float64)
    ones = np.ones(STRETCH, work)
    limits = [work.type(each) for each in (budget.unit, budget.floor, budget.stretch_bias, budget.outlier)]

    def of_block(start: int) -> tuple[list[float], list[float]]:
        ours, theirs = _block(a, start, work), _block(b, start, work)
        finite = np.isfinite(ours).all(axis=0) & np.isfinite(theirs).all(axis=0)
        if not finite.all():
            ours, theirs = np.where(finite, ours, 0), np.where(finite, theirs, 0)
        sizes = _block(scale, start, work)[0] if scale else np.zeros_like(ours[0])
        maxima, sums = weigh_stretches(np, lambda each: each @ ones, list(ours), list(theirs), sizes, limits)
        return [each.max() for each in maxima], [each.sum() for each in sums]

    with np.errstate(all="ignore"):
        return Weighed.of_parts(map(of_block, range(0, a.array.size, _BLOCK)))


def _block(stored: Stored, start: int, work: np.dtype) -> np.ndarray:
    """Its axes are the part of a number, the stretch and the element. Zeros fill the last stretch."""
    values = decode(stored.array.reshape(-1)[start : start + _BLOCK], stored.dtype)
    parts = (values.real, values.imag) if stored.dtype.kind == "complex" else (values,)
    block = np.zeros((len(parts), -(-values.size // STRETCH) * STRETCH), work)
    for row, part in zip(block, parts, strict=True):
        row[: values.size] = part
    return block.reshape(len(parts), -1, STRETCH)
