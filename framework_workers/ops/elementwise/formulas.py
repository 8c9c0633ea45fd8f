"""Functions of one tensor."""

from __future__ import annotations

from typing import Any


def frexp(xp: Any, x: Any) -> tuple[Any, Any]:
    """Paddle gives the exponent in the dtype of the mantissa."""
    mantissa, exponent = xp.frexp(x)
    return mantissa, xp.astype(exponent, x.dtype)


def stanh(xp: Any, x: Any, scale_a: float, scale_b: float) -> Any:
    return scale_b * xp.tanh(scale_a * x)
