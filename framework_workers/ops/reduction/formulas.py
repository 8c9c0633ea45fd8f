"""Formulas for reductions, cumulative ops and statistics."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.axes import (
    along_one_axis,
    as_rows,
    reduced_axes,
    reduced_count,
    reduced_shape,
)

# Reductions. Each calls the framework's own function, with Paddle's axes and result types.


def over_axes(xp: Any, x: Any, axis: Any, keepdim: bool, function: str) -> Any:
    return getattr(xp, function)(x, axis=reduced_axes(axis, x.ndim), keepdims=bool(keepdim))


def total(xp: Any, x: Any, axis: Any, dtype: Any, keepdim: Any, function: str = "sum") -> Any:
    """Of the integers, Paddle widens only bool and int32."""
    if isinstance(dtype, bool):
        dtype, keepdim = keepdim or None, dtype
    if dtype is None:
        dtype = xp.int64 if x.dtype in (xp.bool_, xp.int32) else x.dtype
    return xp.astype(over_axes(xp, xp.astype(x, dtype), axis, keepdim, function), dtype)


def reduce_as(xp: Any, x: Any, target: Any) -> Any:
    """Undo a broadcast from the target's shape."""
    padded = (1,) * (x.ndim - target.ndim) + tuple(target.shape)
    axes = [1 + at for at, length in enumerate(padded) if length == 1]
    return total(xp, x[None], [0, *axes], None, False).reshape(target.shape)


def mean(xp: Any, x: Any, axis: Any, keepdim: bool, dtype: Any) -> Any:
    """The result has the input's dtype, so a mean of integers is truncated."""
    x = x if dtype is None else xp.astype(x, dtype)
    if xp.is_floating(x) or x.dtype in (xp.complex64, xp.complex128):
        return over_axes(xp, x, axis, keepdim, "mean")
    if x.dtype == xp.bool_:
        return over_axes(xp, x, axis, keepdim, "any")
    sums = total(xp, x, axis, xp.int64, keepdim)
    return xp.astype(xp.sign(sums) * (abs(sums) // reduced_count(x.shape, axis)), x.dtype)


def product(xp: Any, x: Any, axis: Any, keepdim: bool, dtype: Any) -> Any:
    x = x if dtype is None else xp.astype(x, dtype)
    products = xp.prod(as_rows(xp, x, axis), axis=-1)
    return xp.astype(products, x.dtype).reshape(reduced_shape(x.shape, axis, keepdim))


def truth(xp: Any, x: Any, axis: Any, keepdim: bool, function: str) -> Any:
    return xp.astype(over_axes(xp, x, axis, keepdim, function), xp.bool_)


def count_nonzero(xp: Any, x: Any, axis: Any, keepdim: bool) -> Any:
    counts = xp.count_nonzero(x, reduced_axes(axis, x.ndim))
    return counts.reshape(reduced_shape(x.shape, axis, keepdim))


# Running sums and products, through the framework's own functions.


def running(xp: Any, x: Any, axis: Any, dtype: Any, function: str) -> Any:
    x, axis, shape = along_one_axis(x if dtype is None else xp.astype(x, dtype), axis)
    return getattr(xp, function)(x, axis, dtype=x.dtype).reshape(shape)


def cumsum(xp: Any, x: Any, axis: Any, dtype: Any) -> Any:
    if dtype is None and x.dtype in (xp.bool_, xp.uint8, xp.int8, xp.int16, xp.int32):
        dtype = xp.int64
    return running(xp, x, axis, dtype, "cumsum")


# Statistics for which the frameworks' own functions agree in their arguments.


def spread(
    xp: Any, x: Any, axis: Any, unbiased: Any, keepdim: bool, function: str, correction: float = 1
) -> Any:
    if unbiased is not None:
        if correction != 1:
            raise ValueError("unbiased and correction cannot both be given")
        correction = int(unbiased)
    return getattr(xp, function)(x, axis=reduced_axes(axis, x.ndim), correction=correction, keepdims=keepdim)


def bin_edges(xp: Any, x: Any, bins: int, low: float, high: float) -> Any:
    """Always float32. A range of no width is widened by a half, not by 1 as in `histogram`."""
    if low > high:
        raise ValueError(f"min={low} is above max={high}")
    if low == high == 0:
        low, high = float(xp.stop_gradient(x).min()), float(xp.stop_gradient(x).max())
    margin = 0.5 if low == high else 0
    return xp.linspace(low - margin, high + margin, bins + 1, dtype=xp.float32)


def bincount(xp: Any, x: Any, weights: Any, minlength: Any) -> Any:
    """Weights of any dtype but float32 are summed in float64."""
    if weights is None:
        return xp.bincount(x, minlength=number(minlength))
    dtype = xp.float32 if weights.dtype == xp.float32 else xp.float64
    weights = xp.astype(xp.stop_gradient(weights), dtype)
    return xp.astype(xp.bincount(x, weights, minlength=number(minlength)), dtype)
