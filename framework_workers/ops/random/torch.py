"""Random numbers."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.random.conventions import integer_range
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.spec import Unsupported


def uniform(shape: Any, dtype: Any, min: Any = 0, max: Any = 1) -> Tensor:
    return torch.empty(ints(shape), dtype=dtype).uniform_(number(min), number(max))


def uniform_like(x: Tensor, dtype: Any = None, min: Any = 0, max: Any = 1) -> Tensor:
    return uniform(x.shape, dtype or x.dtype, min, max)


def randn(shape: Any, dtype: Any) -> Tensor:
    return torch.randn(ints(shape), dtype=dtype)


def randn_like(x: Tensor, dtype: Any) -> Tensor:
    return torch.randn_like(x, dtype=dtype)


def normal_like(x: Tensor, mean: Any, std: Any) -> Tensor:
    """torch takes no complex mean, so that is added afterwards."""
    if isinstance(mean, Tensor) or isinstance(std, Tensor) or x.is_complex():
        return (torch.randn_like(x) * std + mean).to(x.dtype)
    return torch.empty_like(x).normal_(mean, std)


def normal(mean: Any, std: Any, shape: Any) -> Tensor:
    """The first parameter that is a tensor gives the shape and the dtype."""
    like = next((each for each in (mean, std) if isinstance(each, Tensor)), None)
    like = torch.empty(ints(shape)) if like is None else like
    if isinstance(std, Tensor):
        std = std.reshape(like.shape)
    return normal_like(like.to(torch.complex64) if isinstance(mean, complex) else like, mean, std)


def log_normal(mean: Any, std: Any, shape: Any) -> Tensor:
    return normal(mean, std, shape).exp()


def log_normal_like(x: Tensor, mean: Any, std: Any) -> Tensor:
    return normal_like(x, mean, std).exp()


def geometric_like(x: Tensor, probs: Any) -> Tensor:
    if isinstance(probs, list):
        raise Unsupported("torch takes one probability for all elements")
    return x.geometric_(probs)


def bernoulli(x: Tensor, p: Any) -> Tensor:
    return torch.bernoulli(x) if p is None else torch.empty_like(x).bernoulli_(p)


def binomial(count: Tensor, prob: Tensor) -> Tensor:
    return torch.binomial(*torch.broadcast_tensors(count.to(prob.dtype).trunc(), prob)).long()


def multinomial(x: Tensor, num_samples: Any, replacement: bool) -> Tensor:
    return torch.multinomial(x, number(num_samples), replacement)


def randint(low: int, high: int | None, shape: Any, dtype: Any) -> Tensor:
    return torch.randint(*integer_range(low, high), ints(shape)).to(dtype or torch.int64)


def randint_like(x: Tensor, low: int, high: int | None, dtype: Any) -> Tensor:
    return randint(low, high, x.shape, dtype or x.dtype)


def class_center_sample(label: Tensor, num_classes: int, num_samples: int) -> tuple[Tensor, Tensor]:
    positive, remapped = torch.unique(label, return_inverse=True)
    classes = torch.randperm(num_classes, dtype=label.dtype)
    negative = classes[~torch.isin(classes, positive)][: max(num_samples - len(positive), 0)]
    return remapped.to(label.dtype), torch.cat([positive, negative])
