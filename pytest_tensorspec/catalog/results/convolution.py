"""The shapes of convolutions and of their windows. torch also takes an input without a batch."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.convolution.conventions import unfold_windows
from framework_workers.ops.shared.windows import per_axis, sliding_windows, transposed_lengths
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    length,
    plain,
)


def batched(x: TensorSpec, rank: int) -> Shape:
    """The shape of an image with `rank` spatial axes, with a batch of one if it has none."""
    return x.shape if x.ndim > rank + 1 else (1, *x.shape)


def channels_at(data_format: Any, ndim: int) -> int:
    return ndim - 1 if isinstance(data_format, str) and data_format.upper().endswith("C") else 1


def image(batch: int, channels: int, spatial: Any, axis: int) -> Shape:
    return (batch, channels, *spatial) if axis == 1 else (batch, *spatial, channels)


def convolved(
    x: TensorSpec, weight: TensorSpec, stride: Any, padding: Any, dilation: Any, data_format: Any = None
) -> Shape:
    shape = batched(x, weight.ndim - 2)
    axis = channels_at(data_format, len(shape))
    windows = sliding_windows(shape, axis, weight.shape[2:], stride, padding, dilation)
    return image(shape[0], weight.shape[0], windows.counts, axis)


def sparse(x: TensorSpec, weight: TensorSpec, stride: Any, padding: Any, dilation: Any) -> Shape:
    """Its channels come last, and so do its weight's."""
    windows = sliding_windows(x.shape, x.ndim - 1, weight.shape[:-2], stride, padding, dilation)
    return x.shape[0], *windows.counts, weight.shape[-1]


def transposed(
    x: TensorSpec,
    weight: TensorSpec,
    stride: Any,
    padding: Any,
    dilation: Any,
    output_padding: Any,
    groups: int,
    output_size: Any,
    data_format: Any,
) -> Shape:
    rank = weight.ndim - 2
    shape = batched(x, rank)
    axis = channels_at(data_format, len(shape))
    if output_size is None:
        least = transposed_lengths(sliding_windows(shape, axis, weight.shape[2:], stride, padding, dilation))
        spatial = [sum(pair) for pair in zip(least, per_axis(output_padding, rank), strict=True)]
    else:
        spatial = per_axis(plain(output_size), rank)
    return image(shape[0], weight.shape[1] * length(groups), spatial, axis)


def unfolded(x: TensorSpec, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Shape:
    shape = batched(x, 2)
    windows = unfold_windows(shape, kernel_sizes, strides, paddings, dilations)
    return shape[0], shape[1] * math.prod(windows.kernel), math.prod(windows.counts)


def folded(x: TensorSpec, output_sizes: Any, kernel_sizes: Any) -> Shape:
    return *x.shape[:-2], x.shape[-2] // math.prod(per_axis(kernel_sizes, 2)), *per_axis(output_sizes, 2)


def general(
    x: TensorSpec,
    weight: TensorSpec,
    stride: Any,
    padding: Any,
    dilation: Any,
    lhs_dilation: Any = None,
    dimension_numbers: Any = None,
) -> Shape:
    """`jax.lax`'s, whose arguments name their axes by letters. The result is given with its channels first."""
    shape, kernel = x.shape, weight.shape
    if dimension_numbers is not None:
        of_input, of_weight, _ = dimension_numbers
        letters = [letter for letter in of_weight if letter not in "OI"]
        shape = tuple(shape[of_input.index(letter)] for letter in ("N", "C", *letters))
        kernel = tuple(kernel[of_weight.index(letter)] for letter in ("O", "I", *letters))
    gaps = per_axis(lhs_dilation or 1, x.ndim - 2)
    dilated = (*shape[:2], *((size - 1) * gap + 1 for size, gap in zip(shape[2:], gaps, strict=True)))
    padding = padding.upper().removesuffix("_LOWER") if isinstance(padding, str) else padding
    return (
        shape[0],
        kernel[0],
        *sliding_windows(dilated, 1, kernel[2:], stride, padding, dilation or 1).counts,
    )


def of_vectors(x: TensorSpec, weight: TensorSpec, mode: str) -> Shape:
    shorter, longer = sorted((x.size, weight.size))
    return (longer + (shorter - 1) * {"full": 1, "same": 0, "valid": -1}[mode],)


def gradients(x: TensorSpec, weight: TensorSpec, output_mask: Any) -> list[Shape]:
    """Those that a backward operator is asked for."""
    shapes = (x.shape, weight.shape, weight.shape[:1])
    return [shape for shape, is_wanted in zip(shapes, output_mask, strict=True) if is_wanted]
