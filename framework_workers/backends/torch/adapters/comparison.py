"""Comparisons of whole tensors, for which torch returns a Python bool and Paddle a tensor."""

from __future__ import annotations

import torch
from torch import Tensor


def allclose(x: Tensor, y: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    return torch.tensor(torch.allclose(x, y, rtol, atol, equal_nan))


def equal_all(x: Tensor, y: Tensor) -> Tensor:
    return torch.tensor(torch.equal(x, y))
