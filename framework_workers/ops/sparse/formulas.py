"""Sparse ops on dense tensors, whose zeros stand for the elements that are not stored."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.axes import reduced_axes


def mask_as(xp: Any, x: Any, mask: Any) -> Any:
    return xp.where(mask != 0, x, xp.zeros_like(x))


def stored(xp: Any, x: Any) -> Any:
    """The same values, with a gradient for the stored ones alone."""
    return mask_as(xp, x, x)


def unary(xp: Any, x: Any, using: str) -> Any:
    return getattr(xp, using)(stored(xp, x))


def relu6(xp: Any, x: Any) -> Any:
    return xp.clip(stored(xp, x), 0, 6)


def leaky_relu(xp: Any, x: Any, negative_slope: float) -> Any:
    return mask_as(xp, xp.where(x > 0, x, x * negative_slope), x)


def power(xp: Any, x: Any, factor: float) -> Any:
    return mask_as(xp, stored(xp, x) ** factor, x)


def cast(xp: Any, x: Any, value_dtype: Any) -> Any:
    return xp.astype(stored(xp, x), value_dtype or x.dtype)


def is_same_shape(xp: Any, x: Any, y: Any) -> bool:
    return tuple(x.shape) == tuple(y.shape)


def binary(xp: Any, x: Any, y: Any, using: str) -> Any:
    """Sparse operands do not broadcast."""
    if isinstance(y, (int, float)):
        return getattr(xp, using)(stored(xp, x), y)
    if not is_same_shape(xp, x, y):
        raise ValueError(f"sparse operands must have one shape, not {tuple(x.shape)} and {tuple(y.shape)}")
    return getattr(xp, using)(stored(xp, x), stored(xp, y))


def is_bias(x: Any, y: Any) -> bool:
    """Whether `y` is a vector with one element for each channel of `x`, which are along its last axis."""
    x_shape, y_shape = (tuple(getattr(each, "shape", ())) for each in (x, y))
    return len(x_shape) > 1 and y_shape == x_shape[-1:]


def add(xp: Any, x: Any, y: Any) -> Any:
    """A bias is dense. As after a sparse convolution, it is added to the sites that store any channel."""
    if is_bias(x, y):
        return mask_as(xp, x + y, xp.any(x != 0, axis=-1, keepdims=True))
    return binary(xp, x, y, "add")


def reshape(xp: Any, x: Any, shape: Any) -> Any:
    """A 0 keeps the length that the axis has."""
    return stored(xp, x).reshape([length or x.shape[at] for at, length in enumerate(ints(shape))])


def transpose(xp: Any, x: Any, perm: Any) -> Any:
    return xp.transpose(stored(xp, x), tuple(perm))


def window(xp: Any, x: Any, axes: Any, starts: Any, ends: Any) -> Any:
    index = [slice(None)] * x.ndim
    for axis, start, end in zip(ints(axes), ints(starts), ints(ends), strict=True):
        index[axis] = slice(start, end)
    return stored(xp, x)[tuple(index)]


def total(xp: Any, x: Any, axis: Any, dtype: Any, keepdim: bool) -> Any:
    """A sparse tensor has at least one dimension."""
    dtype = dtype or (x.dtype if dtype_description(x.dtype).inexact else xp.int64)
    summed = xp.sum(stored(xp, x), axis=reduced_axes(axis, x.ndim), keepdims=keepdim, dtype=dtype)
    return xp.atleast_1d(summed)


def _softmax_among(xp: Any, x: Any, present: Any, axis: int) -> Any:
    """The floor is finite, so that a row with nothing present gives zeros."""
    return mask_as(xp, xp.softmax(xp.where(present, x, xp.finfo(x.dtype).min), axis), present)


def softmax(xp: Any, x: Any, axis: int) -> Any:
    return _softmax_among(xp, x, x != 0, axis)


def matmul(xp: Any, x: Any, y: Any) -> Any:
    return stored(xp, x) @ y


def addmm(xp: Any, input: Any, x: Any, y: Any, beta: float, alpha: float) -> Any:
    return beta * input + alpha * matmul(xp, x, y)


def masked_matmul(xp: Any, x: Any, y: Any, mask: Any) -> Any:
    return mask_as(xp, x @ y, mask)


def attention(
    xp: Any, query: Any, key: Any, value: Any, sparse_mask: Any, key_padding_mask: Any, attn_mask: Any
) -> Any:
    """A zero in any of the masks hides a key."""
    scores = query @ xp.swapaxes(key, -1, -2) / math.sqrt(query.shape[-1])
    present = sparse_mask.reshape(scores.shape) != 0
    if key_padding_mask is not None:
        present = present & (key_padding_mask[:, None, None] != 0)
    if attn_mask is not None:
        present = present & (attn_mask != 0)
    return _softmax_among(xp, scores, present, -1) @ value
