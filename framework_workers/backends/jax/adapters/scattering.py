"""Writing by index or by mask."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.conventions import axis_index
from framework_workers.backends.conventions.gathering import (
    as_vector,
    checked_axis,
    corner,
    index_and_axis,
    with_length,
)
from framework_workers.backends.conventions.scattering import (
    REDUCTIONS,
    along_axis,
    rows_and_updates,
    written_shape,
)
from framework_workers.backends.conventions.slicing import along
from framework_workers.backends.jax.adapters.slicing import cast_like


def scatter(x: Array, index: Any, updates: Any, overwrite: Any, dim: int | None, reduce: str | None) -> Array:
    if arguments := along_axis(index, updates, overwrite, dim):
        return put_along_axis(x, *arguments, reduce or "assign", include_self=True, broadcast=False)
    index, updates = rows_and_updates(x, index, updates)
    return x.at[index].set(updates) if overwrite else x.at[index].set(0).at[index].add(updates)


def _neutral(reduce: str, dtype: Any) -> Any:
    if reduce not in ("amin", "amax"):
        return int(reduce == "prod")
    if jnp.issubdtype(dtype, jnp.integer):
        return jnp.iinfo(dtype).max if reduce == "amin" else jnp.iinfo(dtype).min
    return jnp.inf if reduce == "amin" else -jnp.inf


def _multiplied(arr: Array, targets: tuple[Array, ...], values: Array, axis: int) -> Array:
    """JAX differentiates a product only where no target repeats, as in one slice across the axis."""

    def step(product: Array, layer: tuple[tuple[Array, ...], Array]) -> tuple[Array, None]:
        return product.at[layer[0]].multiply(layer[1], unique_indices=True), None

    layers = jax.tree.map(lambda each: jnp.moveaxis(each, axis, 0), (targets, values))
    return jax.lax.scan(step, arr, layers)[0]


def _reduced(arr: Array, indices: Array, values: Array, axis: int, reduce: str, include_self: bool) -> Array:
    targets = tuple(indices if at == axis else grid for at, grid in enumerate(jnp.indices(indices.shape)))
    if reduce == "assign":
        return arr.at[targets].set(values)
    if not include_self:
        arr = arr.at[targets].set(_neutral(reduce, arr.dtype))
    if reduce == "prod":
        return _multiplied(arr, targets, values, axis)
    if reduce in ("amin", "amax"):
        return arr.at[targets].min(values) if reduce == "amin" else arr.at[targets].max(values)
    total = arr.at[targets].add(values)
    if reduce == "sum":
        return total
    counts = jnp.full(arr.shape, int(include_self)).at[targets].add(1).clip(1).astype(arr.dtype)
    return total // counts if jnp.issubdtype(arr.dtype, jnp.integer) else total / counts


def put_along_axis(
    arr: Array, indices: Array, values: Any, axis: int, reduce: str, include_self: bool, broadcast: bool
) -> Array:
    axis, values = checked_axis(arr.shape, indices.shape, axis), cast_like(values, arr)
    if broadcast:
        indices = jnp.broadcast_to(indices, written_shape(arr.shape, indices.shape, axis))
    elif values.ndim:
        values = corner(values, indices.shape)
    if any(
        wanted > length for wanted, length in zip(with_length(indices.shape, axis, 0), arr.shape, strict=True)
    ):
        raise IndexError(f"an index of the shape {indices.shape} does not fit into {arr.shape}")
    values = jnp.broadcast_to(values, indices.shape)
    return _reduced(arr, indices, values, axis, REDUCTIONS[reduce], include_self)


def scatter_reduce(input: Array, dim: int, index: Array, src: Any, reduce: str, include_self: bool) -> Array:
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


def index_add(x: Array, index: Any, axis: Any, value: Array, alpha: float) -> Array:
    index, axis = index_and_axis(index, axis, x.ndim)
    index = as_vector(index)
    if value.shape != with_length(x.shape, axis, index.size):
        raise ValueError(f"value must have the shape {with_length(x.shape, axis, index.size)}")
    return x.at[along(axis, index)].add(value if alpha == 1 else value * alpha)


def index_fill(x: Array, index: Array, axis: int, value: Any) -> Array:
    if index.size and x.shape[axis] == 0:
        raise IndexError("an axis of length 0 has no valid index")
    return x.at[along(axis_index(axis, x.ndim), index)].set(cast_like(value, x).reshape(()))


def masked_fill(x: Array, mask: Array, value: Any) -> Array:
    return jnp.where(mask, cast_like(value, x), x)


def masked_scatter(x: Array, mask: Array, value: Array) -> Array:
    x, mask = jnp.broadcast_arrays(x, mask)
    turns = jnp.cumsum(mask).reshape(mask.shape) - 1
    return jnp.where(mask, jnp.take(value, turns), x) if value.size else x
