"""Translates torch's attention into the catalog's."""

from __future__ import annotations

import math
from typing import Any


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
