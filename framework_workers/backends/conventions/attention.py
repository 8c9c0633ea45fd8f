"""What the attention ops and fused layers of every framework share."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import Unsupported


def dropout_factor(rate: float, training: bool, mode: str = "upscale_in_train") -> float:
    """What a dropout inside a larger op multiplies by, where it draws nothing."""
    if training and rate:
        raise Unsupported("a random mask inside the op cannot be recovered from its result")
    return 1 - rate if mode == "downscale_in_infer" else 1.0


def score_scale(scale: float | None, head_dim: int) -> float:
    return max(head_dim, 1) ** -0.5 if scale is None else scale


def check_heads(query: Any, key: Any, value: Any, enable_gqa: bool) -> None:
    if key.shape[-3:-1] != value.shape[-3:-1]:
        raise ValueError(f"keys of shape {tuple(key.shape)} do not fit values of shape {tuple(value.shape)}")
    query_heads, key_heads = query.shape[-2], key.shape[-2]
    if query_heads != key_heads and not (enable_gqa and key_heads and query_heads % key_heads == 0):
        raise ValueError(f"{query_heads} query heads cannot share {key_heads} key heads")


def kept_factor(rate: float, mode: str) -> float:
    """What a dropout in training multiplies the elements by that it keeps."""
    return 1 / (1 - rate) if mode == "upscale_in_train" and rate < 1 else 1.0
