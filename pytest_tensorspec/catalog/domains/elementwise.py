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


@each_tensor
def probabilities(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `logit`: below 0 too, where an `eps` that the dtype can hold clamps them."""
    is_clamped = spec.dtype.inexact and (call["eps"] or 0) >= spec.dtype.smallest_normal
    return constrained(spec, {"min": -0.25 if is_clamped else 0.01, "max": 0.99})


@each_tensor
def real_zeros(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Some zeros, but no complex ones: x / |x| has no gradient there, and frameworks differ in what they give."""
    return spec if spec.dtype.kind == "complex" else constrained(spec, {"zero_ratio": 0.2})
