"""Convolutions, and the ops that cut an image into their windows or put it together again."""

from __future__ import annotations

import math
from typing import Any

from torch import Tensor
from torch.nn import functional

from framework_workers.ops.convolution.conventions import transposed_excess, unfold_windows
from framework_workers.ops.shared.windows import channel_axis, last_axis_first, per_axis, sliding_windows


def conv(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    dilation: Any,
    groups: int,
    data_format: str,
) -> Tensor:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, weight.shape[2:], stride, padding, dilation)
    x, padding = x.movedim(axis, 1), windows.before
    if not windows.is_symmetric:
        x, padding = functional.pad(x, last_axis_first(windows.pads)), 0
    if bias is not None:
        bias = bias.flatten().expand(weight.shape[0]).contiguous()
    convolve = getattr(functional, f"conv{x.ndim - 2}d")
    return convolve(x, weight, bias, windows.stride, padding, windows.dilation, groups).movedim(1, axis)


def conv_transpose(
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Any,
    padding: Any,
    output_padding: Any,
    dilation: Any,
    groups: int,
    output_size: Any,
    data_format: str,
) -> Tensor:
    axis, rank = channel_axis(data_format, x.ndim), x.ndim - 2
    windows = sliding_windows(x.shape, axis, weight.shape[2:], stride, padding, dilation)
    excess = transposed_excess(windows, output_padding, output_size)
    x, convolve = x.movedim(axis, 1), getattr(functional, f"conv_transpose{rank}d")
    if bias is not None:
        bias = bias.flatten().expand(weight.shape[1] * groups).contiguous()
    if windows.is_symmetric and all(more < step for more, step in zip(excess, windows.stride, strict=True)):
        out = convolve(x, weight, bias, windows.stride, windows.before, excess, groups, windows.dilation)
        return out.movedim(1, axis)
    crops = [(-before, more - after) for (before, after), more in zip(windows.pads, excess, strict=True)]
    out = convolve(x, weight, None, windows.stride, 0, 0, groups, windows.dilation)
    out = functional.pad(out, last_axis_first(crops))
    return (out if bias is None else out + bias.reshape(-1, *[1] * rank)).movedim(1, axis)


def unfold(x: Tensor, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any) -> Tensor:
    windows = unfold_windows(x.shape, kernel_sizes, strides, paddings, dilations)
    padding = windows.before
    if not windows.is_symmetric:
        x, padding = functional.pad(x, last_axis_first(windows.pads)), 0
    if not x.shape[1]:  # torch unfolds an empty batch, but not a tensor without channels.
        return x.reshape(len(x), 0, math.prod(windows.counts))
    return functional.unfold(x, windows.kernel, windows.dilation, padding, windows.stride)


def fold(
    x: Tensor, output_sizes: Any, kernel_sizes: Any, strides: Any, paddings: Any, dilations: Any
) -> Tensor:
    sizes = per_axis(output_sizes, 2)
    windows = unfold_windows((1, 1, *sizes), kernel_sizes, strides, paddings, dilations)
    if windows.is_symmetric:
        return functional.fold(x, sizes, windows.kernel, windows.dilation, windows.before, windows.stride)
    padded = [size + sum(pad) for size, pad in zip(sizes, windows.pads, strict=True)]
    out = functional.fold(x, padded, windows.kernel, windows.dilation, 0, windows.stride)
    return functional.pad(out, [-side for side in last_axis_first(windows.pads)])
