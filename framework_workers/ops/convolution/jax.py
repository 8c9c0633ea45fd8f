"""Convolutions, and the ops that cut an image into their windows or put it together again."""

from __future__ import annotations

import math
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from framework_workers.ops.convolution.conventions import transposed_excess, unfold_windows
from framework_workers.ops.shared.windows import channel_axis, per_axis, sliding_windows


def _add_bias_and_restore_layout(out: Array, bias: Array | None, axis: int) -> Array:
    if bias is not None:
        out += bias.reshape(bias.size, *[1] * (out.ndim - 2))
    return jnp.moveaxis(out, 1, axis)


def conv(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
) -> Array:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, weight.shape[2:], stride, padding, dilation)
    x = jnp.moveaxis(x, axis, 1)
    out = lax.conv_general_dilated(
        x, weight, windows.stride, windows.pads, rhs_dilation=windows.dilation, feature_group_count=groups
    )
    return _add_bias_and_restore_layout(out, bias, axis)


def conv_transpose(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: int,
    output_size: Any,
    data_format: str,
) -> Array:
    """`lax.conv_transpose` has no groups, so this is the convolution that it would call."""
    axis = channel_axis(data_format, x.ndim)
    inputs, outputs, *kernel = weight.shape
    windows = sliding_windows(x.shape, axis, kernel, stride, padding, dilation)
    excess = transposed_excess(windows, output_padding, output_size)
    pads = [
        (extent - 1 - before, extent - 1 - after + more)
        for extent, (before, after), more in zip(windows.extents, windows.pads, excess, strict=True)
    ]
    weight = weight.reshape(groups, inputs // groups, outputs, *kernel).swapaxes(1, 2)
    weight = jnp.flip(weight.reshape(groups * outputs, inputs // groups, *kernel), range(2, x.ndim))
    x, ones = jnp.moveaxis(x, axis, 1), [1] * len(kernel)
    out = lax.conv_general_dilated(
        x, weight, ones, pads, windows.stride, windows.dilation, feature_group_count=groups
    )
    return _add_bias_and_restore_layout(out, bias, axis)


def unfold(x: Array, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Array:
    """By indexing: `conv_general_dilated_patches` multiplies by zeros, which would spread a NaN."""
    windows = unfold_windows(x.shape, kernel_sizes, strides, paddings, dilations)
    rows, columns = (
        jnp.arange(size)[:, None] * gap + jnp.arange(count) * step
        for size, gap, count, step in zip(
            windows.kernel, windows.dilation, windows.counts, windows.stride, strict=True
        )
    )
    patches = jnp.pad(x, [(0, 0), (0, 0), *windows.pads])[:, :, rows[:, None, :, None], columns[:, None]]
    return patches.reshape(x.shape[0], math.prod(patches.shape[1:4]), math.prod(windows.counts))


def fold(
    x: Array, output_sizes: Any, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> Array:
    channels = x.shape[1] // math.prod(per_axis(kernel_sizes, 2))
    image = jnp.zeros((x.shape[0], channels, *per_axis(output_sizes, 2)), x.dtype)
    _, transposed = jax.vjp(lambda image: unfold(image, kernel_sizes, strides, paddings, dilations), image)
    return transposed(x)[0]
