"""Rules that take an activation's input to both sides of its thresholds."""

from __future__ import annotations

from framework_workers.spec import TensorSpec
from framework_workers.spec.stats import FLOAT_REACH
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor


@each_tensor
def across_threshold(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Values around a threshold that is too small or too large for the default ones."""
    size = abs(call["threshold"])
    if size == 0 or 0.25 <= size <= FLOAT_REACH / 2:
        return spec
    return constrained(spec, {"min": -3 * size, "max": 3 * size})


@each_tensor
def into_linear_part(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `softplus`: the bend around 0, and values beyond the threshold at which it returns x itself."""
    ends = (-FLOAT_REACH / call["beta"], (max(call["threshold"], 0) + FLOAT_REACH) / call["beta"])
    return constrained(spec, {"min": min(ends), "max": max(ends)})
