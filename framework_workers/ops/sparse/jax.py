"""Sparse tensors."""

from __future__ import annotations

from jax import Array
from jax.experimental.sparse import BCOO


def is_coalesced(x: Array) -> bool:
    sparse = BCOO.fromdense(x)
    return sparse.indices_sorted and sparse.unique_indices
