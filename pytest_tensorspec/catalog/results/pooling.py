"""The shapes of pools. Those along one axis have no `data_format`, and torch's may have no batch."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.pooling.conventions import unpooled_lengths
from framework_workers.ops.shared.windows import pooled_lengths, sliding_windows
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    plain,
)
from pytest_tensorspec.catalog.results.convolution import batched, channels_at, image


def pooled(
    x: TensorSpec,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    dilation: Any = 1,
    data_format: str = "NCL",
) -> Shape:
    shape = batched(x, len(data_format) - 2)
    axis = channels_at(data_format, len(shape))
    if isinstance(padding, bool):  # `lp_pool` takes its `ceil_mode` there too.
        padding, ceil_mode = 0, padding
    windows = sliding_windows(
        shape, axis, kernel_size, stride or None, padding, dilation, ceil_mode=ceil_mode
    )
    return image(shape[0], shape[axis], windows.counts, axis)


def adaptive(x: TensorSpec, output_size: Any, data_format: Any = None, rank: int | None = None) -> Shape:
    shape = batched(x, rank) if rank else x.shape
    axis = channels_at(data_format, len(shape))
    spatial = shape[2:] if axis == 1 else shape[1:-1]
    return image(shape[0], shape[axis], pooled_lengths(spatial, plain(output_size)), axis)


def unpooled(
    x: TensorSpec, kernel_size: Any, stride: Any, padding: Any, output_size: Any, data_format: str
) -> Shape:
    shape = batched(x, len(data_format) - 2)
    return *shape[:2], *unpooled_lengths(shape, kernel_size, stride or None, padding, plain(output_size))
