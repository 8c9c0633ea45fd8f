"""Statistics for which the frameworks' own functions agree in their arguments."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import number, reduced_axes


def spread(
    xp: Any, x: Any, axis: Any, unbiased: Any, keepdim: bool, function: str, correction: float = 1
) -> Any:
    if unbiased is not None:
        if correction != 1:
            raise ValueError("unbiased and correction cannot both be given")
        correction = int(unbiased)
    return getattr(xp, function)(x, axis=reduced_axes(axis, x.ndim), correction=correction, keepdims=keepdim)


def bin_edges(xp: Any, x: Any, bins: int, low: float, high: float) -> Any:
    """Always float32. A range of no width is widened by a half, not by 1 as in `histogram`."""
    if low > high:
        raise ValueError(f"min={low} is above max={high}")
    if low == high == 0:
        low, high = float(xp.stop_gradient(x).min()), float(xp.stop_gradient(x).max())
    margin = 0.5 if low == high else 0
    return xp.linspace(low - margin, high + margin, bins + 1, dtype=xp.float32)


def bincount(xp: Any, x: Any, weights: Any, minlength: Any) -> Any:
    """Weights of any dtype but float32 are summed in float64."""
    if weights is None:
        return xp.bincount(x, minlength=number(minlength))
    dtype = xp.float32 if weights.dtype == xp.float32 else xp.float64
    weights = xp.astype(xp.stop_gradient(weights), dtype)
    return xp.astype(xp.bincount(x, weights, minlength=number(minlength)), dtype)
