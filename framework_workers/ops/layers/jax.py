"""JAX's adapters for dense layers, encodings and dropout."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.jax import keys
from framework_workers.ops.layers.conventions import (
    SATURATION,
    alpha_affine,
    channel_axes,
    mask_shape,
    probability,
    upscales,
)
from framework_workers.ops.shared.arguments import number

# Encodings.


def one_hot(x: Any, num_classes: Any) -> Any:
    classes = number(num_classes)
    return jax.nn.one_hot(x, int(x.max()) + 1 if classes == -1 else classes, dtype=jnp.float32)


# Dropout.


def _draw_keep_mask(x: Array, p: float, axis: Any) -> Array:
    return jax.random.bernoulli(keys.key(), jnp.float32(1 - p), mask_shape(x.shape, axis))


def dropout(x: Array, p: Any, axis: Any, training: bool, mode: str) -> Array:
    p = probability(p)
    if not training or p == 0:
        return x if upscales(mode) else x * (1 - p)
    return jnp.where(_draw_keep_mask(x, p, axis), x / (1 - p) if upscales(mode) and p < 1 else x, 0)


def channel_dropout(x: Array, p: Any, training: bool, data_format: str) -> Array:
    return dropout(x, p, channel_axes(data_format, x.ndim), training, "upscale_in_train")


def alpha_dropout(x: Array, p: float, training: bool, features: bool) -> Array:
    if probability(p) == 0 or not training:
        return x
    if p == 1:
        return x * 0
    slope, intercept = alpha_affine(p)
    return jnp.where(_draw_keep_mask(x, p, (0, 1) if features else None), x, SATURATION) * slope + intercept
