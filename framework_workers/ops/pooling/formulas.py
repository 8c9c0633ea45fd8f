"""Pooling by gathering each window's elements, axis by axis. The channels come first."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.pooling.conventions import fractional_spans, unpooled_lengths
from framework_workers.ops.shared.spatial import take_positions
from framework_workers.ops.shared.windows import Spans
from framework_workers.spec import Unsupported


def divided_by_sizes(xp: Any, sums: Any, spans: Spans) -> Any:
    """Turn each window's sum into its mean."""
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
        x, mask = (take_positions(xp, tensor, axis, positions) for tensor in (x, mask))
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
