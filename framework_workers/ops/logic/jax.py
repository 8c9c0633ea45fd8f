"""Bitwise operations on JAX."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array


def right_shift(x: Array, y: Array, is_arithmetic: bool) -> Array:
    return (
        jnp.right_shift(x, y) if is_arithmetic else jax.lax.shift_right_logical(*jnp.broadcast_arrays(x, y))
    )
