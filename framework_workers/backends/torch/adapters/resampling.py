"""Resizing, padding and rearranging images."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch.nn import functional

from framework_workers.backends.conventions import ints, number
from framework_workers.backends.conventions.resampling import resize
from framework_workers.backends.conventions.windows import channel_axis, last_axis_first, pad_widths
from framework_workers.backends.formulas import spatial
from framework_workers.backends.torch.namespace import TorchNamespace

_XP = TorchNamespace()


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
    elif plan.mode == "nearest" and not x.is_floating_point():
        out = spatial.selected(_XP, x, plan.nearest())
    elif (plan.from_origin and not plan.antialias) or not x.is_floating_point():
        out = spatial.weighted(_XP, x, plan.taps())
    else:
        sizes = None if plan.scales else plan.sizes
        out = functional.interpolate(
            x, sizes, plan.scales, plan.mode, plan.align_corners or None, antialias=plan.antialias
        )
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
    out = functional.pad(x if x.shape[1] else x.reshape(0, 1, *x.shape[2:]), ints(pad), mode)
    return out.reshape(*x.shape[:2], *out.shape[2:]).movedim(1, axis)


def affine_grid(theta: Tensor, out_shape: Any, align_corners: bool) -> Tensor:
    return functional.affine_grid(theta, ints(out_shape), align_corners)


def rearranged(x: Tensor, factor: int, data_format: str, function: str) -> Tensor:
    axis = channel_axis(data_format, x.ndim)
    return getattr(functional, function)(x.movedim(axis, 1), factor).movedim(1, axis)
