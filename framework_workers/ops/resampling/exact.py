"""What resizing, sampling and padding an image mean."""

from __future__ import annotations

import itertools
import math
from fractions import Fraction
from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.backends.exact.numbers import real
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.ops.pooling.exact import adaptive_avg_pool
from framework_workers.ops.resampling.conventions import Resize, pad_widths, resize
from framework_workers.ops.resampling.formulas import selected
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.spec import Unsupported

by_formula("nn.pixel_shuffle", "nn.pixel_unshuffle", "nn.channel_shuffle", "nn.temporal_shift")


def _kernel(distance: Fraction, *, is_cubic: bool) -> Fraction:
    """A pixel's weight: a triangle, or Keys' cubic with a = -3/4."""
    if not is_cubic:
        return 1 - distance
    if distance <= 1:
        return (5 * distance - 9) * distance**2 / 4 + 1
    return -3 * (distance - 1) * (distance - 2) ** 2 / 4


def _resized(x: Array, axis: int, plan: Resize) -> Array:
    length, size, is_cubic = plan.lengths[axis - 2], plan.sizes[axis - 2], plan.mode == "bicubic"
    if plan.align_corners:
        ratio = Fraction(length - 1, max(size - 1, 1))
    else:
        ratio = 1 / Fraction(plan.scales[axis - 2]) if plan.scales else Fraction(length, size)
    shift, reach = Fraction(0 if plan.align_corners or plan.from_origin else 1, 2), 1 + is_cubic

    def sample(position: Fraction) -> Array:
        sources = range(math.floor(position) + 1 - reach, math.floor(position) + 1 + reach)
        weights = [_kernel(abs(source - position), is_cubic=is_cubic) for source in sources]
        terms = [
            x[min(max(source, 0), length - 1)] * (real(weight.numerator) / weight.denominator)
            for source, weight in zip(sources, weights, strict=True)
        ]
        return sum(terms[1:], terms[0])

    x = xp.moveaxis(x, axis, 0)
    return xp.moveaxis(xp.stack([sample((at + shift) * ratio - shift) for at in range(size)]), 0, axis)


@defines("nn.interpolate", "nn.upsample")
def interpolate(
    x: Array,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool,
    align_mode: Any,
    data_format: Any,
    recompute_scale_factor: bool | None = None,
) -> Array:
    options = mode, align_corners, align_mode, data_format, recompute_scale_factor
    plan = resize(x.shape, size, scale_factor, *options, antialias=False)
    x = xp.moveaxis(x, plan.axis, 1)
    if plan.mode == "nearest":
        return xp.moveaxis(selected(xp, x, plan.nearest()), 1, plan.axis)
    if plan.antialias or not x.dtype.inexact:
        raise Unsupported("antialiasing, and the rounding of a weighted mean of integers, are not defined")
    if plan.mode == "area":
        return xp.moveaxis(adaptive_avg_pool(x, plan.sizes), 1, plan.axis)
    for axis in range(2, x.ndim):
        x = _resized(x, axis, plan)
    return xp.moveaxis(x, 1, plan.axis)


def _source(position: int, length: int, mode: str) -> int:
    """The pixel that a position outside the image repeats. For a constant, that is one past the end."""
    if mode == "reflect":
        period = max(2 * length - 2, 1)
        return min(position % period, -position % period)
    if mode == "circular":
        return position % length
    if mode == "replicate":
        return min(max(position, 0), length - 1)
    return position if 0 <= position < length else length


@defines("nn.pad")
@defines("nn.zeropad2d", rename={"padding": "pad"})
def pad(
    x: Array,
    pad: Any,
    data_format: str | None,
    mode: str = "constant",
    value: Any = 0,
    pad_from_left_axis: bool = True,
) -> Array:
    for axis, (before, after) in enumerate(pad_widths(x.ndim, pad, mode, data_format, pad_from_left_axis)):
        x = xp.moveaxis(x, axis, 0)
        sources = [_source(at, len(x), mode) for at in range(-before, len(x) + after)]
        x = xp.concatenate([x, xp.full((1, *x.shape[1:]), number(value), x.dtype)])
        x = xp.moveaxis(x[xp.asarray(sources, xp.int64)], 0, axis)
    return x


@defines("nn.affine_grid")
def affine_grid(theta: Array, out_shape: Any, align_corners: bool) -> Array:
    lengths = ints(out_shape)[2:]
    coordinates = [
        ((2 * xp.arange(n) + 1 - n) / max(n - align_corners, 1)).reshape(-1, *[1] * (len(lengths) - axis - 1))
        for axis, n in enumerate(lengths)
    ]
    points = xp.stack([xp.broadcast_to(each, lengths) for each in (*coordinates[::-1], xp.ones(()))], -1)
    return xp.einsum("...k,njk->n...j", xp.astype(points, theta.dtype), theta)


def _pixel_positions(grid: Array, length: int, padding_mode: str, align_corners: bool) -> Array:
    span = length - align_corners
    offsets = (grid + 1) * span / 2
    if padding_mode == "reflection" and span:
        offsets = abs(offsets - 2 * span * xp.rint(offsets / (2 * span)))
    positions = offsets - (not align_corners) / 2
    return positions if padding_mode == "zeros" else xp.clip(positions, 0, length - 1)


@defines("nn.grid_sample")
def grid_sample(x: Array, grid: Array, mode: str, padding_mode: str, align_corners: bool) -> Array:
    if mode not in ("bilinear", "nearest") or padding_mode not in ("zeros", "border", "reflection"):
        raise Unsupported(f"the mode {mode} with the padding {padding_mode} is not defined here")
    neighbours = []  # For each axis: the pixels around each sample, and their weights.
    for length, coordinate in zip(x.shape[2:], xp.moveaxis(grid, -1, 0)[::-1], strict=True):
        at = _pixel_positions(coordinate, length, padding_mode, align_corners)
        left = xp.floor(at)
        taps = (
            [(xp.rint(at), 1 + 0 * left)]
            if mode == "nearest"
            else [(left, left + 1 - at), (left + 1, at - left)]
        )
        neighbours.append([(xp.astype(pixel, xp.int64), weight, length) for pixel, weight in taps])
    x, batch = xp.moveaxis(x, 1, -1), xp.arange(len(x)).reshape(-1, *[1] * (x.ndim - 2))
    out = xp.zeros((), x.dtype)
    for corner in itertools.product(*neighbours):
        weight = math.prod(xp.where((pixel >= 0) & (pixel < n), each, 0) for pixel, each, n in corner)
        out = out + x[(batch, *(xp.clip(pixel, 0, n - 1) for pixel, _, n in corner))] * weight[..., None]
    return xp.moveaxis(out, -1, 1)
