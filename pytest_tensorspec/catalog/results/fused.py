"""The shapes of fused layers."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    halved,
    length,
    lengths,
)


def activated(x: TensorSpec, act_method: str) -> Shape:
    return halved(x) if act_method.endswith("glu") else x.shape


def hidden_layer(x: TensorSpec, linear1_weight: TensorSpec) -> Shape:
    return *x.shape[:-1], linear1_weight.shape[-1]


def scores(x: TensorSpec, qkv_weight: TensorSpec, num_heads: int) -> Shape:
    batch, steps, _ = x.shape
    return batch, qkv_weight.shape[1] if qkv_weight.ndim == 4 else num_heads, steps, steps


def permuted(x: TensorSpec, tokens_per_expert: Any, padding_alignment: int) -> Shape:
    """Each expert's tokens are padded to a multiple of the alignment."""
    blocks = sum(-(-count // padding_alignment) for count in lengths(tokens_per_expert))
    return blocks * length(padding_alignment), x.shape[1]
