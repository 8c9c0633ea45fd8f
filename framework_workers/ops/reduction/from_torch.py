"""Translates torch's reductions into the catalog's."""

from __future__ import annotations

from functools import partial
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description
from framework_workers.ops.shared.axes import reduced_axes


def of_widened_integers(xp: Any, op: Any, x: Any, dtype: Any) -> Any:
    """torch sums and multiplies all integers as int64."""
    if dtype is None and not dtype_description(x.dtype).inexact:
        dtype = xp.int64
    return op(x=x if dtype is None else xp.astype(x, dtype), dtype=dtype)


def sum_to_size(xp: Any, op: Any, x: Any, size: Any) -> Any:
    size = (size,) if isinstance(size, int) else tuple(size)
    padded = (1,) * (x.ndim - len(size)) + size
    if tuple(x.shape) == size:
        return x
    axes = [0, *(1 + at for at, length in enumerate(padded) if length == 1)]
    return xp.reshape(of_widened_integers(xp, partial(op, axis=axes), xp.expand_dims(x, 0), None), size)


def aminmax(xp: Any, op: Any, x: Any, axis: Any, keepdim: Any) -> Any:
    return xp.min(x, axis=reduced_axes(axis, x.ndim), keepdims=keepdim), op()


def truth(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    """torch keeps uint8, and reduces no axis for an empty list."""
    result = xp.astype(x, xp.bool_) if axis in ((), []) else op(x=xp.astype(x, xp.bool_))
    return xp.astype(result, xp.uint8) if x.dtype == xp.uint8 else result


def variance(op: Any, axis: Any, unbiased: Any, correction: Any) -> Any:
    """In `var(x, False)`, the second argument is `unbiased`."""
    if isinstance(axis, bool):
        axis, unbiased = None, axis
    return op(
        axis=axis, unbiased=None, correction=int(unbiased is not False) if correction is None else correction
    )


def deviation(xp: Any, op: Any, x: Any, axis: Any, unbiased: Any, correction: Any) -> Any:
    """torch's gradient is 0 where all elements are equal."""
    wide = xp.astype(x, xp.float32) if x.dtype in (xp.float16, xp.bfloat16) else x
    squares = variance(partial(op, x=wide), axis, unbiased, correction)
    roots = xp.where(
        squares == 0,
        xp.stop_gradient(squares),
        xp.sqrt(xp.where(squares == 0, xp.ones_like(squares), squares)),
    )
    return roots if wide is x else xp.astype(roots, x.dtype)


def _mean(xp: Any, x: Any, axis: Any, keepdim: Any) -> Any:
    axes = reduced_axes(None if isinstance(axis, bool) else axis, x.ndim)
    return xp.mean(x, axis=axes, keepdims=keepdim)


def variance_and_mean(
    xp: Any, op: Any, x: Any, axis: Any, unbiased: Any, keepdim: Any, correction: Any
) -> Any:
    return variance(op, axis, unbiased, correction), _mean(xp, x, axis, keepdim)


def deviation_and_mean(
    xp: Any, op: Any, x: Any, axis: Any, unbiased: Any, keepdim: Any, correction: Any
) -> Any:
    return deviation(xp, op, x, axis, unbiased, correction), _mean(xp, x, axis, keepdim)


def histc(xp: Any, op: Any, input: Any) -> Any:
    return xp.astype(op(), input.dtype)
