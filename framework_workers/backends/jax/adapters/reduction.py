"""Reductions and scans."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from framework_workers.backends.conventions import reduced_axes


def total(x: Array, axis: Any, dtype: Any, keepdim: bool) -> Array:
    if dtype is None and not jnp.issubdtype(x.dtype, jnp.inexact):
        dtype = jnp.int64
    return jnp.sum(x, reduced_axes(axis, x.ndim), dtype, keepdims=keepdim)
