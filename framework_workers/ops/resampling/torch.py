"""Resizing, padding and rearranging images."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from framework_workers.backends.torch.namespace import TorchNamespace
from framework_workers.ops.resampling import formulas
from framework_workers.ops.resampling.conventions import Resize, pad_widths, resize
from framework_workers.ops.shared import spatial
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.windows import channel_axis, last_axis_first

_XP = TorchNamespace()


def _is_native(x: Tensor, plan: Resize) -> bool:
    """torch has no `align_mode=1`, and disregards a factor that leaves a length the same or doubles it."""
    if plan.antialias or plan.mode == "area":
        return True
    wholes = (1, 2) if plan.mode == "nearest" else (1,)
    disregarded = (
        plan.scales
        and not plan.align_corners
        and any(
            size == whole * length and scale != whole
            for length, size, scale in zip(plan.lengths, plan.sizes, plan.scales, strict=True)
            for whole in wholes
        )
    )
    is_typed = x.is_floating_point() or (x.dtype is torch.uint8 and plan.mode == "nearest")
    return is_typed and not (plan.from_origin or disregarded)


def interpolate(
    x: Tensor,
    size: Any,
    scale_factor: Any,
    mode: str,
    align_corners: bool,
    align_mode: Any,
    data_format: Any,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    plan = resize(
        x.shape,
        size,
        scale_factor,
        mode,
        align_corners,
        align_mode,
        data_format,
        recompute_scale_factor,
        antialias,
    )
    x = x.movedim(plan.axis, 1)
    if not x.shape[1]:  # torch resizes an empty batch, but not a tensor without channels.
        out = x.reshape(*x.shape[:2], *plan.sizes)
    elif _is_native(x, plan):
        sizes, aligned = None if plan.scales else plan.sizes, plan.align_corners or None
        out = functional.interpolate(x, sizes, plan.scales, plan.mode, aligned, antialias=plan.antialias)
    elif plan.mode == "nearest":
        out = formulas.selected(_XP, x, plan.nearest())
    else:
        out = spatial.weighted(_XP, x, plan.taps())
    return out.movedim(1, plan.axis)


def pad(
    x: Tensor,
    pad: Any,
    data_format: str | None,
    mode: str = "constant",
    value: Any = 0,
    pad_from_left_axis: bool = True,
) -> Tensor:
    widths = pad_widths(x.ndim, pad, mode, data_format, pad_from_left_axis)
    if mode == "constant" or not ints(pad):
        return functional.pad(x, last_axis_first(widths), value=number(value))
    axis = channel_axis(data_format, x.ndim)
    x = x.movedim(axis, 1)
    axes = list(zip(x.shape[2:], widths[1:-1] if axis > 1 else widths[2:], strict=True))
    # torch wraps only once, and only what a negative padding leaves.
    if mode == "circular" and not all(0 <= side <= length for length, sides in axes for side in sides):
        positions = [
            [at % length for at in range(-before, length + after)] for length, (before, after) in axes
        ]
        return formulas.selected(_XP, x, positions).movedim(1, axis)
    out = functional.pad(x if x.shape[1] else x.reshape(0, 1, *x.shape[2:]), ints(pad), mode)
    return out.reshape(*x.shape[:2], *out.shape[2:]).movedim(1, axis)


def affine_grid(theta: Tensor, out_shape: Any, align_corners: bool) -> Tensor:
    return functional.affine_grid(theta, ints(out_shape), align_corners)


def rearranged(x: Tensor, factor: int, data_format: str, function: str) -> Tensor:
    axis = channel_axis(data_format, x.ndim)
    return getattr(functional, function)(x.movedim(axis, 1), factor).movedim(1, axis)
