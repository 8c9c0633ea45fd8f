"""Rules for random ops."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor


@each_tensor
def below(spec: TensorSpec, call: Arguments, bound: str) -> TensorSpec:
    """Integers from 0 up to another argument."""
    return constrained(spec, {"low": 0, "high": call[bound]})
