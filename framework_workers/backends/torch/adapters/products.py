"""Products and contractions."""

from __future__ import annotations

import torch
from torch import Tensor


def vander(x: Tensor, n: int | None, increasing: bool) -> Tensor:
    """torch's differentiable form makes at least two columns, in increasing order, and widens integers."""
    n = len(x) if n is None else n
    powers = torch.linalg.vander(x, N=max(n, 2)).narrow(1, 0, n).to(x.dtype)
    return powers if increasing else powers.flip(1)
