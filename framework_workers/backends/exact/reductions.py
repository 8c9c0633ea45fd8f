"""Reductions and scans. No sum here overflows or loses a digit, so each is its plain definition."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from framework_workers.backends.exact import pointwise, tape
from framework_workers.backends.exact.arrays import Array, as_inexact, astype, axes_of, total
from framework_workers.backends.exact.numbers import NO_ANSWER, Unsettled, is_nan, order
from framework_workers.backends.exact.pointwise import exp, isnan, log, sqrt, where
from framework_workers.backends.exact.structure import concatenate, full, moveaxis, stop_gradient
from framework_workers.spec import DType
from framework_workers.spec.dtypes import BOOL, INT64

sum = total


def _count(x: Array, axis: Any) -> int:
    return math.prod(x.shape[at] for at in axes_of(axis, x.ndim))


def _as_rows(x: Array, axis: Any, keepdims: bool) -> tuple[Array, list[int]]:
    """`x` with one row for each result, and the result's shape."""
    axes = axes_of(axis, x.ndim)
    shape = [1 if at in axes else n for at, n in enumerate(x.shape) if keepdims or at not in axes]
    moved = moveaxis(x, axes, range(x.ndim - len(axes), x.ndim))
    return moved.reshape(math.prod(shape), _count(x, axis)), shape


def mean(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return sum(as_inexact(x), axis, keepdims) / _count(x, axis)


def nansum(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return sum(where(isnan(x), 0, x), axis, keepdims)


def nanmean(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return nansum(x, axis, keepdims) / sum(~isnan(x), axis, keepdims)


def var(x: Array, axis: Any = None, correction: float = 0, keepdims: bool = False) -> Array:
    centred = x - mean(x, axis, keepdims=True)
    return sum((centred * centred.conj()).real, axis, keepdims) / builtins.max(
        _count(x, axis) - correction, 0
    )


def std(x: Array, axis: Any = None, correction: float = 0, keepdims: bool = False) -> Array:
    return sqrt(var(x, axis, correction, keepdims))


def prod(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    rows, shape = _as_rows(x, axis, keepdims)
    while rows.shape[1] != 1:
        ones = full((len(rows), 1 if rows.shape[1] % 2 else 0 if rows.shape[1] else 2), 1, x.dtype)
        rows = concatenate([rows, ones], 1)
        rows = rows[:, ::2] * rows[:, 1::2]
    return rows.reshape(shape)


def any(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return count_nonzero(x, axis, keepdims) > 0


def all(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return ~any(~astype(x, BOOL), axis, keepdims)


def count_nonzero(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    return sum(astype(x, BOOL), axis, keepdims)


def ranks(x: Array) -> np.ndarray:
    """Integers in the order of the elements, and equal where they are. NaN comes last."""
    if not x.dtype.inexact:
        return np.unique(x.data, return_inverse=True)[1].reshape(x.shape)

    def compare(first: Any, second: Any) -> int:
        if first is NO_ANSWER or second is NO_ANSWER:
            raise Unsettled
        return is_nan(first) - is_nan(second) if is_nan(first) or is_nan(second) else order(first, second)

    numbers = list(x.data.flat)
    tape.EFFORT.spend(len(numbers) * 30)
    places = sorted(
        range(len(numbers)), key=functools.cmp_to_key(lambda i, j: compare(numbers[i], numbers[j]))
    )
    found = np.zeros(len(numbers), np.int64)
    for before, place in zip(places, places[1:], strict=False):  # noqa: RUF007
        found[place] = found[before] + (compare(numbers[before], numbers[place]) != 0)
    return found.reshape(x.shape)


def _extreme(sense: int, x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    """Equal elements share the gradient. With a NaN among them, all do, and so none has one."""
    if not x.dtype.inexact:
        pick = np.max if sense > 0 else np.min
        return Array(pick(x.data, axes_of(axis, x.ndim), keepdims=keepdims), x.dtype)
    heights = sense * ranks(x)
    is_extreme = Array(heights == heights.max(axes_of(axis, x.ndim), keepdims=True), BOOL)
    chosen = is_extreme | any(isnan(x), axis, keepdims=True)
    return sum(where(chosen, x, 0), axis, keepdims) / sum(chosen, axis, keepdims)


def _position(sense: int, x: Array, axis: int | None = None, keepdims: bool = False) -> Array:
    heights: Any = np.where(isnan(x).data, x.size, sense * ranks(x))
    return Array(heights.argmax(axis, keepdims=keepdims), INT64)


max = amax = functools.partial(_extreme, 1)
min = amin = functools.partial(_extreme, -1)
argmax, argmin = functools.partial(_position, 1), functools.partial(_position, -1)


def argsort(x: Array, axis: int = -1, stable: bool = True, descending: bool = False) -> Array:
    return Array(np.argsort(-ranks(x) if descending else ranks(x), axis, kind="stable"), INT64)


def running_argmax(x: Array, axis: int, *, largest: bool) -> Array:
    """The last place at which the running maximum, or minimum, was reached. A NaN beats every number."""
    heights = np.where(isnan(x).data, x.size, ranks(x) if largest else -ranks(x))
    is_record = heights == np.maximum.accumulate(heights, axis)
    return Array(np.maximum.accumulate(np.where(is_record, np.indices(x.shape)[axis], 0), axis), INT64)


def scan(combine: Callable[[Array, Array], Array], x: Array, axis: int) -> Array:
    """The running results of an associative function, in as many rounds as the length has bits."""
    x, reach = moveaxis(x, axis, 0), 1
    while reach < len(x):
        x, reach = concatenate([x[:reach], combine(x[:-reach], x[reach:])]), 2 * reach
    return moveaxis(x, 0, axis)


def cumsum(x: Array, axis: int, dtype: DType | None = None) -> Array:
    return scan(operator.add, astype(x, dtype or (x.dtype if x.dtype.inexact else INT64)), axis)


def cumprod(x: Array, axis: int, dtype: DType | None = None) -> Array:
    return scan(operator.mul, astype(x, dtype or (x.dtype if x.dtype.inexact else INT64)), axis)


def _peak(x: Array, axis: Any) -> Any:
    """What is taken off before `exp`, so that a huge element needs no huge precision."""
    if not x.size or x.dtype.kind == "complex":
        return full((), 0, x.dtype)
    peak = max(stop_gradient(x), axis, keepdims=True)
    return where(pointwise.isfinite(peak), peak, 0)


def logsumexp(x: Array, axis: Any = None, keepdims: bool = False) -> Array:
    peak = _peak(x, axis)
    found = log(sum(exp(x - peak), axis, keepdims=True)) + peak
    return found if keepdims else found.reshape(_as_rows(x, axis, keepdims)[1])


def softmax(x: Array, axis: int = -1) -> Array:
    powers = exp(x - _peak(x, axis))
    return powers / sum(powers, axis, keepdims=True)


def log_softmax(x: Array, axis: int = -1) -> Array:
    lowered = x - _peak(x, axis)
    return lowered - log(sum(exp(lowered), axis, keepdims=True))
