"""Translates JAX's reductions and scans into the catalog's."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.axes import reduced_axes
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import as_tensor
from framework_workers.spec import Unsupported

# Reductions.


def over_axes(xp: Any, op: Any, x: Any, axis: Any, dtype: Any = None) -> Any:
    """To JAX an empty tuple means no axis, and to Paddle every axis."""
    x = x if dtype is None else xp.astype(x, dtype)
    if axis in ((), []):
        return op(x=xp.expand_dims(x, 0), axis=0, keepdim=False)
    return op(x=x)


def _inside(xp: Any, x: Any, where: Any, identity: Any) -> Any:
    return x if where is None else xp.where(where, x, as_tensor(xp, identity, x.dtype))


def in_64_bits(xp: Any, op: Any, x: Any, axis: Any, dtype: Any) -> Any:
    """JAX sums and multiplies integers in 64 bits, and keeps them unsigned if they were."""
    described = dtype_description(x.dtype)
    if dtype is not None or described.inexact:
        return over_axes(xp, op, x, axis, dtype)
    result = over_axes(xp, partial(op, dtype=xp.int64), x, axis, xp.int64)
    return xp.astype(result, xp.uint64) if described.name.startswith("uint") else result


def total(xp: Any, op: Any, x: Any, axis: Any, dtype: Any, initial: Any, where: Any) -> Any:
    result = in_64_bits(xp, op, _inside(xp, x, where, 0), axis, dtype)
    return result if initial is None else result + as_tensor(xp, initial, result.dtype)


def product(xp: Any, op: Any, x: Any, axis: Any, dtype: Any, initial: Any, where: Any) -> Any:
    result = in_64_bits(xp, op, _inside(xp, x, where, 1), axis, dtype)
    return result if initial is None else result * as_tensor(xp, initial, result.dtype)


def mean(xp: Any, op: Any, x: Any, axis: Any, dtype: Any, where: Any) -> Any:
    if where is None:
        return over_axes(xp, op, x, axis, dtype)
    x = x if dtype is None else xp.astype(x, dtype)
    counted = xp.astype(xp.broadcast_to(where, tuple(x.shape)), x.dtype)
    return _ratio_of_means(xp, partial(op, dtype=None), _inside(xp, x, where, 0), counted, axis)


@accumulating
def _ratio_of_means(xp: Any, op: Any, numerator: Any, denominator: Any, axis: Any) -> Any:
    return over_axes(xp, op, numerator, axis) / over_axes(xp, op, denominator, axis)


@accumulating
def average(xp: Any, op: Any, x: Any, axis: Any, weights: Any) -> Any:
    if weights is None:
        return over_axes(xp, op, x, axis)
    if tuple(weights.shape) != tuple(x.shape):
        if weights.ndim != 1:
            raise Unsupported("average is bound only with weights for one axis, or for every element")
        (along,) = reduced_axes(axis, x.ndim)
        weights = xp.broadcast_to(xp.reshape(weights, (-1, *[1] * (x.ndim - along - 1))), tuple(x.shape))
    return _ratio_of_means(xp, op, x * weights, weights, axis)


def largest(xp: Any, op: Any, x: Any, axis: Any, initial: Any, where: Any) -> Any:
    return _extreme(xp, op, xp.maximum, x, axis, initial, where)


def smallest(xp: Any, op: Any, x: Any, axis: Any, initial: Any, where: Any) -> Any:
    return _extreme(xp, op, xp.minimum, x, axis, initial, where)


def _extreme(xp: Any, op: Any, of_two: Any, x: Any, axis: Any, initial: Any, where: Any) -> Any:
    if initial is None:
        return over_axes(xp, op, x, axis)
    if 0 in x.shape:
        raise Unsupported("an extreme with an initial value is bound only for an array with elements")
    return of_two(over_axes(xp, op, _inside(xp, x, where, initial), axis), as_tensor(xp, initial, x.dtype))


def extreme_of_numbers(xp: Any, op: Any, x: Any, axis: Any, identity: float) -> Any:
    """NaNs are passed over, unless there is nothing else."""
    if not xp.is_floating(x):
        return over_axes(xp, op, x, axis)
    result = over_axes(xp, op, _inside(xp, x, x == x, identity), axis)
    # The same reduction, of an array that has the identity for each NaN and 0 for each number.
    has_numbers = over_axes(xp, op, _inside(xp, xp.zeros_like(x), x == x, identity), axis) == 0
    return _inside(xp, result, has_numbers, math.nan)


def peak_to_peak(xp: Any, op: Any, x: Any, axis: Any, keepdim: Any) -> Any:
    return op() - xp.min(x, axis=reduced_axes(axis, x.ndim), keepdims=keepdim)


@accumulating
def logsumexp(xp: Any, op: Any, x: Any, axis: Any, where: Any) -> Any:
    return over_axes(xp, op, _inside(xp, x, where, -math.inf), axis)


@accumulating
def deviation(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    return xp.sqrt(over_axes(xp, op, x, axis))


@accumulating
def quantile(xp: Any, op: Any, x: Any, q: Any, axis: Any) -> Any:
    return op(
        x=x, q=list(q) if isinstance(q, tuple) else q, axis=list(axis) if isinstance(axis, tuple) else axis
    )


def percentile(xp: Any, op: Any, x: Any, q: Any, axis: Any) -> Any:
    return quantile(xp, op, x, [each / 100 for each in q] if isinstance(q, (list, tuple)) else q / 100, axis)


def in_own_dtype(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    return xp.astype(over_axes(xp, op, x, axis), x.dtype)


def of_booleans(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    if x.dtype != xp.bool_:
        raise Unsupported("a reduction of integers bit by bit is not bound")
    return over_axes(xp, op, x, axis)


def bincount(xp: Any, op: Any, weights: Any) -> Any:
    """JAX sums weights in their own dtype."""
    if weights is None:
        return op()
    return xp.astype(op(), weights.dtype)


# Scans and differences.


def running(xp: Any, op: Any, x: Any, dtype: Any) -> Any:
    """Only booleans are widened."""
    return op(dtype=dtype or (xp.int64 if x.dtype == xp.bool_ else x.dtype))


def scan(xp: Any, op: Any, x: Any, reverse: Any, axis: Any = None, dim: Any = None) -> Any:
    """The ops name their axis in two ways, and those of extremes also give positions."""
    axes = ints(axis if dim is None else dim)
    result = op(x=xp.flip(x, axes) if reverse else x)
    result = xp.astype(result[0] if isinstance(result, (tuple, list)) else result, x.dtype)
    return xp.flip(result, axes) if reverse else result


def diff(xp: Any, op: Any, x: Any, axis: Any, prepend: Any, append: Any) -> Any:
    """JAX makes a slice of a single value."""
    shape = tuple(1 if at == axis % x.ndim else length for at, length in enumerate(x.shape))

    def as_slice(end: Any) -> Any:
        if end is None or getattr(end, "ndim", 0):
            return end
        return xp.broadcast_to(as_tensor(xp, end, x.dtype), shape)

    return op(prepend=as_slice(prepend), append=as_slice(append))


def trapezoid(op: Any, x: Any, dx: Any) -> Any:
    return op(dx=float(dx) if x is None else None)
