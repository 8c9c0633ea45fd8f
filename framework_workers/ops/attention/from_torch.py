"""Translates torch's attention into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.attention.conventions import score_scale
from framework_workers.ops.attention.formulas import causal_mask, shared_heads
from framework_workers.ops.shared.dropout import dropout_factor
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.ops.shared.translations import dense
from framework_workers.spec import Unsupported


def _with_one_batch_axis(xp: Any, x: Any, batch: tuple[int, ...]) -> Any:
    """From any leading axes to (batch, heads, rows, columns)."""
    heads, rows, columns = (1, 1, *x.shape)[-3:]
    whole = xp.broadcast_to(x, (*batch, heads, rows, columns))
    return xp.reshape(whole, (math.prod(batch), heads, rows, columns))


def scaled_dot_product_attention(xp: Any, op: Any, query: Any, key: Any, value: Any, attn_mask: Any) -> Any:
    """torch has the heads before the sequence. A query that may see no key gives zeros."""
    batch = tuple(xp.broadcast_shapes(*(tuple(each.shape[:-3]) for each in (query, key, value))))
    shape = (*batch, *query.shape[-3:-1], value.shape[-1])
    query, key, value = (
        xp.swapaxes(_with_one_batch_axis(xp, each, batch), 1, 2) for each in (query, key, value)
    )
    is_blind = None
    if attn_mask is not None:
        attn_mask = _with_one_batch_axis(xp, attn_mask, batch)
        attn_mask = xp.broadcast_to(attn_mask, (*attn_mask.shape[:2], query.shape[1], key.shape[1]))
        is_added = xp.is_floating(attn_mask)
        seen = attn_mask != -math.inf if is_added else attn_mask
        is_blind = xp.sum(xp.astype(seen, xp.int64), axis=-1, keepdims=True) == 0
        attn_mask = (
            xp.where(is_blind, xp.zeros_like(attn_mask), attn_mask) if is_added else attn_mask | is_blind
        )
    result = xp.swapaxes(op(query=query, key=key, value=value, attn_mask=attn_mask, enable_gqa=True), 1, 2)
    return xp.reshape(
        result if is_blind is None else xp.where(is_blind, xp.zeros_like(result), result), shape
    )


def _scores(xp: Any, query: Any, key: Any, attn_mask: Any, is_causal: Any, scale: Any) -> Any:
    """Of tensors that end in (heads, sequence, features), with minus infinity where a query may not look."""
    key = shared_heads(xp, key, query.shape[-3])
    scores = query @ xp.swapaxes(key, -1, -2) * score_scale(scale, query.shape[-1])
    if is_causal:
        scores = xp.where(causal_mask(xp, *scores.shape[-2:]), scores, xp.full_like(scores, -math.inf))
    return scores if attn_mask is None else scores + attn_mask


def flash_attention(
    xp: Any, op: Any, query: Any, key: Any, value: Any, attn_mask: Any, is_causal: Any, scale: Any
) -> Any:
    """The logsumexp has at least float32's precision, and is 0 for a query that may see no key."""
    if is_causal and attn_mask is not None:
        raise Unsupported("the catalog's op takes no mask beside is_causal")
    dtype = xp.float64 if query.dtype == xp.float64 else xp.float32
    wide = (xp.astype(xp.stop_gradient(each), dtype) for each in (query, key))
    sums = xp.logsumexp(_scores(xp, *wide, attn_mask, is_causal, scale), -1)
    result = scaled_dot_product_attention(xp, op, query, key, value, attn_mask)
    return result, xp.where(sums == -math.inf, xp.zeros_like(sums), sums)


@accumulating
def flash_attention_backward(
    xp: Any,
    grad_out: Any,
    query: Any,
    key: Any,
    value: Any,
    result: Any,
    logsumexp: Any,
    dropout_p: Any,
    is_causal: Any,
    attn_mask: Any,
    scale: Any,
) -> Any:
    """The saved result and logsumexp are taken as they are, as the kernel takes them."""
    dropout_factor(dropout_p, training=True)
    batch, heads = query.shape[:2]
    weights = xp.exp(_scores(xp, query, key, attn_mask, is_causal, scale) - xp.expand_dims(logsumexp, -1))
    of_weights = grad_out @ xp.swapaxes(shared_heads(xp, value, heads), -1, -2)
    of_scores = weights * (of_weights - xp.sum(grad_out * result, axis=-1, keepdims=True))
    of_scores = of_scores * score_scale(scale, query.shape[-1])
    by_head = xp.swapaxes(of_scores, -1, -2) @ query, xp.swapaxes(weights, -1, -2) @ grad_out
    shared = (
        xp.sum(xp.reshape(each, (batch, key.shape[1], -1, *each.shape[2:])), axis=2) for each in by_head
    )
    return of_scores @ shared_heads(xp, key, heads), *shared


@accumulating
def multi_head_attention(
    xp: Any,
    query: Any,
    key: Any,
    value: Any,
    num_heads: Any,
    in_proj_weight: Any,
    in_proj_bias: Any,
    bias_k: Any,
    bias_v: Any,
    add_zero_attn: Any,
    dropout_p: Any,
    out_proj_weight: Any,
    out_proj_bias: Any,
    training: Any,
    key_padding_mask: Any,
    need_weights: Any,
    attn_mask: Any,
    use_separate_proj_weight: Any,
    q_proj_weight: Any,
    k_proj_weight: Any,
    v_proj_weight: Any,
    average_attn_weights: Any,
    is_causal: Any,
) -> Any:
    """Its tensors are (sequence, batch, features). A boolean mask is true where a query may not look."""
    dropout_factor(dropout_p, training)
    if bias_k is not None or bias_v is not None or add_zero_attn:
        raise Unsupported("multi-head attention is not bound with an added key")
    length, batch, width = query.shape

    def in_heads(at: int, x: Any, own_weight: Any) -> Any:
        third = slice(at * width, (at + 1) * width)
        weight = own_weight if use_separate_proj_weight else in_proj_weight[third]
        projected = dense(xp, x, weight, None if in_proj_bias is None else in_proj_bias[third])
        return xp.transpose(xp.reshape(projected, (x.shape[0], batch, num_heads, -1)), (1, 2, 0, 3))

    queries, keys, values = map(
        in_heads, range(3), (query, key, value), (q_proj_weight, k_proj_weight, v_proj_weight)
    )
    # `is_causal` is a hint about the mask, which torch follows only in its fused path.
    follows_hint = is_causal and key_padding_mask is None and not need_weights
    scores = _scores(xp, queries, keys, None, follows_hint, None)
    if attn_mask is not None and not follows_hint:
        scores = _hidden(
            xp, scores, attn_mask if attn_mask.ndim == 2 else xp.reshape(attn_mask, scores.shape)
        )
    if key_padding_mask is not None:
        scores = _hidden(xp, scores, xp.reshape(key_padding_mask, (batch, 1, 1, -1)))
    weights = xp.softmax(scores, -1)
    if not need_weights:  # The fused path gives zeros for a query that may see no key.
        is_blind = xp.max(scores, axis=-1, keepdims=True) == -math.inf
        zeros = xp.zeros_like(scores)
        weights = xp.where(is_blind, zeros, xp.softmax(xp.where(is_blind, zeros, scores), -1))
    merged = xp.reshape(xp.transpose(weights @ values, (2, 0, 1, 3)), (length, batch, width))
    shown = xp.mean(weights, axis=1) if average_attn_weights else weights
    return dense(xp, merged, out_proj_weight, out_proj_bias), shown if need_weights else None


def _hidden(xp: Any, scores: Any, mask: Any) -> Any:
    return scores + mask if xp.is_floating(mask) else xp.where(mask, xp.full_like(scores, -math.inf), scores)
