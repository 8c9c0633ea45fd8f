"""Resizing to the nearest pixel, and ops that rearrange an image's channels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.spatial import take_positions
from framework_workers.ops.shared.windows import channel_axis, round_to_float32


def selected(xp: Any, x: Any, positions: Sequence[Sequence[int]]) -> Any:
    """The given positions along each spatial axis. Here and below, the channels come first."""
    for axis, each in enumerate(positions, 2):
        x = take_positions(xp, x, axis, each)
    return x


def pixel_shuffle(xp: Any, x: Any, upscale_factor: int, data_format: str) -> Any:
    axis, factor = channel_axis(data_format, x.ndim), upscale_factor
    x = xp.moveaxis(x, axis, 1)
    batch, channels, height, width = x.shape
    channels //= factor**2
    x = xp.transpose(x.reshape(batch, channels, factor, factor, height, width), (0, 1, 4, 2, 5, 3))
    return xp.moveaxis(x.reshape(batch, channels, height * factor, width * factor), 1, axis)


def pixel_unshuffle(xp: Any, x: Any, downscale_factor: int, data_format: str) -> Any:
    axis, factor = channel_axis(data_format, x.ndim), downscale_factor
    x = xp.moveaxis(x, axis, 1)
    batch, channels, height, width = *x.shape[:2], x.shape[2] // factor, x.shape[3] // factor
    x = xp.transpose(x.reshape(batch, channels, height, factor, width, factor), (0, 1, 3, 5, 2, 4))
    return xp.moveaxis(x.reshape(batch, channels * factor**2, height, width), 1, axis)


def channel_shuffle(xp: Any, x: Any, groups: int, data_format: str) -> Any:
    axis = channel_axis(data_format, x.ndim)
    grouped = x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])
    return xp.swapaxes(grouped, axis, axis + 1).reshape(x.shape)


def temporal_shift(xp: Any, x: Any, seg_num: int, shift_ratio: float, data_format: str) -> Any:
    axis = channel_axis(data_format, x.ndim)
    x = xp.moveaxis(x, axis, 1)
    first, second = (
        int(round_to_float32(share * x.shape[1] * round_to_float32(shift_ratio))) for share in (1, 2)
    )
    clips = x.reshape(x.shape[0] // seg_num, seg_num, *x.shape[1:])
    blank = xp.zeros_like(clips[:, :1])
    padded = xp.concatenate([blank, clips, blank], 1)
    parts = [padded[:, :-2, :first], padded[:, 2:, first:second], clips[:, :, second:]]
    return xp.moveaxis(xp.concatenate(parts, 2).reshape(x.shape), 1, axis)
