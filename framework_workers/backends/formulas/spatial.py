"""Pooling and resampling by gathering, axis by axis, and ops that rearrange an image's channels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions.resampling import Taps
from framework_workers.backends.conventions.windows import (
    Spans,
    channel_axis,
    fractional_spans,
    single,
    unpooled_lengths,
)
from framework_workers.spec import Unsupported


def _along(xp: Any, x: Any, axis: int, positions: Sequence[Any]) -> Any:
    return x[(*[slice(None)] * axis, xp.asarray(positions, dtype=xp.int64))]


def accumulating(xp: Any, x: Any) -> Any:
    """Half precision is summed in float32, and rounded once."""
    if not xp.is_floating(x):
        raise Unsupported("how a weighted mean of integers is rounded is not defined")
    return xp.astype(x, xp.promote_types(x.dtype, xp.float32))


def selected(xp: Any, x: Any, positions: Sequence[Sequence[int]]) -> Any:
    """The given positions along each spatial axis. Here and below, the channels come first."""
    for axis, each in enumerate(positions, 2):
        x = _along(xp, x, axis, each)
    return x


def weighted(xp: Any, x: Any, taps: Sequence[Taps]) -> Any:
    out = accumulating(xp, x)
    for axis, rows in enumerate(taps, 2):
        weights = xp.asarray([[weight for _, weight in row] for row in rows], dtype=out.dtype)
        gathered = _along(xp, out, axis, [[source for source, _ in row] for row in rows])
        out = xp.sum(gathered * weights.reshape(*weights.shape, *[1] * (x.ndim - axis - 1)), axis + 1)
    return xp.astype(out, x.dtype)


def span_means(xp: Any, x: Any, spans: Spans) -> Any:
    taps = []
    for each in spans:
        width = max(map(len, each))
        taps.append(
            [[(at, 1 / len(span)) for at in span] + [(span[0], 0.0)] * (width - len(span)) for span in each]
        )
    return weighted(xp, x, taps)


def divided_by_sizes(xp: Any, sums: Any, spans: Spans) -> Any:
    for axis, each in enumerate(spans, 2):
        sizes = xp.asarray([len(span) for span in each], dtype=sums.dtype)
        sums = sums / sizes.reshape(len(each), *[1] * (sums.ndim - axis - 1))
    return sums


def span_maxima(xp: Any, x: Any, spans: Spans) -> tuple[Any, Any]:
    """Each window's first largest element, and its flat position in its channel."""
    plane = x.shape[2:]
    mask = xp.broadcast_to(xp.arange(math.prod(plane), dtype=xp.int32).reshape(plane), x.shape)
    for axis, each in reversed(list(enumerate(spans, 2))):
        width = max(map(len, each))
        positions = [[*span, *[span[-1]] * (width - len(span))] for span in each]
        x, mask = (_along(xp, tensor, axis, positions) for tensor in (x, mask))
        winners = xp.argmax(x, axis + 1, keepdims=True)
        x, mask = (xp.take_along_axis(tensor, winners, axis + 1).squeeze(axis + 1) for tensor in (x, mask))
    return x, mask


def fractional_max_pool(
    xp: Any, x: Any, output_size: Any, kernel_size: Any, random_u: float | None, return_mask: bool
) -> Any:
    if random_u is None:
        raise Unsupported("without random_u, each framework draws other windows")
    if not 0 < random_u < 1:
        raise ValueError("random_u must lie between 0 and 1")
    out, mask = span_maxima(xp, x, fractional_spans(x.shape[2:], output_size, kernel_size, random_u))
    return (out, mask) if return_mask else out


def max_unpool(
    xp: Any, x: Any, indices: Any, kernel_size: Any, stride: Any, padding: Any, output_size: Any
) -> Any:
    lengths = unpooled_lengths(x.shape, kernel_size, stride, padding, output_size)
    flat = math.prod(x.shape[:2]), math.prod(x.shape[2:])
    out = xp.zeros((flat[0], math.prod(lengths)), dtype=x.dtype)
    out = xp.set_at(out, (xp.arange(flat[0])[:, None], indices.reshape(flat)), x.reshape(flat))
    return out.reshape(*x.shape[:2], *lengths)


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
    first, second = (int(single(share * x.shape[1] * single(shift_ratio))) for share in (1, 2))
    clips = x.reshape(x.shape[0] // seg_num, seg_num, *x.shape[1:])
    blank = xp.zeros_like(clips[:, :1])
    padded = xp.concatenate([blank, clips, blank], 1)
    parts = [padded[:, :-2, :first], padded[:, 2:, first:second], clips[:, :, second:]]
    return xp.moveaxis(xp.concatenate(parts, 2).reshape(x.shape), 1, axis)
