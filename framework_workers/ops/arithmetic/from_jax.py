"""Translates JAX's arithmetic into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description
from framework_workers.ops.shared.formulas import accumulating


def divide(op: Any, x: Any) -> Any:
    """`lax.div` rounds a quotient of integers toward zero."""
    return op(rounding_mode=None if dtype_description(x.dtype).inexact else "trunc")


def quotient_and_remainder(xp: Any, op: Any, x: Any, y: Any) -> Any:
    return xp.floor_divide(xp.stop_gradient(x), xp.stop_gradient(y)), op()


@accumulating
def relative_entropy(xp: Any, op: Any, x: Any, y: Any) -> Any:
    """It is 0 where x is 0 and y is not negative, and infinite wherever else one of them is not positive."""
    inside, ones = (x > 0) & (y > 0), xp.ones_like(x * y)
    p, q = xp.where(inside, x, ones), xp.where(inside, y, ones)
    return xp.where(inside | ((x == 0) & (y >= 0)), op(x=p, y=p / q), ones * math.inf)


@accumulating
def divergence(xp: Any, op: Any, x: Any, y: Any) -> Any:
    return relative_entropy(xp, op, x, y) - x + y


@accumulating
def polyval(xp: Any, p: Any, x: Any) -> Any:
    result = xp.zeros_like(x)
    for at in range(p.shape[0]):
        result = result * x + p[at]
    return result
