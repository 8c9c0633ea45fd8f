"""Rules for convolutions, pools and resampling."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.backends.conventions.windows import (
    channel_axis,
    sliding,
    transposed_lengths,
    unpooled_lengths,
)
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains import Arguments, constrained, each_tensor
from pytest_tensorspec.catalog.domains.common import known, slots, with_elements


def _lengths(call: Arguments) -> list[int]:
    x = call["x"]
    axis = channel_axis(call.get("data_format"), x.ndim)
    return [length for at, length in enumerate(x.shape) if at not in (0, axis)]


def transposed_size(value: Any, call: Arguments) -> Any:
    """The largest output size that the stride allows."""
    x, kernel = call["x"], call["weight"].shape[2:]
    axis = channel_axis(call["data_format"], x.ndim)
    windows = sliding(x.shape, axis, kernel, call["stride"], call["padding"], call["dilation"])
    sizes = [
        least + step - 1 for least, step in zip(transposed_lengths(windows), windows.stride, strict=True)
    ]
    return with_elements(value, sizes)


def pooled_size(value: Any, call: Arguments) -> Any:
    """Fewer windows than elements, and of unequal sizes."""
    return with_elements(value, [min(length // 2 + 1, 7) for length in _lengths(call)])


def resized(value: Any, call: Arguments) -> Any:
    """Larger and smaller by turns, by no whole factor."""
    lengths = _lengths(call)
    return with_elements(
        value, [n * 2 // 3 + 1 if at % 2 else n * 3 // 2 + 2 for at, n in enumerate(lengths)]
    )


def scales(value: Any, call: Arguments) -> Any:
    """Factors that every float dtype holds exactly. An integer tensor takes whole ones."""
    whole = isinstance(value, TensorSpec) and value.dtype.kind == "int"
    factors = (2, 3) if whole else (1.5, 2.25)
    return with_elements(value, [factors[at % 2] for at in range(len(slots(value)))])


def paddings(value: Any, call: Arguments) -> Any:
    """Unequal paddings, short enough to be reflected."""
    lengths = [length for length in reversed(_lengths(call)) for _ in range(2)]
    return with_elements(value, [max(min(1 + at % 3, length - 1), 0) for at, length in enumerate(lengths)])


def grid_shape(value: Any, call: Arguments) -> Any:
    batch, rank, _ = call["theta"].shape
    return with_elements(value, [batch, 2, *range(4, 4 + rank)])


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
