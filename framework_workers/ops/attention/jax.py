"""Attention."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp

from framework_workers.backends.jax.namespace import JaxNamespace
from framework_workers.ops.attention import formulas
from framework_workers.ops.attention.conventions import check_heads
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
    # JAX's own takes its softmax in float32 by design, and has no float16 product on CPU.
    lacking = (jnp.float64, jnp.float16) if jax.default_backend() == "cpu" else (jnp.float64,)
    if query.dtype in lacking or key.shape != value.shape or 0 in (query.size, key.size):
        return formulas.scaled_dot_product_attention(
            JaxNamespace(), query, key, value, attn_mask, dropout_p, is_causal, training, scale, enable_gqa
        )
    dropout_factor(dropout_p, training)
    check_heads(query, key, value, enable_gqa)
    masks = (
        {} if is_causal or attn_mask is None else {"mask" if attn_mask.dtype == bool else "bias": attn_mask}
    )
    return jax.nn.dot_product_attention(query, key, value, scale=scale, is_causal=is_causal, **masks)
