"""Rules for pooling and unpooling."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.pooling.conventions import unpooled_lengths
from framework_workers.ops.shared.windows import per_axis
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import (
    Arguments,
    constrained,
    each_tensor,
    known,
    spatial_lengths,
    with_elements,
)


def pooled_size(value: Any, call: Arguments) -> Any:
    """Fewer windows than elements, and of unequal sizes."""
    return with_elements(value, [min(length // 2 + 1, 7) for length in spatial_lengths(call)])


@each_tensor
def unpool_indices(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Positions in a channel of the output, all different where there is room."""
    window = (known(call[name]) for name in ("kernel_size", "stride", "padding", "output_size"))
    room = max(math.prod(unpooled_lengths(call["x"].shape, *window)), 1)
    return constrained(spec, {"low": 0, "high": room, "unique": spec.size <= room})


@each_tensor
def power_base(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Only an even power makes the sum of negative numbers positive, as its root needs."""
    is_even = call["norm_type"] > 0 and call["norm_type"] % 2 == 0
    return constrained(spec, {"min": -2 if is_even else 0.25, "max": 2})


@each_tensor
def positions_in_windows(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For each window of a max pool, one of its positions in the channel, as the forward pass would have saved.

    A GPU's kernel passes over any other position, and a CPU's does not.
    """
    height, width = call["x"].shape[-2:]
    kernel = per_axis(call["kernel_size"], 2)
    stride, padding = per_axis(call["stride"] or kernel, 2), per_axis(call["padding"], 2)
    rows_left, columns_left = (
        length - (count - 1) * step
        for length, count, step in zip((height, width), spec.shape[-2:], stride, strict=True)
    )
    if min(rows_left, columns_left) < 1 or per_axis(call["dilation"], 2) != [1, 1]:
        return constrained(spec, {"low": 0, "high": height * width})
    steps = {"row_step": stride[0] * width, "column_step": stride[1]}
    return constrained(spec, {"low": 0, "high": min(kernel[1] - padding[1], columns_left), **steps})
