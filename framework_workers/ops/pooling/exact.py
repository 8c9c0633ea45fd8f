"""What pooling means: one number from the elements of each window."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.backends.exact.numbers import real
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.ops.pooling.conventions import lp_pool_windows
from framework_workers.ops.pooling.formulas import divided_by_sizes, span_maxima
from framework_workers.ops.shared.windows import Spans, adaptive_spans, channel_axis, sliding_windows

by_formula("nn.fractional_max_pool2d", "nn.max_unpool1d", "nn.max_unpool2d", "nn.max_unpool3d")


def span_sums(x: Array, spans: Spans) -> Array:
    """The channels come first."""
    for axis, each in enumerate(spans, 2):
        x = xp.moveaxis(x, axis, 0)
        sums = [xp.sum(x[span.start : max(span.start, span.stop)], 0) for span in each]
        x = xp.moveaxis(xp.stack(sums), 0, axis) if sums else xp.moveaxis(x[:0], 0, axis)
    return x


@defines("nn.max_pool1d", "nn.max_pool2d", "nn.max_pool3d")
def max_pool(
    x: Array,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str | None = None,
) -> Any:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode=ceil_mode)
    windows.need_elements()
    out, mask = (xp.moveaxis(e, 1, axis) for e in span_maxima(xp, xp.moveaxis(x, axis, 1), windows.spans()))
    return (out, mask) if return_mask else out


@defines("nn.avg_pool1d", "nn.avg_pool2d", "nn.avg_pool3d")
def avg_pool(
    x: Array,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None = None,
    data_format: str | None = None,
) -> Array:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode=ceil_mode)
    sums = span_sums(xp.moveaxis(x, axis, 1), windows.spans())
    if divisor_override is not None:
        return xp.moveaxis(sums / divisor_override, 1, axis)
    if exclusive:
        windows.need_elements()
    return xp.moveaxis(divided_by_sizes(xp, sums, windows.spans(with_padding=not exclusive)), 1, axis)


@defines("nn.lp_pool1d", "nn.lp_pool2d")
def lp_pool(
    x: Array, norm_type: float, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str
) -> Array:
    axis = channel_axis(data_format, x.ndim)
    windows, x = (
        lp_pool_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode),
        xp.moveaxis(x, axis, 1),
    )
    if math.isinf(norm_type):
        windows.need_elements()
        sign = math.copysign(1, norm_type)
        return xp.moveaxis(sign * span_maxima(xp, sign * x, windows.spans())[0], 1, axis)
    return xp.moveaxis(span_sums(x**norm_type, windows.spans()) ** (1 / real(norm_type)), 1, axis)


@defines("nn.adaptive_avg_pool1d", "nn.adaptive_avg_pool2d", "nn.adaptive_avg_pool3d")
def adaptive_avg_pool(x: Array, output_size: Any, data_format: str | None = None) -> Array:
    axis = channel_axis(data_format, x.ndim)
    x = xp.moveaxis(x, axis, 1)
    spans = adaptive_spans(x.shape[2:], output_size)
    return xp.moveaxis(divided_by_sizes(xp, span_sums(x, spans), spans), 1, axis)


@defines("nn.adaptive_max_pool1d")
def adaptive_max_pool(x: Array, output_size: Any, return_mask: bool) -> Any:
    out, mask = span_maxima(xp, x, adaptive_spans(x.shape[2:], output_size))
    return (out, mask) if return_mask else out
