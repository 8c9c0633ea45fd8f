"""Subscripts and slices. JAX clamps an index that is out of range, so the known ones are checked here."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.conventions import axis_index
from framework_workers.backends.conventions.slicing import (
    addressed,
    along,
    in_two_steps,
    is_mask,
    plain_slice,
    slices,
)
from framework_workers.spec.nests import leaves


def cast_like(value: Any, x: Array) -> Array:
    """A number or an array, as an array with the dtype of x."""
    value = jnp.asarray(value)
    if jnp.iscomplexobj(value) and not jnp.iscomplexobj(x) and x.dtype != jnp.bool_:
        value = value.real
    return value.astype(x.dtype)


def _subscripts(x: Array, item: Any) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    parts = []
    for axis, part in addressed(item, x.ndim):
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
    return x[slices(x.ndim, axes, starts, ends, strides)]


def narrow(input: Array, dim: int, start: int, length: int) -> Array:
    start += input.shape[dim] if start < 0 else 0
    if start < 0 or length < 0:
        raise IndexError("the start is out of range, or the length is negative")
    return jax.lax.slice_in_dim(input, start, start + length, axis=axis_index(dim, input.ndim))


def slice_scatter(x: Array, value: Array, axes: Sequence[int], starts: Any, ends: Any, strides: Any) -> Array:
    return set_item(x, slices(x.ndim, axes, starts, ends, strides), value)


def select_scatter(x: Array, values: Array, axis: int, index: int) -> Array:
    axis = axis_index(axis, x.ndim)
    if values.shape != x.shape[:axis] + x.shape[axis + 1 :]:
        raise ValueError(f"the shape {values.shape} is not that of a slice of {x.shape} along axis {axis}")
    return set_item(x, along(axis, index), values)
