"""The windows of `unfold` and `fold`, and the output size of a transposed convolution."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.windows import Windows, per_axis, sliding_windows, transposed_lengths


def unfold_windows(shape: Sequence[int], kernel: Any, stride: Any, padding: Any, dilation: Any) -> Windows:
    """The windows of `unfold` and `fold`, whose four paddings are top, left, bottom and right."""
    sides = ints(padding)
    return sliding_windows(shape, 1, kernel, stride, sides[::2] + sides[1::2], dilation)


def transposed_excess(windows: Windows, output_padding: Any, output_size: Any) -> list[int]:
    """What a transposed convolution adds at the end of each axis, beyond its least output size."""
    rank = len(windows.lengths)
    if output_size is None:
        return per_axis(output_padding, rank)
    if any(ints(output_padding)):
        raise ValueError("output_padding and output_size exclude each other")
    wanted = per_axis(output_size, rank)
    excess = [size - least for size, least in zip(wanted, transposed_lengths(windows), strict=True)]
    if not all(0 <= more <= step for more, step in zip(excess, windows.stride, strict=True)):
        raise ValueError(f"no convolution takes the size {wanted} to {windows.lengths}")
    return excess
