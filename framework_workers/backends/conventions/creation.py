"""How Paddle reads the numbers that it makes a tensor of."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.backends.conventions import ints, number
from framework_workers.spec import DTYPES, DType, Unsupported


def described(dtype: Any) -> DType:
    """Our description of a framework's dtype."""
    return DTYPES[getattr(dtype, "__name__", str(dtype)).rpartition(".")[2]]


def lengths(shape: Any) -> tuple[int, ...]:
    if isinstance(shape, (list, tuple)) and any(len(ints(item)) != 1 for item in shape):
        raise Unsupported("a tensor inside a shape has a meaning only if it is one number")
    return tuple(ints(shape))


def held_by(dtype: Any, value: Any) -> Any:
    """A number, or its text, as the dtype takes it: integers truncate, and floats overflow to infinity."""
    ours, value = described(dtype), number(value)
    if isinstance(value, str):
        value = float(value)
    if ours.kind in ("bool", "int"):
        return bool(value) if ours.kind == "bool" else int(value)
    if ours.kind == "complex" or isinstance(value, complex):
        return value
    if abs(value) > ours.highest:
        return math.copysign(
            ours.highest if abs(value) / ours.highest < 1 + ours.eps / 4 else math.inf, value
        )
    return float(value)
