"""The windows of Lp pools and fractional pools, and the output size of unpooling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.windows import (
    Spans,
    Windows,
    per_axis,
    pooled_lengths,
    round_to_float32,
    sliding_windows,
    transposed_lengths,
)


def lp_pool_windows(
    shape: Sequence[int], axis: int, kernel: Any, stride: Any, padding: Any, ceil_mode: bool
) -> Windows:
    """The windows of `lp_pool`, which takes a boolean in the place of `padding` for `ceil_mode`."""
    if isinstance(padding, bool):
        padding, ceil_mode = 0, padding
    return sliding_windows(shape, axis, kernel, stride, padding, ceil_mode=ceil_mode)


def unpooled_lengths(shape: Sequence[int], kernel: Any, stride: Any, padding: Any, size: Any) -> list[int]:
    """`size` may start with the batch and the channels, which do not count."""
    if size is None:
        return transposed_lengths(sliding_windows(shape, 1, kernel, stride, padding))
    return ints(size)[2 - len(shape) :]


def fractional_spans(lengths: Sequence[int], output_size: Any, kernel: Any, u: float) -> Spans:
    """The windows of a fractional max pool. `u` is the random offset, between 0 and 1."""
    sizes = per_axis(kernel or 0, len(lengths))
    axes = zip(lengths, pooled_lengths(lengths, output_size), sizes, strict=True)
    return [_fractional_ranges(length, count, size, round_to_float32(u)) for length, count, size in axes]


def _fractional_ranges(length: int, count: int, size: int, u: float) -> list[range]:
    """Graham's pseudo-random sequence, in float32 and as Paddle's pooling.h keeps it inside the input.

    The sequence is moved to start at 0. For disjoint windows, `u` is a share of the largest offset that
    leaves the first and the last window a valid size.
    """
    if count + max(size - 1, 0) > length:
        raise ValueError(f"{count} windows do not fit into a length of {length}")
    if size:
        alpha = round_to_float32((length - size) / max(count - 1, 1))
    else:
        alpha, base = round_to_float32(length / count), length // count
        largest_offset = min(
            round_to_float32((base + 2) / alpha) - 1,
            round_to_float32((length + 1 - base) / alpha) - (count - 1),
        )
        u = round_to_float32(u * largest_offset)
    edges = [
        int(round_to_float32(round_to_float32(at + u) * alpha)) - int(round_to_float32(u * alpha))
        for at in range(count + 1)
    ]
    return [range(edges[at], min(edges[at] + size if size else edges[at + 1], length)) for at in range(count)]
