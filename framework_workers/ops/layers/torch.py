"""torch's adapters for dense layers, encodings and dropout."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from framework_workers.backends.torch.namespace import TorchNamespace
from framework_workers.ops.layers import formulas
from framework_workers.ops.layers.conventions import channel_axes, mask_shape, probability, upscales
from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.formulas import affine

_XP = TorchNamespace()


# Dense layers, lookups and encodings.


def linear(x: Any, weight: Any, bias: Any) -> Any:
    """Paddle's weight is (in, out). Only Paddle broadcasts the weight and the bias."""
    if weight.ndim == 2 and (bias is None or bias.shape == weight.shape[1:]):
        return functional.linear(x, weight.T, bias)
    return affine(x @ weight, bias=bias)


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
        return formulas.embedding(_XP, x, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq)
    table = weight.clone() if max_norm else weight
    rows = functional.embedding(x, table, padding_idx, max_norm or None, norm_type, scale_grad_by_freq)
    return formulas.without_padding(_XP, rows, x, padding_idx, len(weight))


def one_hot(x: Any, num_classes: Any) -> Any:
    return functional.one_hot(x, number(num_classes)).to(torch.float32)


# Dropout.


def dropout(x: Tensor, p: Any, axis: Any, training: bool, mode: str) -> Tensor:
    p = probability(p)
    if upscales(mode) and (axis is None or not training):
        return functional.dropout(x, p, training)
    if not training:
        return x * (1 - p)
    kept = x * torch.empty(mask_shape(x.shape, axis), dtype=x.dtype).bernoulli_(1 - p)
    return kept / (1 - p) if upscales(mode) and p < 1 else kept


def channel_dropout(x: Tensor, p: Any, training: bool, data_format: str) -> Tensor:
    _, channels = channel_axes(data_format, x.ndim)
    function = functional.dropout2d if x.ndim == 4 else functional.dropout3d
    return function(x.movedim(channels, 1), probability(p), training).movedim(1, channels)


def alpha_dropout(x: Tensor, p: float, training: bool, features: bool) -> Tensor:
    return (functional.feature_alpha_dropout if features else functional.alpha_dropout)(x, p, training)
