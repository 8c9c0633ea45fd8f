"""Arithmetic on two tensors."""

from __future__ import annotations

import torch
from torch import Tensor


def joined(x: Tensor, y: Tensor, function: str) -> Tensor:
    """torch's function on the dtype that holds both. By itself torch lets no 0-d tensor widen a result."""
    dtype = torch.promote_types(x.dtype, y.dtype)
    return getattr(torch, function)(x.to(dtype), y.to(dtype))


def lerp(x: Tensor, y: Tensor, weight: Tensor | float) -> Tensor:
    if isinstance(weight, Tensor):
        return torch.lerp(x, y, weight.to(x.dtype))
    return torch.lerp(x, y, weight)


def ldexp(x: Tensor, y: Tensor) -> Tensor:
    dtype = torch.float64 if torch.float64 in (x.dtype, y.dtype) else torch.float32
    return torch.ldexp(*torch.broadcast_tensors(x.to(dtype), y.to(dtype)))


def heaviside(x: Tensor, y: Tensor) -> Tensor:
    """torch.heaviside has no derivative, so the one for `y` comes from the selection."""
    return torch.where(x == 0, y, torch.heaviside(x.detach(), y.detach()))
