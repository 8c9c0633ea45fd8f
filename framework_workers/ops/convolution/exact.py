"""What convolutions mean: cutting an image into its windows, a product of matrices, and the reverse of both."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.ops.convolution.conventions import transposed_excess, unfold_windows
from framework_workers.ops.definitions import defines
from framework_workers.ops.shared.windows import (
    Windows,
    channel_axis,
    per_axis,
    sliding_windows,
    transposed_lengths,
)


def _places(windows: Windows, counts: list[int]) -> Array:
    """For each element of the kernel and each window, its place in a flat image. Padding is one place past the end."""
    rank, places, is_inside = len(counts), xp.asarray(0), xp.asarray(True)
    for axis, length in enumerate(windows.lengths):
        offsets = xp.arange(windows.kernel[axis]).reshape(-1, *[1] * (2 * rank - axis - 1))
        starts = xp.arange(counts[axis]).reshape(-1, *[1] * (rank - axis - 1))
        along = offsets * windows.dilation[axis] + starts * windows.stride[axis] - windows.before[axis]
        places, is_inside = places * length + along, is_inside & (along >= 0) & (along < length)
    places = xp.where(is_inside, places, math.prod(windows.lengths))
    return places.reshape(math.prod(windows.kernel), math.prod(counts))


def _cut(x: Array, windows: Windows) -> Array:
    """The result's axes are the batch, the channel, the element of the kernel and the window."""
    flat = x.reshape(*x.shape[:2], math.prod(windows.lengths))
    padded = xp.concatenate([flat, xp.zeros((*x.shape[:2], 1), x.dtype)], 2)
    return padded[:, :, _places(windows, windows.counts)]


def _pasted(patches: Array, windows: Windows, counts: list[int]) -> Array:
    """The reverse of `_cut`. Where windows overlap, their elements are added."""
    padded = xp.zeros((*patches.shape[:2], math.prod(windows.lengths) + 1), patches.dtype)
    padded = xp.add_at(padded, (slice(None), slice(None), _places(windows, counts)), patches)
    return padded[..., :-1].reshape(*patches.shape[:2], *windows.lengths)


def _finished(out: Array, bias: Array | None, axis: int) -> Array:
    out = xp.moveaxis(out, 1, -1)
    return xp.moveaxis(out if bias is None else out + bias.reshape(-1), -1, axis)


@defines("nn.conv1d", "nn.conv2d", "nn.conv3d")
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
    axis, terms = channel_axis(data_format, x.ndim), math.prod(weight.shape[1:])
    windows = sliding_windows(x.shape, axis, weight.shape[2:], stride, padding, dilation)
    patches = _cut(xp.moveaxis(x, axis, 1), windows).reshape(len(x), groups, terms, math.prod(windows.counts))
    out = weight.reshape(groups, len(weight) // groups, terms) @ patches
    return _finished(out.reshape(len(x), len(weight), *windows.counts), bias, axis)


@defines("nn.conv1d_transpose", "nn.conv2d_transpose", "nn.conv3d_transpose")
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
    axis, (inputs, outputs, *kernel) = channel_axis(data_format, x.ndim), weight.shape
    windows = sliding_windows(x.shape, axis, kernel, stride, padding, dilation)
    excess, count = transposed_excess(windows, output_padding, output_size), math.prod(windows.lengths)
    lengths = [least + more for least, more in zip(transposed_lengths(windows), excess, strict=True)]
    columns = xp.moveaxis(x, axis, 1).reshape(len(x), groups, inputs // groups, count)
    patches = weight.reshape(groups, inputs // groups, outputs * math.prod(kernel)).mT @ columns
    patches = patches.reshape(len(x), groups * outputs, math.prod(kernel), count)
    return _finished(_pasted(patches, replace(windows, lengths=lengths), windows.lengths), bias, axis)


@defines("nn.unfold")
def unfold(x: Array, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Array:
    patches = _cut(x, unfold_windows(x.shape, kernel_sizes, strides, paddings, dilations))
    return patches.reshape(len(x), math.prod(patches.shape[1:3]), patches.shape[3])


@defines("nn.fold")
def fold(
    x: Array, output_sizes: Any, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> Array:
    windows = unfold_windows((1, 1, *per_axis(output_sizes, 2)), kernel_sizes, strides, paddings, dilations)
    size = math.prod(windows.kernel)
    return _pasted(x.reshape(len(x), x.shape[1] // size, size, x.shape[2]), windows, windows.counts)
