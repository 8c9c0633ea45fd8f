"""Rules that take an activation's input to both sides of its thresholds."""

from __future__ import annotations

import math

from framework_workers.spec import TensorSpec
from framework_workers.spec.stats import FLOAT_REACH
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, length_of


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


@each_tensor
def softmax_result(spec: TensorSpec, call: Arguments, logarithm: bool = False) -> TensorSpec:
    """Probabilities, or their logarithms, of the size that they have along `dim`."""
    share = 1 / max(length_of(call, "output", "dim"), 1)
    if logarithm:
        return constrained(
            spec, {"min": round(math.log(share) - 2, 3), "max": min(round(math.log(share) + 1, 3), 0)}
        )
    return constrained(spec, {"min": 0, "max": min(float(f"{2 * share:.3g}"), 1)})
