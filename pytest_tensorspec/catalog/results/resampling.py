"""The shapes of resized and padded tensors."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.resampling.conventions import pad_widths
from framework_workers.ops.shared.windows import per_axis
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import leaves
from pytest_tensorspec.catalog.results.common import (
    Shape,
    lengths,
    plain,
)
from pytest_tensorspec.catalog.results.convolution import channels_at, image


def resized(x: TensorSpec, size: Any, scale_factor: Any, data_format: Any) -> Shape:
    axis, rank = channels_at(data_format, x.ndim), x.ndim - 2
    if size is None:
        factors = list(map(float, leaves(plain(scale_factor))))
        spatial = x.shape[2:] if axis == 1 else x.shape[1:-1]
        size = [old * factor for old, factor in zip(spatial, factors * (rank // len(factors)), strict=True)]
    return image(x.shape[0], x.shape[axis], per_axis(plain(size), rank), axis)


def affine_grid(out_shape: Any) -> Shape:
    batch, _, *spatial = lengths(out_shape)
    return batch, *spatial, len(spatial)


def _widened(x: TensorSpec, widths: Any) -> Shape:
    return tuple(old + before + after for old, (before, after) in zip(x.shape, widths, strict=True))


def padded(x: TensorSpec, pad: Any, data_format: Any, pad_from_left_axis: bool = True) -> Shape:
    return _widened(x, pad_widths(x.ndim, plain(pad), "constant", data_format, pad_from_left_axis))


def padded_from_the_end(x: TensorSpec, pad: Any) -> Shape:
    """torch's, whose first pair is for the last axis."""
    sides = lengths(pad)
    pairs = list(zip(sides[::2], sides[1::2], strict=True))
    return _widened(x, [(0, 0)] * (x.ndim - len(pairs)) + pairs[::-1])


def padded_as_in_numpy(x: TensorSpec, pad: Any) -> Shape:
    """One width, one pair, or either of them for each axis."""
    rows = pad if isinstance(pad, (list, tuple)) and isinstance(pad[0], (list, tuple)) else [pad]
    return _widened(x, [per_axis(row, 2) for row in rows] * (x.ndim // len(rows)))


def padded_and_dilated(x: TensorSpec, padding_config: Any) -> Shape:
    axes = zip(x.shape, map(lengths, padding_config), strict=True)
    return tuple(old + before + after + max(old - 1, 0) * between for old, (before, after, between) in axes)
