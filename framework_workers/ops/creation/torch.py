"""New tensors."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


def triangle_indices(row: int, col: int | None, offset: int, dtype: Any, upper: bool) -> Tensor:
    indices = torch.triu_indices if upper else torch.tril_indices
    return indices(row, row if col is None else col, offset, dtype=dtype)
