"""JAX's adapters for subscripts, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.ops.indexing.conventions import (
    REDUCTIONS,
    as_vector,
    checked_axis,
    in_two_steps,
    index_and_axis,
    is_mask,
    leading_block,
    parts_with_axes,
    plain_slice,
    rows_and_updates,
    slices_on_axes,
    subscript_on_axis,
    torch_style_scatter,
    with_length,
    written_shape,
)
from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec.nests import leaves

_TAKE_MODES = {"raise": "fill", "wrap": "wrap", "clip": "clip"}
"""JAX cannot raise for an index that it only learns as it runs."""


# Subscripts and slices. JAX clamps an index that is out of range, so the known ones are checked here.


def cast_like(value: Any, x: Array) -> Array:
    """A number or an array, as an array with the dtype of x."""
    value = jnp.asarray(value)
    if jnp.iscomplexobj(value) and not jnp.iscomplexobj(x) and x.dtype != jnp.bool_:
        value = value.real
    return value.astype(x.dtype)


def _subscripts(x: Array, item: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """Paddle's subscript as two of numpy's, to apply in turn, with its plain integers checked for range."""
    parts = []
    for axis, part in parts_with_axes(item, x.ndim):
        if isinstance(part, slice):
            part = plain_slice(part)
        else:
            for index in leaves(part):
                if type(index) is int and not -x.shape[axis] <= index < x.shape[axis]:
                    raise IndexError(f"index {index} is out of range for a length of {x.shape[axis]}")
        if isinstance(part, (list, tuple)):
            with jax.ensure_compile_time_eval():  # A mask decides the result's shape.
                part = jnp.asarray(part, jnp.bool_ if is_mask(part) else jnp.int64)
        parts.append(part)
    return in_two_steps(parts)


def get_item(x: Array, item: Any) -> Array:
    first, second = _subscripts(x, item)
    return x[first][second] if second else x[first]


def set_item(x: Array, item: Any, value: Any) -> Array:
    first, second = _subscripts(x, item)
    value = cast_like(value, x)
    while value.shape[:1] == (1,):  # The value may have more axes than its place.
        value = value[0]
    return x.at[first].set(x[first].at[second].set(value) if second else value)


def strided_slice(x: Array, axes: Sequence[int], starts: Any, ends: Any, strides: Any = None) -> Array:
    return x[slices_on_axes(x.ndim, axes, starts, ends, strides)]


def narrow(input: Array, dim: int, start: int, length: int) -> Array:
    start += input.shape[dim] if start < 0 else 0
    if start < 0 or length < 0:
        raise IndexError("the start is out of range, or the length is negative")
    return jax.lax.slice_in_dim(input, start, start + length, axis=axis_index(dim, input.ndim))


def slice_scatter(x: Array, value: Array, axes: Sequence[int], starts: Any, ends: Any, strides: Any) -> Array:
    return set_item(x, slices_on_axes(x.ndim, axes, starts, ends, strides), value)


def select_scatter(x: Array, values: Array, axis: int, index: int) -> Array:
    axis = axis_index(axis, x.ndim)
    if values.shape != x.shape[:axis] + x.shape[axis + 1 :]:
        raise ValueError(f"the shape {values.shape} is not that of a slice of {x.shape} along axis {axis}")
    return set_item(x, subscript_on_axis(axis, index), values)


# Reading by index or by mask.


def index_select(x: Array, index: Any, axis: Any) -> Array:
    index, axis = index_and_axis(index, axis, x.ndim)
    return jnp.take(x, as_vector(index), axis)


def gather(x: Array, index: Any, axis: Any, dim: int | None) -> Array:
    if dim is None and not isinstance(index, int):
        return index_select(x, index, axis)
    return take_along_axis(x, *index_and_axis(index, axis if dim is None else dim, x.ndim), broadcast=False)


def take_along_axis(arr: Array, indices: Array, axis: int, broadcast: bool) -> Array:
    axis = checked_axis(arr.shape, indices.shape, axis)
    if not broadcast:
        arr = leading_block(arr, with_length(indices.shape, axis, arr.shape[axis]))
    return jnp.take_along_axis(arr, indices, axis)


def take(x: Array, index: Array, mode: str) -> Array:
    return jnp.take(x, index, mode=_TAKE_MODES[mode])


def masked_select(x: Array, mask: Array) -> Array:
    x, mask = jnp.broadcast_arrays(x, mask)
    return x[mask]


# Writing by index or by mask.


def scatter(x: Array, index: Any, updates: Any, overwrite: Any, dim: int | None, reduce: str | None) -> Array:
    if arguments := torch_style_scatter(index, updates, overwrite, dim):
        return put_along_axis(x, *arguments, reduce or "assign", include_self=True, broadcast=False)
    index, updates = rows_and_updates(x, index, updates)
    return x.at[index].set(updates) if overwrite else x.at[index].set(0).at[index].add(updates)


def _identity_of(reduce: str, dtype: Any) -> Any:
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


def _scatter_reduced(
    arr: Array, indices: Array, values: Array, axis: int, reduce: str, include_self: bool
) -> Array:
    targets = tuple(indices if at == axis else grid for at, grid in enumerate(jnp.indices(indices.shape)))
    if reduce == "assign":
        return arr.at[targets].set(values)
    if not include_self:
        arr = arr.at[targets].set(_identity_of(reduce, arr.dtype))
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
        values = leading_block(values, indices.shape)
    if any(
        wanted > length for wanted, length in zip(with_length(indices.shape, axis, 0), arr.shape, strict=True)
    ):
        raise IndexError(f"an index of the shape {indices.shape} does not fit into {arr.shape}")
    values = jnp.broadcast_to(values, indices.shape)
    return _scatter_reduced(arr, indices, values, axis, REDUCTIONS[reduce], include_self)


def scatter_reduce(input: Array, dim: int, index: Array, src: Any, reduce: str, include_self: bool) -> Array:
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


def index_add(x: Array, index: Any, axis: Any, value: Array, alpha: float) -> Array:
    index, axis = index_and_axis(index, axis, x.ndim)
    index = as_vector(index)
    if value.shape != with_length(x.shape, axis, index.size):
        raise ValueError(f"value must have the shape {with_length(x.shape, axis, index.size)}")
    return x.at[subscript_on_axis(axis, index)].add(value if alpha == 1 else value * alpha)


def index_fill(x: Array, index: Array, axis: int, value: Any) -> Array:
    if index.size and x.shape[axis] == 0:
        raise IndexError("an axis of length 0 has no valid index")
    return x.at[subscript_on_axis(axis_index(axis, x.ndim), index)].set(cast_like(value, x).reshape(()))


def masked_fill(x: Array, mask: Array, value: Any) -> Array:
    return jnp.where(mask, cast_like(value, x), x)


def masked_scatter(x: Array, mask: Array, value: Array) -> Array:
    x, mask = jnp.broadcast_arrays(x, mask)
    turns = jnp.cumsum(mask).reshape(mask.shape) - 1
    return jnp.where(mask, jnp.take(value, turns), x) if value.size else x
