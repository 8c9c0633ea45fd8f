"""Rules for the weights of layers."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import (
    MOST_LITERAL_VALUES,
    Arguments,
    each_tensor,
    with_norms_near,
    written,
)


@each_tensor
def embeddings(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """With a `max_norm`, rows on both sides of it."""
    if not call["max_norm"]:
        return spec
    return with_norms_near(spec, call["max_norm"], call["norm_type"], spec.shape[-1])


@each_tensor
def bag_offsets(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Where each bag starts among the indices. The first starts at 0, and with `include_last_offset` one is the end."""
    if spec.size > MOST_LITERAL_VALUES:
        return spec.with_values(0)
    bags = max(spec.size - bool(call.get("include_last_offset")), 1)
    return written(spec, lambda at: at * call["indices"].size // bags)
