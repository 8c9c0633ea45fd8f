"""JAX's adapters for ops that move elements."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.linalg
from jax import Array

from framework_workers.ops.manipulation.conventions import check_count, element_offset, section_lengths
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.axes import axis_index

# Repetition, and other readings of a tensor's memory.


def broadcast_tensors(input: Sequence[Array]) -> Sequence[Array]:
    return jnp.broadcast_arrays(*input)


def repeat_interleave(x: Array, repeats: Any, axis: Any, output_size: int | None) -> Array:
    counts, axis = ints(repeats), number(axis)
    total = counts[0] * (x.size if axis is None else x.shape[axis]) if len(counts) == 1 else sum(counts)
    if min(counts, default=0) < 0 or output_size not in (None, total):
        raise ValueError(f"repeats cannot be negative, and an output_size must be their sum, {total}")
    if len(counts) == 1:
        return jnp.repeat(x, counts[0], axis)
    return jnp.repeat(x, jnp.asarray(counts, jnp.int64), axis, total_repeat_length=total)


def as_strided(x: Array, shape: Any, stride: Any, offset: int) -> Array:
    """JAX has no strides, so this reads the elements as if they lay in row-major order."""
    last = element_offset(offset, x.itemsize)
    positions = jnp.asarray(last)
    for length, step in zip(ints(shape), ints(stride), strict=True):
        positions = positions[..., None] + step * jnp.arange(length)
        last += step * (length - 1)
    if positions.size and last >= x.size:
        raise IndexError(f"the view reaches element {last} of {x.size}")
    return x.ravel()[positions]


def unfold(x: Array, axis: int, size: int, step: int) -> Array:
    if x.ndim == 0:
        return unfold(x[None], axis, size, step)[0]
    axis = axis_index(axis, x.ndim)
    if not 0 <= size <= x.shape[axis] or step <= 0:
        raise ValueError(f"a length of {x.shape[axis]} has no windows of size {size} and step {step}")
    positions = jnp.arange(0, x.shape[axis] - size + 1, step)[:, None] + jnp.arange(size)
    return jnp.moveaxis(jnp.take(x, positions, axis), axis + 1, -1)


def as_complex(x: Array) -> Array:
    real, imag = jnp.unstack(x, axis=-1)
    return jax.lax.complex(real, imag)


def as_real(x: Array) -> Array:
    return jnp.stack([jax.lax.real(x), jax.lax.imag(x)], axis=-1)


# Splitting.


def split(x: Array, num_or_sections: Any, axis: Any) -> Sequence[Array]:
    axis = axis_index(axis, x.ndim)
    return jax.lax.split(x, section_lengths(num_or_sections, x.shape[axis]), axis)


def unstack(x: Array, axis: int, num: int | None) -> Sequence[Array]:
    check_count(num, x.shape[axis])
    return jnp.unstack(x, axis=axis)


# Diagonals.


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
