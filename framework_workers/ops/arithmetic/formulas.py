"""Arithmetic that the frameworks lack, or that has a result dtype of its own in Paddle."""

from __future__ import annotations

import functools
from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.spec import Unsupported

_ACTIVATIONS = ("relu", "sigmoid", "tanh")


def _is_integer_or_bool(xp: Any, x: Any) -> bool:
    return not xp.is_floating(x) and x.dtype not in (xp.complex64, xp.complex128)


def add_n(xp: Any, inputs: Any) -> Any:
    return functools.reduce(xp.add, inputs) if isinstance(inputs, (list, tuple)) else inputs


def scale(
    xp: Any, x: Any, bias: float, scale: Any = 1, bias_after_scale: bool = True, act: str | None = None
) -> Any:
    factor = number(scale)
    if _is_integer_or_bool(xp, x):
        if factor % 1 or bias % 1:
            raise Unsupported("Paddle does not say how an integer tensor takes a fractional scale or bias")
        factor, bias = int(factor), int(bias)
    out = xp.astype(x * factor + bias if bias_after_scale else (x + bias) * factor, x.dtype)
    if act is None:
        return out
    if act == "softmax":
        return xp.softmax(out, -1)
    if act not in _ACTIVATIONS:
        raise Unsupported(f"the mapping of scale has no activation {act!r}")
    return getattr(xp, act)(out)


def atan2(xp: Any, x: Any, y: Any) -> Any:
    """Integers give float64."""
    dtype = xp.float64 if _is_integer_or_bool(xp, x) else xp.promote_types(x.dtype, y.dtype)
    return xp.atan2(xp.astype(x, dtype), xp.astype(y, dtype))


def copysign(xp: Any, x: Any, y: Any) -> Any:
    """Integers and booleans keep their dtype."""
    if not _is_integer_or_bool(xp, x):
        return xp.copysign(x, y)
    magnitude = xp.abs(xp.astype(x, xp.int64))
    return xp.astype(xp.where(y < 0, -magnitude, magnitude), x.dtype)


def clip(xp: Any, x: Any, low: Any, high: Any) -> Any:
    """A float bound makes integers float32. A bound beyond the dtype's range holds nothing back."""
    low, high = number(low), number(high)
    if _is_integer_or_bool(xp, x) and float in (type(low), type(high)):
        x = xp.astype(x, xp.float32)
    limits = xp.iinfo(x.dtype) if _is_integer_or_bool(xp, x) else xp.finfo(x.dtype)
    reach = limits.max if _is_integer_or_bool(xp, x) else float(limits.max)
    low = None if low is None or low < -reach - 1 else low
    high = None if high is None or high > reach else high
    return x if low is None and high is None else xp.clip(x, low, high)
