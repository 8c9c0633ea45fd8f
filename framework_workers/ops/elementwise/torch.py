"""Functions that torch lacks, or does not define for integers."""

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


def betaln(x: Tensor, y: Tensor) -> Tensor:
    """torch lacks it. The terms cancel, so they are taken in float64."""
    first, second = x.double(), y.double()
    return (torch.lgamma(first) + torch.lgamma(second) - torch.lgamma(first + second)).to(x.dtype)
