"""Reading by index or by mask."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from framework_workers.backends.conventions.gathering import (
    as_vector,
    checked_axis,
    corner,
    index_and_axis,
    with_length,
)

_MODES = {"raise": "fill", "wrap": "wrap", "clip": "clip"}
"""JAX cannot raise for an index that it only learns as it runs."""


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
        arr = corner(arr, with_length(indices.shape, axis, arr.shape[axis]))
    return jnp.take_along_axis(arr, indices, axis)


def take(x: Array, index: Array, mode: str) -> Array:
    return jnp.take(x, index, mode=_MODES[mode])


def masked_select(x: Array, mask: Array) -> Array:
    x, mask = jnp.broadcast_arrays(x, mask)
    return x[mask]
