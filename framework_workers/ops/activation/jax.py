"""Activations."""

from __future__ import annotations

import jax
from jax import Array

from framework_workers.backends.jax import keys


def prelu(x: Array, weight: Array, data_format: str) -> Array:
    if weight.size == 1:
        return jax.nn.leaky_relu(x, weight.reshape(()))
    trailing = x.ndim - 2 if data_format[1] == "C" else 0
    return jax.nn.leaky_relu(x, weight.reshape(weight.size, *[1] * trailing))


def rrelu(x: Array, lower: float, upper: float, training: bool) -> Array:
    if not training:
        return jax.nn.leaky_relu(x, (lower + upper) / 2)
    slopes = jax.random.uniform(keys.key(), x.shape, minval=lower, maxval=upper)
    return jax.nn.leaky_relu(x, slopes.astype(x.dtype))


def selu(x: Array, scale: float, alpha: float) -> Array:
    return scale * jax.nn.elu(x, alpha)
