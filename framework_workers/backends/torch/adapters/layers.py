"""Dense layers, lookups and encodings."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from framework_workers.backends.conventions import number
from framework_workers.backends.formulas import layers
from framework_workers.backends.torch.namespace import TorchNamespace

XP = TorchNamespace()


def linear(x: Any, weight: Any, bias: Any) -> Any:
    """Paddle's weight is (in, out). Only Paddle broadcasts the weight and the bias."""
    if weight.ndim == 2 and (bias is None or bias.shape == weight.shape[1:]):
        return functional.linear(x, weight.T, bias)
    return layers.affine(x @ weight, bias=bias)


def bilinear(x1: Any, x2: Any, weight: Any, bias: Any) -> Any:
    return functional.bilinear(x1, x2, weight, None if bias is None else bias.reshape(-1))


def embedding(
    x: Any,
    weight: Any,
    padding_idx: int | None,
    max_norm: float | None,
    norm_type: float,
    scale_grad_by_freq: bool,
) -> Any:
    if weight.is_complex():  # torch's own does not differentiate a complex table.
        return layers.embedding(XP, x, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    table = weight.clone() if max_norm else weight
    rows = functional.embedding(x, table, padding_idx, max_norm or None, norm_type, scale_grad_by_freq)
    return layers.without_padding(XP, rows, x, padding_idx, len(weight))


def one_hot(x: Any, num_classes: Any) -> Any:
    return functional.one_hot(x, number(num_classes)).to(torch.float32)
