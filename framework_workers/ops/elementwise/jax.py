"""Functions of one tensor, and the making of complex ones."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import jax.scipy.special
from jax import Array


def frac(x: Array) -> Array:
    return x - jnp.trunc(x)


def logit(x: Array, eps: float | None) -> Array:
    return jax.scipy.special.logit(jnp.clip(x, eps, 1 - eps) if eps else x)


def from_parts(real: Array, imag: Array) -> Array:
    return jax.lax.complex(*jnp.broadcast_arrays(real, imag))


def polar(radius: Array, angle: Array) -> Array:
    return jax.lax.complex(radius * jnp.cos(angle), radius * jnp.sin(angle))
