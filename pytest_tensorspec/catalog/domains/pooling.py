"""Rules for pooling and unpooling."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.pooling.conventions import unpooled_lengths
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
