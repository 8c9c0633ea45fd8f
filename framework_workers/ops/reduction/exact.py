"""What reductions, scans and order statistics mean."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.backends.exact.numbers import NAN, real
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.ops.reduction.conventions import median_arguments, median_is_averaged, trapezoid_step
from framework_workers.ops.shared.axes import along_one_axis, as_rows, reduced_shape
from framework_workers.spec import DType, Unsupported
from framework_workers.spec.dtypes import FLOAT32, FLOAT64

by_formula("sum", "nansum", "reduce_as", "mean", "nanmean", "prod", "logsumexp", "amax", "amin", "max", "min")
by_formula("all", "any", "count_nonzero", "cumsum", "cumsum_", "cumprod", "cumprod_", "var", "std")


@defines("logcumsumexp")
def logcumsumexp(x: Array, axis: int | None, dtype: DType | None) -> Array:
    x, axis, shape = along_one_axis(xp.astype(x, dtype or x.dtype), axis)
    return xp.log(xp.cumsum(xp.exp(x), axis)).reshape(shape)


@defines("cummax", fixed={"largest": True})
@defines("cummin", fixed={"largest": False})
def running_extreme(x: Array, axis: int | None, dtype: DType, largest: bool) -> tuple[Array, Array]:
    x, axis, shape = along_one_axis(x, axis)
    indices = xp.running_argmax(x, axis, largest=largest)
    return xp.take_along_axis(x, indices, axis).reshape(shape), xp.astype(indices, dtype).reshape(shape)


@defines("diff")
def diff(x: Array, n: int, axis: int, prepend: Array | None, append: Array | None) -> Array:
    x = xp.moveaxis(xp.concatenate([e for e in (prepend, x, append) if e is not None], axis), axis, 0)
    for _ in range(n):
        x = x[1:] ^ x[:-1] if x.dtype.kind == "bool" else x[1:] - x[:-1]
    return xp.moveaxis(x, 0, axis)


def _trapezoids(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    """Their areas, along a last axis."""
    widths, y = trapezoid_step(x, dx), xp.moveaxis(y, axis, -1)
    if x is not None:
        x = x if x.ndim == 1 else xp.moveaxis(x, axis, -1)
        widths = x[..., 1:] - x[..., :-1]
    return (y[..., 1:] + y[..., :-1]) / 2 * widths


@defines("trapezoid")
def trapezoid(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    return xp.sum(_trapezoids(y, x, dx, axis), -1)


@defines("cumulative_trapezoid")
def cumulative_trapezoid(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    return xp.moveaxis(xp.cumsum(_trapezoids(y, x, dx, axis), -1), -1, axis)


def _by_rank(row: Array, *, skip_nan: bool) -> list[int]:
    """The places of a row's elements from the least to the greatest. A NaN that counts stands for them all."""
    if not row.size:
        raise Unsupported("no elements have no median or quantile")
    places, numbers = xp.argsort(row).tolist(), int(xp.sum(~xp.isnan(row)))
    return places[:numbers] if numbers == len(row) or (skip_nan and numbers) else places[-1:]


def _median(x: Array, axis: Any, keepdim: bool, mode: str, *, skip_nan: bool) -> Any:
    shape, rows = reduced_shape(x.shape, axis, keepdim), as_rows(xp, x, axis)
    rows = rows.reshape(math.prod(shape), rows.shape[-1])
    ranked = [_by_rank(row, skip_nan=skip_nan) for row in rows]
    lower, upper = ([places[(len(places) - back) // 2] for places in ranked] for back in (1, 0))
    values = rows[list(range(len(rows))), lower].reshape(shape)
    if median_is_averaged(mode):
        return (values + rows[list(range(len(rows))), upper].reshape(shape)) / 2
    return (values, xp.asarray(lower, xp.int64).reshape(shape)) if isinstance(axis, int) else values


@defines("median")
def median(x: Any, axis: Any, keepdim: bool, mode: Any, input: Any, dim: Any) -> Any:
    x, axis, mode = median_arguments(x, axis, mode, input, dim)
    x = xp.astype(x, FLOAT32) if median_is_averaged(mode) and x.dtype is not FLOAT64 else x
    return _median(x, axis, keepdim, mode, skip_nan=False)


@defines("nanmedian")
def nanmedian(x: Array, axis: Any, keepdim: bool, mode: str) -> Any:
    return _median(x, axis, keepdim, mode, skip_nan=True)


_ROUNDED_RANKS = {"lower": math.floor, "higher": math.ceil, "nearest": round}


@defines("quantile", fixed={"skip_nan": False})
@defines("nanquantile", fixed={"skip_nan": True})
def quantile(x: Array, q: Any, axis: Any, keepdim: bool, interpolation: str, skip_nan: bool) -> Array:
    def of_row(row: Array, share: float) -> Array:
        places = _by_rank(row, skip_nan=skip_nan)
        rank = share * (len(places) - 1)  # Rounded, since a share of 0.1 among 11 elements means the second.
        if interpolation in _ROUNDED_RANKS:
            return row[places[_ROUNDED_RANKS[interpolation](rank)]]
        low, high = row[places[math.floor(rank)]], row[places[math.ceil(rank)]]
        weight = 0.5 if interpolation == "midpoint" else real(rank) - math.floor(rank)
        return low if rank % 1 == 0 else low * (1 - weight) + high * weight

    shape, rows = reduced_shape(x.shape, axis, keepdim), as_rows(xp, x, axis)
    shares = q if isinstance(q, list | tuple) else [q]
    found = [of_row(row, share) for share in shares for row in rows.reshape(math.prod(shape), rows.shape[-1])]
    shape = [len(shares), *shape] if shares is q else shape
    return xp.stack(found).reshape(shape) if found else xp.full(shape, NAN, x.dtype)
