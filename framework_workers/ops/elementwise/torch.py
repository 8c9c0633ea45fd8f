"""Functions of one tensor that torch does not define for integers."""

from __future__ import annotations

import torch
from torch import Tensor


def rounded(x: Tensor, decimals: int) -> Tensor:
    if x.is_complex():
        return torch.complex(rounded(x.real, decimals), rounded(x.imag, decimals))
    if x.is_floating_point():
        return torch.round(x, decimals=decimals) if decimals else torch.round(x)
    return torch.round(x) if decimals >= 0 else torch.round(x.double(), decimals=decimals).to(x.dtype)


def frac(x: Tensor) -> Tensor:
    return torch.frac(x) if x.is_floating_point() else x - torch.trunc(x)
