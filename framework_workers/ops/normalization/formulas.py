"""Normalisations, and the distances that they rest on."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.normalization.conventions import (
    channel_axis,
    group_norm_arguments,
    uses_batch_statistics,
)
from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.axes import axis_index
from framework_workers.ops.shared.formulas import accumulating, affine


def standardised(xp: Any, x: Any, axes: tuple[int, ...], epsilon: float) -> Any:
    """`x` with a mean of 0 and a variance of 1 over the axes."""
    centred = x - xp.mean(x, axis=axes, keepdims=True)
    return centred * xp.rsqrt(xp.mean(centred * centred, axis=axes, keepdims=True) + epsilon)


def shaped(shape: Any, *tensors: Any) -> list[Any]:
    """Reshape each of these optional tensors, such as a weight and a bias."""
    return [None if each is None else each.reshape(tuple(shape)) for each in tensors]


def trailing_axes(x: Any, normalized_shape: Any) -> tuple[int, ...]:
    shape = ints(normalized_shape)
    if list(x.shape[x.ndim - len(shape) :]) != shape:
        raise ValueError(f"the shape {tuple(x.shape)} does not end in {shape}")
    return tuple(range(x.ndim - len(shape), x.ndim))


@accumulating
def batch_norm(
    xp: Any,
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
    axis = channel_axis(data_format)
    x = xp.moveaxis(x, axis, -1)
    if uses_batch_statistics(training, use_global_stats):
        x = standardised(xp, x, tuple(range(x.ndim - 1)), epsilon)
    else:
        x = (x - running_mean) * xp.rsqrt(running_var + epsilon)
    return xp.moveaxis(affine(x, weight, bias), -1, axis)


@accumulating
def layer_norm(xp: Any, x: Any, normalized_shape: Any, weight: Any, bias: Any, epsilon: float) -> Any:
    x = standardised(xp, x, trailing_axes(x, normalized_shape), epsilon)
    return affine(x, *shaped(ints(normalized_shape), weight, bias))


@accumulating
def root_mean_square_norm(
    xp: Any, x: Any, axes: tuple[int, ...], weight: Any, bias: Any, epsilon: float
) -> Any:
    x = x * xp.rsqrt(xp.mean(x * x, axis=axes, keepdims=True) + epsilon)
    return affine(x, *shaped(x.shape[axes[0] :], weight, bias))


def inverse_rms(xp: Any, x: Any, axes: tuple[int, ...], epsilon: float) -> Any:
    """The factor of each row, which the kernels return in at least float32."""
    x = xp.astype(x, xp.promote_types(x.dtype, xp.float32))
    return xp.rsqrt(xp.mean(x * x, axis=axes) + epsilon).reshape(-1)


def rms_norm(xp: Any, input: Any, normalized_shape: Any, weight: Any, eps: float) -> Any:
    axes = trailing_axes(input, normalized_shape)
    return root_mean_square_norm(xp, input, axes, weight, None, eps), inverse_rms(xp, input, axes, eps)


@accumulating
def group_norm(
    xp: Any, x: Any, num_groups: int, epsilon: Any, weight: Any, bias: Any, data_format: str
) -> Any:
    epsilon, weight, bias = group_norm_arguments(epsilon, weight, bias)
    axis = channel_axis(data_format)
    x = xp.moveaxis(x, axis, 1)
    groups = x.reshape((x.shape[0], num_groups, x.shape[1] // num_groups, math.prod(x.shape[2:])))
    x = xp.moveaxis(standardised(xp, groups, (2, 3), epsilon).reshape(x.shape), 1, -1)
    return xp.moveaxis(affine(x, weight, bias), -1, axis)


@accumulating
def instance_norm(xp: Any, x: Any, weight: Any, bias: Any, eps: float, data_format: str) -> Any:
    axis = channel_axis(data_format)
    x = xp.moveaxis(x, axis, -1)
    instances = x.reshape((len(x), math.prod(x.shape[1:-1]), x.shape[-1]))
    return xp.moveaxis(
        affine(standardised(xp, instances, (1,), eps), weight, bias).reshape(x.shape), -1, axis
    )


@accumulating
def local_response_norm(
    xp: Any, x: Any, size: int, alpha: float, beta: float, k: float, data_format: str
) -> Any:
    axis = channel_axis(data_format)
    x = xp.moveaxis(x, axis, -1)
    channels = xp.arange(x.shape[-1])
    offsets = channels[:, None] - channels
    window = xp.astype((offsets >= -(size // 2)) & (offsets <= (size - 1) // 2), x.dtype)
    return xp.moveaxis(x / (k + alpha / size * ((x * x) @ window)) ** beta, -1, axis)


def norm(xp: Any, x: Any, p: float, axis: int, keepdims: bool) -> Any:
    """The p-norm, with the subgradient 0 where it is 0."""
    null = xp.all(x == 0, axis=axis, keepdims=True)
    norms = xp.linalg.vector_norm(xp.where(null, 1, x), ord=p, axis=axis, keepdims=True)
    norms = xp.where(null, 0, norms)
    return norms if keepdims else xp.squeeze(norms, axis)


@accumulating
def normalize(xp: Any, x: Any, p: float, axis: int, epsilon: float) -> Any:
    vectors = xp.atleast_1d(x)
    norms = norm(xp, vectors, p, axis_index(axis, x.ndim), keepdims=True)
    return (vectors / xp.clip(norms, epsilon, None)).reshape(x.shape)


@accumulating
def pairwise_distance(xp: Any, x: Any, y: Any, p: float, epsilon: float, keepdim: bool) -> Any:
    return norm(xp, x - y + epsilon, p, -1, keepdim)


@accumulating
def cosine_similarity(xp: Any, x1: Any, x2: Any, axis: int, eps: float) -> Any:
    shape = xp.broadcast_shapes(x1.shape, x2.shape)
    x1, x2 = xp.broadcast_to(x1, shape), xp.broadcast_to(x2, shape)
    squares = xp.sum(x1 * x1, axis=axis) * xp.sum(x2 * x2, axis=axis)
    return xp.sum(x1 * x2, axis=axis) / xp.sqrt(xp.clip(squares, eps * eps, None))
