"""JAX's adapters for reductions, cumulative ops and statistics."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from framework_workers.ops.reduction.conventions import (
    histogram_range,
    median_arguments,
    median_is_averaged,
    ranked_rows,
    trapezoid_step,
)
from framework_workers.ops.shared.axes import along_one_axis, reduced_shape

# Scans and integrals.


def logcumsumexp(x: Array, axis: int | None, dtype: Any) -> Array:
    x, axis, shape = along_one_axis(x if dtype is None else x.astype(dtype), axis)
    return lax.cumlogsumexp(x, axis).reshape(shape)


def extreme(x: Array, axis: int | None, dtype: Any, largest: bool) -> tuple[Array, Array]:
    x, axis, shape = along_one_axis(x, axis)
    values = (lax.cummax if largest else lax.cummin)(x, axis)
    records = jnp.where((x == values) | jnp.isnan(x), lax.broadcasted_iota(dtype, x.shape, axis), 0)
    return values.reshape(shape), lax.cummax(records, axis).reshape(shape)


def trapezoid(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    return jnp.trapezoid(y, x, trapezoid_step(x, dx), axis)


def cumulative_trapezoid(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    widths = trapezoid_step(x, dx)
    if x is not None:
        widths = jnp.diff(x if x.ndim == 1 else jnp.moveaxis(x, axis, -1))
    y = jnp.moveaxis(y, axis, -1)
    return jnp.moveaxis(jnp.cumsum((y[..., 1:] + y[..., :-1]) * widths / 2, -1), -1, axis)


# Order statistics and histograms.


def _at_share(rows: Array, share: Any, rounding: Any, skip_nan: bool) -> tuple[Array, Array]:
    """The element that share of the way through each sorted row, and its index. NaNs sort last."""
    last, nans = rows.shape[-1] - 1, jnp.isnan(rows).sum(-1, keepdims=True)
    rank = rounding(share * jnp.maximum(last - nans, 0).astype(jnp.result_type(share))).astype(int)
    rank = rank if skip_nan else jnp.where(nans > 0, last, rank)
    index = jnp.take_along_axis(jnp.argsort(rows), rank, -1)
    return jnp.take_along_axis(rows, index, -1), index


def _median(x: Array, axis: Any, keepdim: bool, mode: str, skip_nan: bool) -> Any:
    rows, shape = ranked_rows(jnp, x, axis), reduced_shape(x.shape, axis, keepdim)
    if median_is_averaged(mode):
        rows = rows if jnp.issubdtype(x.dtype, jnp.floating) else rows.astype(jnp.float32)
        return (jnp.nanmedian if skip_nan else jnp.median)(rows, -1).reshape(shape)
    values, indices = (each.reshape(shape) for each in _at_share(rows, 0.5, jnp.floor, skip_nan))
    return (values, indices) if isinstance(axis, int) else values


def median(x: Any, axis: Any, keepdim: bool, mode: Any, input: Any, dim: Any) -> Any:
    x, axis, mode = median_arguments(x, axis, mode, input, dim)
    if median_is_averaged(mode) and x.dtype != jnp.float64:
        x = x.astype(jnp.float32)
    return _median(x, axis, keepdim, mode, skip_nan=False)


def nanmedian(x: Array, axis: Any, keepdim: bool, mode: str) -> Any:
    return _median(x, axis, keepdim, mode, skip_nan=True)


def quantile(x: Array, q: Any, axis: Any, keepdim: bool, interpolation: str, skip_nan: bool) -> Array:
    rows, q = ranked_rows(jnp, x, axis), jnp.asarray(q, jnp.promote_types(x.dtype, jnp.float32))
    if interpolation == "nearest":  # Halfway between two ranks Paddle takes the even one, and JAX the lower.
        found = jnp.moveaxis(_at_share(rows, q, jnp.round, skip_nan)[0], -1, 0)
    else:
        found = (jnp.nanquantile if skip_nan else jnp.quantile)(rows, q, -1, method=interpolation)
    return found.reshape([*q.shape, *reduced_shape(x.shape, axis, keepdim)])


def histogram(x: Array, bins: int, low: float, high: float, weight: Array | None, density: bool) -> Array:
    """Counts are int64; weights and densities are float32."""
    x = lax.stop_gradient(x).astype(jnp.float64)
    low, high = histogram_range(x, low, high)
    # Scaled by the number of bins, whole-numbered edges are exact.
    edges = low * bins + (high - low) * jnp.arange(bins + 1, dtype=jnp.float64)
    edges = edges.at[-1].set(high * bins)  # Rounded down, the last edge would leave the largest element out.
    weights = None if weight is None else lax.stop_gradient(weight).astype(jnp.float64)
    found, _ = jnp.histogram(x * bins, edges, weights=weights, density=density)
    if density:
        return (found * bins).astype(jnp.float32)
    return found.astype(jnp.int64 if weight is None else jnp.float32)


def histogramdd(x: Array, bins: Any, ranges: Any, density: bool, weights: Array | None) -> Any:
    pairs = None if ranges is None else list(zip(ranges[::2], ranges[1::2], strict=True))
    weights = None if weights is None else weights.reshape(-1)
    found, edges = jnp.histogramdd(x.reshape(-1, x.shape[-1]), bins, pairs, weights, density)
    return found.astype(x.dtype), [each.astype(x.dtype) for each in edges]
