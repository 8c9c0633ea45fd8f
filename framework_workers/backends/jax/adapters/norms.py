"""Condition numbers, distances and covariances."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from framework_workers.spec import Unsupported


def cond(x: Array, p: float | str | None) -> Array:
    if 0 in x.shape[-2:]:
        raise Unsupported("JAX defines no condition number of an empty matrix")
    return jnp.linalg.cond(x, p)


def _lengths(differences: Array, p: float) -> Array:
    """The norm along the last axis, with the subgradient 0 between equal points."""
    apart = jnp.any(differences != 0, axis=-1)
    lengths = jnp.linalg.vector_norm(jnp.where(apart[..., None], differences, 1), ord=p, axis=-1)
    return jnp.where(apart, lengths, 0)


def dist(x: Array, y: Array, p: float) -> Array:
    return _lengths(jnp.ravel(x - y), p)


def cdist(x: Array, y: Array, p: float) -> Array:
    return _lengths(x[..., :, None, :] - y[..., None, :, :], p)


def pdist(x: Array, p: float) -> Array:
    first, second = jnp.triu_indices(len(x), 1)
    return _lengths(x[first] - x[second], p)


def cov(x: Array, rowvar: bool, ddof: bool, fweights: Array | None, aweights: Array | None) -> Array:
    fweights = None if fweights is None else fweights.astype(jnp.int64)
    aweights = None if aweights is None else aweights.astype(x.real.dtype)
    return jnp.cov(x if rowvar else x.T, ddof=int(ddof), fweights=fweights, aweights=aweights).astype(x.dtype)
