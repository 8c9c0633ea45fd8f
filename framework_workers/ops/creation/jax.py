"""New tensors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array


def triangle_indices(row: int, col: int | None, offset: int, dtype: Any, upper: bool) -> Array:
    indices = jnp.triu_indices if upper else jnp.tril_indices
    return jnp.stack(indices(row, offset, col)).astype(dtype)
