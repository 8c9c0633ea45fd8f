"""Sorting, selecting by rank, and searching."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.stats
from jax import Array, lax

from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.axes import along_one_axis, as_rows, reduced_shape
from framework_workers.ops.sorting.conventions import with_requested_extras


def sort(x: Array, axis: int, descending: bool, stable: bool) -> Array:
    x, axis, shape = along_one_axis(x, axis)
    return jnp.sort(x, axis, descending=descending, stable=stable).reshape(shape)


def argsort(x: Array, axis: int, descending: bool, stable: bool) -> Array:
    x, axis, shape = along_one_axis(x, axis)
    return jnp.argsort(x, axis, descending=descending, stable=stable).astype(jnp.int64).reshape(shape)


def topk(x: Array, k: Any, axis: int | None, largest: bool, ordered: bool) -> tuple[Array, Array]:
    """JAX always sorts, which is also right where no order is asked for."""
    del ordered
    axis = -1 if axis is None else axis
    rows = as_rows(jnp, x, axis)
    reverse = jnp.negative if jnp.issubdtype(x.dtype, jnp.floating) else jnp.invert
    values, indices = lax.top_k(rows if largest else reverse(rows), int(number(k)))
    found = values if largest else reverse(values), indices.astype(jnp.int64)
    values, indices = (jnp.moveaxis(each, -1, axis) if x.ndim else each.reshape(()) for each in found)
    return values, indices


def _values_and_indices(rows: Array, index: Array, shape: list[int]) -> tuple[Array, Array]:
    return jnp.take_along_axis(rows, index[..., None], -1).reshape(shape), index.astype(jnp.int64).reshape(
        shape
    )


def kthvalue(x: Array, k: int, axis: int | None, keepdim: bool) -> tuple[Array, Array]:
    axis = -1 if axis is None else axis
    rows = as_rows(jnp, x, axis)
    if not 1 <= k <= rows.shape[-1]:
        raise IndexError(f"k={k} is out of range for {rows.shape[-1]} element(s)")
    return _values_and_indices(rows, jnp.argsort(rows)[..., k - 1], reduced_shape(x.shape, axis, keepdim))


def mode(x: Array, axis: int, keepdim: bool) -> tuple[Array, Array]:
    rows = as_rows(jnp, x, axis)
    commonest = jax.scipy.stats.mode(lax.stop_gradient(rows), rows.ndim - 1, keepdims=True).mode
    return _values_and_indices(rows, jnp.argmax(rows == commonest, -1), reduced_shape(x.shape, axis, keepdim))


def unique(
    x: Array, return_index: bool, return_inverse: bool, return_counts: bool, axis: int | None, dtype: Any
) -> Any:
    values, *extras = jnp.unique(lax.stop_gradient(x), True, True, True, axis, equal_nan=False)
    first, inverse, counts = (each.reshape(-1).astype(dtype) for each in extras)
    return with_requested_extras(
        values, (return_index, first), (return_inverse, inverse), (return_counts, counts)
    )


def unique_consecutive(x: Array, return_inverse: bool, return_counts: bool, axis: Any, dtype: Any) -> Any:
    x, axis, _ = along_one_axis(lax.stop_gradient(x), axis)
    slices = jnp.moveaxis(x, axis, 0)
    changes = jnp.any(slices[1:] != slices[:-1], tuple(range(1, x.ndim)))
    starts = jnp.ones(len(slices), bool).at[1:].set(changes)
    (first,) = jnp.nonzero(starts)
    inverse, counts = jnp.cumsum(starts) - 1, jnp.diff(jnp.append(first, len(slices)))
    extras = (return_inverse, inverse.astype(dtype)), (return_counts, counts.astype(dtype))
    return with_requested_extras(jnp.take(x, first, axis), *extras)


def searchsorted(
    sorted_sequence: Array,
    values: Array,
    out_int32: bool,
    right: bool,
    side: Any = None,
    sorter: Array | None = None,
) -> Array:
    if sorter is not None:
        sorted_sequence = jnp.take_along_axis(sorted_sequence, sorter, -1)
    search = partial(jnp.searchsorted, side="right" if right or side == "right" else "left")
    for _ in range(sorted_sequence.ndim - 1):
        search = jax.vmap(search)
    return search(sorted_sequence, values).astype(jnp.int32 if out_int32 else jnp.int64)


def nonzero(x: Array, as_tuple: bool) -> Any:
    return jnp.nonzero(x) if as_tuple else jnp.argwhere(x)
