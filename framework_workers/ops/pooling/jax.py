"""Pooling, by `lax.reduce_window` wherever the windows slide evenly."""

from __future__ import annotations

import math
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from framework_workers.backends.jax.namespace import JaxNamespace
from framework_workers.ops.pooling import formulas
from framework_workers.ops.pooling.conventions import lp_pool_windows
from framework_workers.ops.shared import spatial
from framework_workers.ops.shared.windows import Windows, adaptive_spans, channel_axis, sliding_windows

_XP = JaxNamespace()


def _reduce_windows(x: Array, identity: float, combine: Any, windows: Windows) -> Array:
    pads = [(0, 0), (0, 0), *windows.covering_pads]
    return lax.reduce_window(x, identity, combine, (1, 1, *windows.kernel), (1, 1, *windows.stride), pads)


def _maxima(x: Array, windows: Windows) -> Array:
    windows.need_elements()
    return _reduce_windows(x, -math.inf, lax.max, windows)


def max_pool(
    x: Array,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    return_mask: bool,
    ceil_mode: bool,
    data_format: str = "NCL",
) -> Any:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode=ceil_mode)
    x = jnp.moveaxis(x, axis, 1)
    out = jnp.moveaxis(_maxima(x, windows), 1, axis)
    if not return_mask:
        return out
    return out, jnp.moveaxis(formulas.span_maxima(_XP, x, windows.spans())[1], 1, axis)


def avg_pool(
    x: Array,
    kernel_size: Any,
    stride: Any,
    padding: Any,
    ceil_mode: bool,
    exclusive: bool,
    divisor_override: float | None = None,
    data_format: str = "NCL",
) -> Array:
    axis = channel_axis(data_format, x.ndim)
    windows = sliding_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode=ceil_mode)
    sums = _reduce_windows(spatial.widened_for_sums(_XP, jnp.moveaxis(x, axis, 1)), 0.0, lax.add, windows)
    if divisor_override is not None:
        out = sums / divisor_override
    else:
        if exclusive:
            windows.need_elements()
        out = formulas.divided_by_sizes(_XP, sums, windows.spans(with_padding=not exclusive))
    return jnp.moveaxis(out.astype(x.dtype), 1, axis)


def lp_pool(
    x: Array, norm_type: float, kernel_size: Any, stride: Any, padding: Any, ceil_mode: bool, data_format: str
) -> Array:
    axis = channel_axis(data_format, x.ndim)
    windows = lp_pool_windows(x.shape, axis, kernel_size, stride, padding, ceil_mode)
    x = jnp.moveaxis(x, axis, 1)
    if math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        out = sign * _maxima(sign * x, windows)
    else:
        out = _reduce_windows(spatial.widened_for_sums(_XP, x) ** norm_type, 0.0, lax.add, windows) ** (
            1 / norm_type
        )
    return jnp.moveaxis(out.astype(x.dtype), 1, axis)


def adaptive_avg_pool(x: Array, output_size: Any, data_format: str = "NCL") -> Array:
    axis = channel_axis(data_format, x.ndim)
    x = jnp.moveaxis(x, axis, 1)
    return jnp.moveaxis(spatial.span_means(_XP, x, adaptive_spans(x.shape[2:], output_size)), 1, axis)


def adaptive_max_pool(x: Array, output_size: Any, return_mask: bool) -> Any:
    out, mask = formulas.span_maxima(_XP, x, adaptive_spans(x.shape[2:], output_size))
    return (out, mask) if return_mask else out
