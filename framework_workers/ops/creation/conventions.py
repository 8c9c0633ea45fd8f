"""How Paddle reads the numbers that it makes a tensor of."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints, number
from framework_workers.spec import Unsupported


def shape_lengths(shape: Any) -> tuple[int, ...]:
    if isinstance(shape, (list, tuple)) and any(len(ints(item)) != 1 for item in shape):
        raise Unsupported("a tensor inside a shape has a meaning only if it is one number")
    return tuple(ints(shape))


def as_value_of(dtype: Any, value: Any) -> Any:
    """A number, or its text, as the dtype takes it: integers truncate, and floats overflow to infinity."""
    ours, value = dtype_description(dtype), number(value)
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
