"""Translates JAX's normalisation into array functions."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.axes import reduced_axes
from framework_workers.ops.shared.formulas import accumulating


@accumulating
def standardize(xp: Any, x: Any, axis: Any, mean: Any, variance: Any, epsilon: Any) -> Any:
    """With a given mean, JAX's variance is still the mean of the squares less the square of that mean."""
    axes = reduced_axes(axis, x.ndim)
    own_mean = xp.mean(x, axis=axes, keepdims=True)
    if variance is None:
        variance = xp.mean((x - own_mean) ** 2, axis=axes, keepdims=True)
        if mean is not None:
            variance = xp.clip(variance + own_mean * own_mean - mean * mean, 0, None)
    return (x - (own_mean if mean is None else mean)) * (variance + epsilon) ** -0.5
