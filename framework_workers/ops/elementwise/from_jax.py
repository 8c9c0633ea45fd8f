"""Translates JAX's functions of one array into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description
from framework_workers.ops.shared.formulas import accumulating

_TO_NEAREST_EVEN = 1
"""The value of that member of `lax.RoundingMethod`. The other rounds a half away from zero."""


def _is_complex(x: Any) -> bool:
    return dtype_description(x.dtype).kind == "complex"


def real(op: Any, x: Any) -> Any:
    return op() if _is_complex(x) else x


def imag(xp: Any, op: Any, x: Any) -> Any:
    return op() if _is_complex(x) else xp.zeros_like(x)


def conj(xp: Any, op: Any, x: Any) -> Any:
    """`lax.conj` makes a real input complex."""
    return op() if _is_complex(x) else xp.astype(x, xp.complex128 if x.dtype == xp.float64 else xp.complex64)


def angle(op: Any, deg: Any) -> Any:
    return op() * (180 / math.pi) if deg else op()


def rint(xp: Any, op: Any, x: Any) -> Any:
    return op() if dtype_description(x.dtype).inexact else xp.astype(x, xp.float64)


def round_by_method(xp: Any, op: Any, x: Any, rounding_method: Any) -> Any:
    if rounding_method == _TO_NEAREST_EVEN:
        return op()
    whole = xp.trunc(x)
    return xp.where(xp.abs(x - whole) == 0.5, whole + xp.sign(x), op())


def modf(xp: Any, op: Any, x: Any) -> Any:
    return op(), xp.trunc(x)


def cbrt(xp: Any, x: Any) -> Any:
    """A third has no exact float, so the power is taken in float64."""
    wide = xp.astype(x, xp.float64)
    return xp.astype(
        xp.where(wide < 0, -xp.ones_like(wide), xp.ones_like(wide)) * xp.abs(wide) ** (1 / 3), x.dtype
    )


def polygamma(op: Any, n: Any) -> Any:
    """`lax.polygamma` takes its order as a float."""
    return op(n=int(n))


@accumulating
def beta(xp: Any, op: Any, x: Any, y: Any) -> Any:
    return xp.exp(op(x=x, y=y)) * _sign_of_gamma(xp, x) * _sign_of_gamma(xp, y) * _sign_of_gamma(xp, x + y)


def gamma(xp: Any, op: Any, x: Any) -> Any:
    """The exponential magnifies its argument's rounding, so it is taken in float64."""
    wide = xp.astype(x, xp.float64)
    return xp.astype(xp.exp(op(x=wide)) * _sign_of_gamma(xp, wide), x.dtype)


def _sign_of_gamma(xp: Any, x: Any) -> Any:
    """It is negative between -1 and 0, between -3 and -2, and so on."""
    x = xp.stop_gradient(x)
    return xp.where((x < 0) & (xp.floor(x) != 2 * xp.floor(x / 2)), -xp.ones_like(x), xp.ones_like(x))
