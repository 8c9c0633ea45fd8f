"""Activations."""

from __future__ import annotations

from torch import Tensor
from torch.nn import functional


def prelu(x: Tensor, weight: Tensor, data_format: str) -> Tensor:
    if weight.numel() == 1 or data_format[1] == "C":
        return functional.prelu(x, weight)
    return functional.prelu(x.movedim(-1, 1), weight).movedim(1, -1)


def hardtanh(x: Tensor, low: float, high: float) -> Tensor:
    """Paddle takes crossed bounds as `clamp` does, and torch's `hardtanh` refuses them."""
    return functional.hardtanh(x, low, high) if low <= high else x.clamp(low, high)


def selu(x: Tensor, scale: float, alpha: float) -> Tensor:
    return scale * functional.elu(x, alpha)
