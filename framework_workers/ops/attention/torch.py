"""Attention. torch has the heads before the sequence."""

from __future__ import annotations

from typing import Any

from torch.nn import functional

from framework_workers.ops.attention.conventions import check_heads, score_scale
from framework_workers.ops.shared.dropout import dropout_factor


def scaled_dot_product_attention(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any,
    dropout_p: float,
    is_causal: bool,
    training: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Any:
    dropout_factor(dropout_p, training)
    check_heads(query, key, value, enable_gqa)
    batched = query.ndim == 4
    query, key, value = ((x if batched else x[None]).transpose(1, 2) for x in (query, key, value))
    out = functional.scaled_dot_product_attention(
        query,
        key,
        value,
        None if is_causal or attn_mask is None else attn_mask[(None,) * (4 - attn_mask.ndim)],
        is_causal=is_causal,
        scale=score_scale(scale, query.shape[-1]),
        enable_gqa=query.shape[1] != key.shape[1],
    ).transpose(1, 2)
    return out if batched else out[0]
