"""Translates torch's resizing and padding into the catalog's."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.spec import Unsupported

_SAMPLING_MODES = ("bilinear", "nearest", "bicubic")
_PADDING_MODES = ("zeros", "border", "reflection")


def interpolate(op: Any, mode: Any, align_corners: Any) -> Any:
    if mode == "nearest-exact":
        raise Unsupported("the catalog's op has no mode nearest-exact")
    return op(align_corners=bool(align_corners))


def upsample(op: Any, x: Any, size: Any, scales_w: Any, scales_h: Any = None, scales_d: Any = None) -> Any:
    """Factors, where ATen is given them, place the samples."""
    factors = [scales_d, scales_h, scales_w][5 - x.ndim :]
    if not any(factors):
        return op(x=x)
    if not all(factors) or [int(math.prod(pair)) for pair in zip(x.shape[2:], factors, strict=True)] != ints(
        size
    ):
        raise Unsupported("the catalog's op takes no size but the one that its factors give")
    return op(x=x, size=None, scale_factor=factors)


@accumulating
def upsample_backward(
    xp: Any,
    op: Any,
    pull_back: Any,
    grad_output: Any,
    size: Any,
    input_size: Any,
    scales_w: Any,
    scales_h: Any = None,
    scales_d: Any = None,
) -> Any:
    x = xp.zeros(tuple(input_size), dtype=grad_output.dtype)
    return pull_back(lambda moved: upsample(op, moved, size, scales_w, scales_h, scales_d), [x], grad_output)[
        0
    ]


def pad(xp: Any, op: Any, x: Any, pad: Any, mode: Any, value: Any) -> Any:
    """torch's pairs start with the last axis, whatever their number, and a negative one cuts."""
    numbers = ints(pad)
    pairs = list(zip(numbers[::2], numbers[1::2], strict=True))[::-1]
    leading = tuple(x.shape[: x.ndim - len(pairs)])
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if mode == "constant":
        every_axis = ints([(0, 0)] * len(leading) + widths)
        x = op(pad=every_axis, value=value or 0) if any(every_axis) else x
    else:
        if mode == "circular" and min(numbers) < 0:
            raise Unsupported("circular padding is bound only without cuts")
        images = xp.reshape(x, (1, math.prod(leading), *x.shape[len(leading) :]))
        images = op(x=images, pad=ints(widths[::-1]), value=0.0)
        x = xp.reshape(images, (*leading, *images.shape[2:]))
    if min(numbers, default=0) >= 0:
        return x
    return x[(..., *(slice(max(-before, 0), min(after, 0) or None) for before, after in pairs))]


def on_one_batch_axis(xp: Any, op: Any, x: Any) -> Any:
    result = op(x=xp.reshape(x, (math.prod(x.shape[:-3]), *x.shape[-3:])))
    return xp.reshape(result, (*x.shape[:-3], *result.shape[1:]))


def grid_sampler(op: Any, sampling: int, padding: int) -> Any:
    return op(mode=_SAMPLING_MODES[sampling], padding_mode=_PADDING_MODES[padding])


@accumulating
def pad_backward(xp: Any, op: Any, pull_back: Any, grad_output: Any, x: Any, padding: Any, mode: Any) -> Any:
    return pull_back(lambda moved: pad(xp, op, moved, padding, mode, None), [x], grad_output)[0]


@accumulating
def grid_sampler_backward(
    xp: Any,
    op: Any,
    pull_back: Any,
    grad_output: Any,
    x: Any,
    grid: Any,
    sampling: int,
    padding: int,
    output_mask: Any,
) -> Any:
    """ATen gives the gradient by the grid whatever the mask says."""

    def sample(x: Any, grid: Any) -> Any:
        return grid_sampler(partial(op, x=x, grid=grid), sampling, padding)

    of_input, of_grid = pull_back(sample, [x, grid], grad_output)
    return of_input if output_mask[0] else None, of_grid
