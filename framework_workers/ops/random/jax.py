"""Random numbers."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.jax import keys
from framework_workers.ops.random.conventions import integer_range
from framework_workers.ops.shared.arguments import ints, number


def _drawn_in(dtype: Any) -> Any:
    """JAX draws a half from as few random bits as its mantissa has. Paddle rounds a float32."""
    return jnp.promote_types(dtype, jnp.float32)


def uniform(shape: Any, dtype: Any, min: Any = 0, max: Any = 1) -> Array:
    dtype = dtype or jnp.float32
    return jax.random.uniform(keys.key(), ints(shape), _drawn_in(dtype), number(min), number(max)).astype(
        dtype
    )


def uniform_like(x: Array, dtype: Any = None, min: Any = 0, max: Any = 1) -> Array:
    return uniform(x.shape, dtype or x.dtype, min, max)


def _gaussian(shape: Any, dtype: Any, mean: Any = 0, std: Any = 1) -> Array:
    return (jax.random.normal(keys.key(), ints(shape), _drawn_in(dtype)) * std + mean).astype(dtype)


def randn(shape: Any, dtype: Any) -> Array:
    return _gaussian(shape, dtype or jnp.float32)


def randn_like(x: Array, dtype: Any) -> Array:
    return _gaussian(x.shape, dtype or x.dtype)


def normal_like(x: Array, mean: Any, std: Any) -> Array:
    return _gaussian(x.shape, x.dtype, mean, std)


def normal(mean: Any, std: Any, shape: Any) -> Array:
    """The first parameter that is a tensor gives the shape and the dtype."""
    like = next((each for each in (mean, std) if isinstance(each, Array)), None)
    shape, dtype = (shape, jnp.float32) if like is None else (like.shape, like.dtype)
    if isinstance(std, Array):
        std = std.reshape(shape)
    return _gaussian(shape, jnp.complex64 if isinstance(mean, complex) else dtype, mean, std)


def log_normal(mean: Any, std: Any, shape: Any) -> Array:
    return jnp.exp(normal(mean, std, shape))


def log_normal_like(x: Array, mean: Any, std: Any) -> Array:
    return jnp.exp(normal_like(x, mean, std))


def cauchy_like(x: Array, loc: Any, scale: Any) -> Array:
    draws = jax.random.cauchy(keys.key(), x.shape, _drawn_in(x.dtype))
    return (draws * jnp.asarray(scale) + jnp.asarray(loc)).astype(x.dtype)


def exponential_like(x: Array, lam: float) -> Array:
    return (jax.random.exponential(keys.key(), x.shape, _drawn_in(x.dtype)) / lam).astype(x.dtype)


def geometric_like(x: Array, probs: Any) -> Array:
    return jax.random.geometric(keys.key(), jnp.asarray(probs), x.shape).astype(x.dtype)


def gamma(x: Array) -> Array:
    return jax.random.gamma(keys.key(), x, dtype=_drawn_in(x.dtype)).astype(x.dtype)


def poisson(x: Array) -> Array:
    return jax.random.poisson(keys.key(), x).astype(x.dtype)


def bernoulli(x: Array, p: Any) -> Array:
    chance = jnp.asarray(x if p is None else p, _drawn_in(x.dtype))
    return jax.random.bernoulli(keys.key(), chance, x.shape).astype(x.dtype)


def binomial(count: Array, prob: Array) -> Array:
    return jax.random.binomial(keys.key(), count.astype(jnp.float64), prob.astype(jnp.float64)).astype(
        jnp.int64
    )


def multinomial(x: Array, num_samples: Any, replacement: bool) -> Array:
    def of_row(key: Array, weights: Array) -> Array:
        return jax.random.choice(key, len(weights), ints(num_samples), replacement, weights / weights.sum())

    rows = jnp.atleast_2d(x).astype(_drawn_in(x.dtype))
    drawn = jax.vmap(of_row)(jax.random.split(keys.key(), len(rows)), rows).astype(jnp.int64)
    return drawn[0] if x.ndim == 1 else drawn


def randint(low: int, high: int | None, shape: Any, dtype: Any) -> Array:
    return jax.random.randint(keys.key(), ints(shape), *integer_range(low, high)).astype(dtype or jnp.int64)


def randint_like(x: Array, low: int, high: int | None, dtype: Any) -> Array:
    return randint(low, high, x.shape, dtype or x.dtype)


def randperm(n: int, dtype: Any) -> Array:
    return jax.random.permutation(keys.key(), n).astype(dtype)


def gumbel_softmax(x: Array, temperature: float, hard: bool, axis: int) -> Array:
    noisy = jnp.atleast_1d(x + jax.random.gumbel(keys.key(), x.shape, _drawn_in(x.dtype)))
    out = jax.nn.softmax(noisy / temperature, axis)
    if hard:
        chosen = jax.nn.one_hot(jnp.argmax(out, axis), out.shape[axis], dtype=out.dtype, axis=axis)
        out = chosen + (out - jax.lax.stop_gradient(out))
    return out.reshape(x.shape).astype(x.dtype)


def class_center_sample(label: Array, num_classes: int, num_samples: int) -> tuple[Array, Array]:
    positive, remapped = jnp.unique(label, return_inverse=True)
    classes = randperm(num_classes, label.dtype)
    negative = classes[~jnp.isin(classes, positive)][: max(num_samples - len(positive), 0)]
    return remapped.astype(label.dtype), jnp.concatenate([positive, negative])
