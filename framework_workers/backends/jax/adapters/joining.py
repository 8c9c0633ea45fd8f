"""Splitting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from framework_workers.backends.conventions import axis_index
from framework_workers.backends.conventions.joining import check_count, section_lengths


def split(x: Array, num_or_sections: Any, axis: Any) -> Sequence[Array]:
    axis = axis_index(axis, x.ndim)
    return jax.lax.split(x, section_lengths(num_or_sections, x.shape[axis]), axis)


def unstack(x: Array, axis: int, num: int | None) -> Sequence[Array]:
    check_count(num, x.shape[axis])
    return jnp.unstack(x, axis=axis)
