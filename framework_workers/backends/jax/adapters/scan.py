"""Scans and integrals."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from framework_workers.backends.conventions.reduction import along_one_axis, trapezoid_step


def logcumsumexp(x: Array, axis: int | None, dtype: Any) -> Array:
    x, axis, shape = along_one_axis(x if dtype is None else x.astype(dtype), axis)
    return lax.cumlogsumexp(x, axis).reshape(shape)


def extreme(x: Array, axis: int | None, dtype: Any, largest: bool) -> tuple[Array, Array]:
    x, axis, shape = along_one_axis(x, axis)
    values = (lax.cummax if largest else lax.cummin)(x, axis)
    records = jnp.where((x == values) | jnp.isnan(x), lax.broadcasted_iota(dtype, x.shape, axis), 0)
    return values.reshape(shape), lax.cummax(records, axis).reshape(shape)


def trapezoid(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    return jnp.trapezoid(y, x, trapezoid_step(x, dx), axis)


def cumulative_trapezoid(y: Array, x: Array | None, dx: Any, axis: int) -> Array:
    widths = trapezoid_step(x, dx)
    if x is not None:
        widths = jnp.diff(x if x.ndim == 1 else jnp.moveaxis(x, axis, -1))
    y = jnp.moveaxis(y, axis, -1)
    return jnp.moveaxis(jnp.cumsum((y[..., 1:] + y[..., :-1]) * widths / 2, -1), -1, axis)
