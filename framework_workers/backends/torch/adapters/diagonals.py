"""Diagonals."""

from __future__ import annotations

from collections.abc import Sequence

import torch
from torch import Tensor


def block_diag(inputs: Sequence[Tensor]) -> Tensor:
    return torch.block_diag(*inputs)
