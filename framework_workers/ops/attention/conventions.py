"""The scale of attention's scores, and the shapes that its heads may have."""

from __future__ import annotations

from typing import Any


def score_scale(scale: float | None, head_dim: int) -> float:
    return max(head_dim, 1) ** -0.5 if scale is None else scale


def check_heads(query: Any, key: Any, value: Any, enable_gqa: bool) -> None:
    if key.shape[-3:-1] != value.shape[-3:-1]:
        raise ValueError(f"keys of shape {tuple(key.shape)} do not fit values of shape {tuple(value.shape)}")
    query_heads, key_heads = query.shape[-2], key.shape[-2]
    if query_heads != key_heads and not (enable_gqa and key_heads and query_heads % key_heads == 0):
        raise ValueError(f"{query_heads} query heads cannot share {key_heads} key heads")
