"""Translates torch's dense layers, embeddings and dropout into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.formulas import accumulating
from framework_workers.spec import Unsupported


def linear(xp: Any, op: Any, x: Any, weight: Any, bias: Any) -> Any:
    """torch keeps a weight as (outputs, inputs), and also takes a vector."""
    if weight.ndim > 1:
        return op(weight=xp.swapaxes(weight, 0, 1))
    result = op(weight=xp.expand_dims(weight, 1), bias=None)[..., 0]
    return result if bias is None else result + bias


def bilinear(xp: Any, op: Any, x1: Any, x2: Any, weight: Any, bias: Any) -> Any:
    rows = math.prod(x1.shape[:-1])
    x1_rows, x2_rows = (xp.reshape(each, (rows, each.shape[-1])) for each in (x1, x2))
    result = op(x1=x1_rows, x2=x2_rows, bias=None if bias is None else xp.reshape(bias, (1, -1)))
    return xp.reshape(result, (*x1.shape[:-1], weight.shape[0]))


def embedding(xp: Any, op: Any, x: Any, weight: Any, padding_idx: Any) -> Any:
    """Paddle gives zeros for the padding id. torch gives its row, and only stops its gradient."""
    rows = op(padding_idx=None)
    if padding_idx is None:
        return rows
    return xp.where(xp.expand_dims(x == padding_idx % weight.shape[0], -1), xp.stop_gradient(rows), rows)


def aten_embedding(xp: Any, op: Any, x: Any, weight: Any, padding_idx: Any) -> Any:
    return embedding(xp, op, x, weight, None if padding_idx < 0 else padding_idx)


@accumulating
def embedding_backward(
    xp: Any, grad_output: Any, indices: Any, num_weights: Any, padding_idx: Any, scale_grad_by_freq: Any
) -> Any:
    indices, width = xp.reshape(indices, (-1,)), grad_output.shape[-1]
    rows = xp.reshape(grad_output, (indices.shape[0], width))
    rows = xp.where(xp.expand_dims(indices == padding_idx, 1), xp.zeros_like(rows), rows)
    sums = _sums_by_row(xp, num_weights, indices, rows)
    return (
        sums / xp.clip(_sums_by_row(xp, num_weights, indices, xp.ones_like(rows)), 1, None)
        if scale_grad_by_freq
        else sums
    )


def _sums_by_row(xp: Any, count: int, places: Any, rows: Any) -> Any:
    return xp.add_at(xp.zeros((count, rows.shape[1]), dtype=rows.dtype), (places,), rows)


@accumulating
def embedding_bag(
    xp: Any,
    weight: Any,
    indices: Any,
    offsets: Any,
    mode: Any,
    per_sample_weights: Any,
    include_last_offset: Any,
    padding_idx: Any,
) -> Any:
    """The modes are 0 for the sum and 1 for the mean."""
    if mode not in (0, 1):
        raise Unsupported("a bag is bound only as a sum or a mean")
    begun = xp.expand_dims(offsets, 0) <= xp.expand_dims(xp.arange(indices.shape[0]), 1)
    bags, count = xp.sum(xp.astype(begun, xp.int64), axis=1) - 1, offsets.shape[0]
    counted = xp.expand_dims(xp.astype(indices != padding_idx, weight.dtype), 1)
    factors = counted if per_sample_weights is None else counted * xp.expand_dims(per_sample_weights, 1)
    sums = _sums_by_row(xp, count, bags, weight[indices] * factors)
    result = sums / xp.clip(_sums_by_row(xp, count, bags, counted), 1, None) if mode else sums
    return (result[:-1] if include_last_offset else result,)


def embedding_bag_function(
    xp: Any,
    indices: Any,
    weight: Any,
    offsets: Any,
    mode: Any,
    per_sample_weights: Any,
    include_last_offset: Any,
    padding_idx: Any,
) -> Any:
    if indices.ndim == 2:  # Each row is a bag.
        offsets, include_last_offset = xp.arange(indices.shape[0]) * indices.shape[1], False
    factors = None if per_sample_weights is None else xp.reshape(per_sample_weights, (-1,))
    mode, padding_idx = (
        ("sum", "mean", "max").index(mode),
        -1 if padding_idx is None else padding_idx % weight.shape[0],
    )
    return embedding_bag(
        xp, weight, xp.reshape(indices, (-1,)), offsets, mode, factors, include_last_offset, padding_idx
    )[0]


@accumulating
def sample_weights_backward(
    xp: Any, grad: Any, weight: Any, indices: Any, offset2bag: Any, padding_idx: Any
) -> Any:
    products = xp.sum(grad[offset2bag] * weight[indices], axis=1)
    return xp.where(indices == padding_idx, xp.zeros_like(products), products)


def native_dropout(xp: Any, op: Any, x: Any, training: Any) -> Any:
    factors = op(x=xp.ones_like(x), training=training is not False)
    return x * factors, factors != 0


@accumulating
def native_dropout_backward(xp: Any, grad_output: Any, mask: Any, scale: Any) -> Any:
    return grad_output * xp.astype(mask, grad_output.dtype) * scale
