"""Translates JAX's attention into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import ints


def dot_product_attention(
    xp: Any,
    op: Any,
    query: Any,
    key: Any,
    value: Any,
    bias: Any,
    mask: Any,
    is_causal: Any,
    local_window_size: Any,
) -> Any:
    """JAX applies all of its masks at once. A query that may see no key attends to all of them alike."""
    if bias is None and mask is None and local_window_size is None:
        return op()
    rows, columns = xp.expand_dims(xp.arange(query.shape[-3]), 1), xp.arange(key.shape[-3])
    seen = (rows >= columns) if is_causal else xp.ones((query.shape[-3], key.shape[-3]), dtype=xp.bool_)
    if local_window_size is not None:
        window = ints(local_window_size)
        seen = seen & (columns >= rows - window[0]) & (columns <= rows + window[-1])
    batch = query.shape[0] if query.ndim == 4 else 1
    shape = (batch, query.shape[-2], query.shape[-3], key.shape[-3])
    seen = xp.broadcast_to(seen if mask is None else seen & mask, shape)
    is_blind = xp.sum(xp.astype(seen, xp.int64), axis=-1, keepdims=True) == 0
    zeros = xp.zeros(shape, dtype=query.dtype)
    added = zeros if bias is None else zeros + xp.astype(bias, query.dtype)
    added = xp.where(is_blind, zeros, xp.where(seen, added, zeros - math.inf))
    blind_queries = xp.reshape(xp.swapaxes(is_blind, 1, 2), (*query.shape[:-1], 1))
    query = xp.where(blind_queries, xp.zeros_like(query), query)
    return op(query=query, attn_mask=added, is_causal=False)
