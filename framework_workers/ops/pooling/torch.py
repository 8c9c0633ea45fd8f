"""Pooling and unpooling. torch's pools take only equal paddings, of at most half a window."""

from __future__ import annotations

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from framework_workers.backends.torch.namespace import TorchNamespace
from framework_workers.ops.pooling import formulas
from framework_workers.ops.pooling.conventions import lp_pool_windows, unpooled_lengths
from framework_workers.ops.shared import spatial
from framework_workers.ops.shared.windows import (
    Windows,
    channel_axis,
    last_axis_first,
    pooled_lengths,
    sliding_windows,
)

_XP = TorchNamespace()


def _function_for_rank(name: str, x: Tensor) -> Any:
    """For example `max_pool2d`, for the name `max_pool` and a tensor with two spatial axes."""
    return getattr(functional, f"{name}{x.ndim - 2}d")


def _torch_takes(windows: Windows) -> bool:
    """Whether torch's own pools accept these windows and their padding."""
    axes = zip(windows.before, windows.kernel, windows.lengths, strict=True)
    return windows.is_symmetric and all(0 <= 2 * pad <= size <= length for pad, size, length in axes)


def _as_batch(x: Tensor) -> Tensor:
    """torch pools an empty batch, but not a tensor without channels."""
    return x if x.shape[1] else x.reshape(0, 1, *x.shape[2:])


def _restore_layout(out: Tensor, x: Tensor, axis: int = 1) -> Tensor:
    return out.reshape(*x.shape[:2], *out.shape[2:]).movedim(1, axis)


def _sums(x: Tensor, windows: Windows) -> Tensor:
    padded = functional.pad(_as_batch(x), last_axis_first(windows.covering_pads))
    return _function_for_rank("avg_pool", x)(padded, windows.kernel, windows.stride) * math.prod(
        windows.kernel
    )


def _maxima(x: Tensor, windows: Windows) -> tuple[Tensor, Tensor]:
    windows.need_elements()
    if not _torch_takes(windows):
        return formulas.span_maxima(_XP, x, windows.spans())
    pool = _function_for_rank("max_pool", x)
    return pool(
        _as_batch(x),
        windows.kernel,
        windows.stride,
        windows.before,
        1,
        windows.ceil_mode,
        return_indices=True,
    )


def max_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str = "NCL",
) -> Any:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode=ceil_mode)
    x = x.movedim(axis, 1)
    out, mask = (_restore_layout(each, x, axis) for each in _maxima(x, windows))
    return (out, mask.int()) if return_mask else out


def avg_pool(
    x: Tensor,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None = None,
    data_format: str = "NCL",
) -> Tensor:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode=ceil_mode)
    x = x.movedim(axis, 1)
    if divisor_override is not None:
        out = _sums(spatial.widened_for_sums(_XP, x), windows) / divisor_override
    elif _torch_takes(windows):
        pool = _function_for_rank("avg_pool", x)
        out = pool(_as_batch(x), windows.kernel, windows.stride, windows.before, ceil_mode, not exclusive)
    else:
        if exclusive:
            windows.need_elements()
        sums = _sums(spatial.widened_for_sums(_XP, x), windows)
        out = formulas.divided_by_sizes(_XP, sums, windows.spans(with_padding=not exclusive))
    return _restore_layout(out.to(x.dtype), x, axis)


def lp_pool(
    x: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    data_format: str,
) -> Tensor:
    """torch's own has no padding, and scales a partial window's sum up to a whole one's."""
    axis = channel_axis(data_format, x.ndim)
    windows = lp_pool_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode)
    x = x.movedim(axis, 1)
    if math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        out = sign * _maxima(sign * x, windows)[0]
    else:
        out = _sums(spatial.widened_for_sums(_XP, x) ** norm_type, windows) ** (1 / norm_type)
    return _restore_layout(out.to(x.dtype), x, axis)


def adaptive_avg_pool(x: Tensor, output_size: Any, data_format: str = "NCL") -> Tensor:
    axis = channel_axis(data_format, x.ndim)
    x = x.movedim(axis, 1)
    out = _function_for_rank("adaptive_avg_pool", x)(_as_batch(x), pooled_lengths(x.shape[2:], output_size))
    return _restore_layout(out, x, axis)


def adaptive_max_pool(x: Tensor, output_size: Any, return_mask: bool) -> Any:
    pool, sizes = _function_for_rank("adaptive_max_pool", x), pooled_lengths(x.shape[2:], output_size)
    out, mask = (_restore_layout(each, x) for each in pool(_as_batch(x), sizes, return_indices=True))
    return (out, mask.int()) if return_mask else out


def max_unpool(
    x: Tensor, indices: Tensor, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Tensor:
    if not (torch.is_floating_point(x) and x.numel()):
        return formulas.max_unpool(_XP, x, indices, kernel_size, stride, padding, output_size)
    windows = sliding_windows(x.shape, 1, kernel_size, stride, padding)
    sizes = unpooled_lengths(x.shape, kernel_size, stride, padding, output_size)
    return _function_for_rank("max_unpool", x)(
        x, indices, windows.kernel, windows.stride, windows.before, sizes
    )
