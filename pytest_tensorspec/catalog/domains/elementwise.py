"""Rules for functions of one tensor."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor


@each_tensor
def unsaturated(spec: TensorSpec, call: Arguments, factor: str) -> TensorSpec:
    """Values that leave tanh some slope after they are multiplied by another argument."""
    reach = min(4 / abs(call[factor]), 8)
    return constrained(spec, {"min": -reach, "max": reach, "low": -4, "high": 5})


@each_tensor
def multigamma(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Values above the last pole, which is at (p - 1) / 2."""
    p = call["p"]
    return constrained(spec, {"min": p / 2 - 0.4, "max": p / 2 + 8, "low": p, "high": p + 8})
