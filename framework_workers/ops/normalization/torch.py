"""Normalisations. torch has the channels on axis 1."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

from framework_workers.backends.torch.namespace import TorchNamespace
from framework_workers.ops.normalization import formulas
from framework_workers.ops.normalization.conventions import (
    channel_axis,
    group_norm_arguments,
    uses_batch_statistics,
)
from framework_workers.ops.shared.arguments import ints

_XP = TorchNamespace()


def _scale(weight: Any, bias: Any) -> Any:
    """Some of torch's kernels take a bias only together with a weight."""
    return torch.ones_like(bias) if weight is None and bias is not None else weight


def batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any,
    bias: Any,
    training: bool,
    epsilon: float,
    data_format: str,
    use_global_stats: bool | None,
) -> Any:
    axis, batch = channel_axis(data_format), uses_batch_statistics(training, use_global_stats)
    if batch and x.numel() == x.shape[axis]:  # torch refuses a batch of one value for each channel.
        return formulas.batch_norm(_XP, x, None, None, weight, bias, True, epsilon, data_format, None)
    mean, variance = running_mean.detach().clone(), running_var.detach().clone()
    out = functional.batch_norm(x.movedim(axis, 1), mean, variance, weight, bias, batch, eps=epsilon)
    return out.movedim(1, axis)


def updating_batch_norm(
    x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any,
    bias: Any,
    training: bool,
    momentum: float,
    epsilon: float,
    data_format: str,
    use_global_stats: bool | None,
) -> Any:
    """Paddle's momentum is the share that stays, and its running variance is the biased one."""
    if uses_batch_statistics(training, use_global_stats):
        by_channel = x.detach().movedim(channel_axis(data_format), 0).flatten(1).to(running_mean.dtype)
        running_mean.mul_(momentum).add_(by_channel.mean(1), alpha=1 - momentum)
        running_var.mul_(momentum).add_(by_channel.var(1, correction=0), alpha=1 - momentum)
    return batch_norm(
        x, running_mean, running_var, weight, bias, training, epsilon, data_format, use_global_stats
    )


def layer_norm(x: Any, normalized_shape: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    shape = ints(normalized_shape)
    weight, bias = formulas.shaped(shape, _scale(weight, bias), bias)
    return functional.layer_norm(x, shape, weight, bias, epsilon)


def rms_norm(input: Any, normalized_shape: Any, weight: Any, eps: float) -> Any:
    shape, axes = ints(normalized_shape), formulas.trailing_axes(input, normalized_shape)
    (weight,) = formulas.shaped(shape, weight)
    return functional.rms_norm(input, shape, weight, eps), formulas.inverse_rms(_XP, input, axes, eps)


def group_norm(x: Any, num_groups: int, epsilon: Any, weight: Any, bias: Any, data_format: str) -> Any:
    epsilon, weight, bias = group_norm_arguments(epsilon, weight, bias)
    axis = channel_axis(data_format)
    out = torch.group_norm(x.movedim(axis, 1).contiguous(), num_groups, _scale(weight, bias), bias, epsilon)
    return out.movedim(1, axis)


def instance_norm(x: Any, weight: Any, bias: Any, eps: float, data_format: str) -> Any:
    axis = channel_axis(data_format)
    if x.numel() <= len(x) * x.shape[axis]:  # torch refuses an instance of fewer than two values.
        return formulas.instance_norm(_XP, x, weight, bias, eps, data_format)
    out = functional.instance_norm(x.movedim(axis, 1), weight=weight, bias=bias, eps=eps)
    return out.movedim(1, axis)


def local_response_norm(x: Any, size: int, alpha: float, beta: float, k: float, data_format: str) -> Any:
    axis = channel_axis(data_format)
    return functional.local_response_norm(x.movedim(axis, 1).contiguous(), size, alpha, beta, k).movedim(
        1, axis
    )


def cosine_similarity(x1: Any, x2: Any, axis: int, eps: float) -> Any:
    """torch bounds each norm by `eps`, and Paddle their product, so the two agree only above both bounds."""
    first, second = (torch.linalg.vector_norm(each, dim=axis) for each in torch.broadcast_tensors(x1, x2))
    if ((first > eps) & (second > eps) & (first * second > eps)).all():
        return functional.cosine_similarity(x1, x2, axis, eps)
    return formulas.cosine_similarity(_XP, x1, x2, axis, eps)
