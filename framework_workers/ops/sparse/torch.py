"""Sparse tensors."""

from __future__ import annotations

from torch import Tensor


def is_coalesced(x: Tensor) -> bool:
    return x.to_sparse().is_coalesced()
