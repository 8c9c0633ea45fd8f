"""Rules for the weights of layers."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, each_tensor, with_norms_near


@each_tensor
def embeddings(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """With a `max_norm`, rows on both sides of it."""
    if not call["max_norm"]:
        return spec
    return with_norms_near(spec, call["max_norm"], call["norm_type"], spec.shape[-1])
