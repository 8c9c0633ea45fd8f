"""Arithmetic on two tensors."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array


def add(x: Array, y: Array, alpha: float) -> Array:
    return jnp.add(x, y if alpha == 1 else alpha * y)


def subtract(x: Array, y: Array, alpha: float) -> Array:
    return jnp.subtract(x, y if alpha == 1 else alpha * y)


def divide(x: Array, y: Array, rounding_mode: str | None) -> Array:
    inexact = jnp.issubdtype(x.dtype, jnp.inexact)
    if rounding_mode is None:
        return jnp.true_divide(x if inexact else x.astype(jnp.float32), y)
    if rounding_mode == "floor":
        return jnp.floor_divide(x, y)
    if rounding_mode == "trunc":
        return jnp.trunc(x / y) if inexact else jax.lax.div(*jnp.broadcast_arrays(x, y))
    raise ValueError(f"rounding_mode must be None, 'trunc' or 'floor', not {rounding_mode!r}")


def lerp(x: Array, y: Array, weight: Array | float) -> Array:
    return (x + weight * (y - x)).astype(x.dtype)


def ldexp(x: Array, y: Array) -> Array:
    """Paddle also takes fractional exponents."""
    x = x.astype(jnp.float64 if jnp.float64 in (x.dtype, y.dtype) else jnp.float32)
    return jnp.ldexp(x, y) if jnp.issubdtype(y.dtype, jnp.integer) else x * 2 ** y.astype(x.dtype)


def heaviside(x: Array, y: Array) -> Array:
    if jnp.issubdtype(x.dtype, jnp.inexact):
        return jnp.heaviside(x, y).astype(x.dtype)
    return jnp.where(x == 0, y, x > 0).astype(x.dtype)  # JAX's own would round y to a float.
