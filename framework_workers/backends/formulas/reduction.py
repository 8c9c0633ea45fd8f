"""Reductions. Each calls the framework's own function, with Paddle's axes and result types."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import reduced_axes
from framework_workers.backends.conventions.reduction import as_rows, reduced_count, reduced_shape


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
