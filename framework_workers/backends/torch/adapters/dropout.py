"""Dropout."""

from __future__ import annotations

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from framework_workers.backends.conventions.dropout import channel_axes, mask_shape, probability, upscales


def dropout(x: Tensor, p: Any, axis: Any, training: bool, mode: str) -> Tensor:
    p = probability(p)
    if upscales(mode) and (axis is None or not training):
        return F.dropout(x, p, training)
    if not training:
        return x * (1 - p)
    kept = x * torch.empty(mask_shape(x.shape, axis), dtype=x.dtype).bernoulli_(1 - p)
    return kept / (1 - p) if upscales(mode) and p < 1 else kept


def channel_dropout(x: Tensor, p: Any, training: bool, data_format: str) -> Tensor:
    _, channels = channel_axes(data_format, x.ndim)
    function = F.dropout2d if x.ndim == 4 else F.dropout3d
    return function(x.movedim(channels, 1), probability(p), training).movedim(1, channels)


def alpha_dropout(x: Tensor, p: float, training: bool, features: bool) -> Tensor:
    return (F.feature_alpha_dropout if features else F.alpha_dropout)(x, p, training)
