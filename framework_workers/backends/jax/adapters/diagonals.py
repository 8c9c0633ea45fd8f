"""Diagonals."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array


def block_diag(inputs: Sequence[Array]) -> Array:
    return jax.scipy.linalg.block_diag(*inputs)


def diagonal_scatter(x: Array, y: Array, offset: int, dim1: int, dim2: int) -> Array:
    matrices = jnp.moveaxis(x, (dim1, dim2), (-2, -1))
    *batch, height, width = matrices.shape
    top, left = max(-offset, 0), max(offset, 0)
    length = max(min(height - top, width - left), 0)
    if y.shape != (*batch, length):
        raise ValueError(f"the diagonal has the shape {(*batch, length)}, not {y.shape}")
    steps = jnp.arange(length)
    return jnp.moveaxis(matrices.at[..., top + steps, left + steps].set(y), (-2, -1), (dim1, dim2))


def diag_embed(input: Array, offset: int, dim1: int, dim2: int) -> Array:
    side = input.shape[-1] + abs(offset)
    zeros = jnp.zeros((*input.shape[:-1], side, side), input.dtype)
    return jnp.moveaxis(diagonal_scatter(zeros, input, offset, -2, -1), (-2, -1), (dim1, dim2))
