"""A kernel with a backward pass of its own, and the plain formula that it must agree with."""

from typing import Any

import torch
from torch import Tensor


class _Kernel(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, bias: Tensor, scale: float) -> Tensor:
        shifted = x + bias
        gate = torch.sigmoid(shifted)
        context.save_for_backward(shifted, gate)
        context.scale = scale
        return scale * shifted * gate

    @staticmethod
    def backward(context: Any, cotangent: Tensor) -> tuple[Tensor, Tensor, None]:
        shifted, gate = context.saved_tensors
        gradient = context.scale * cotangent * gate * (1 + shifted * (1 - gate))
        return gradient, gradient.reshape(-1, gradient.shape[-1]).sum(0), None


def fused(x: Tensor, bias: Tensor, scale: float) -> Tensor:
    return _Kernel.apply(x, bias, scale)


def reference(x: Tensor, bias: Tensor, scale: float) -> Tensor:
    return torch.nn.functional.silu(x + bias) * scale
