"""What arithmetic means. Integers wrap around, as they do in every framework."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array, divisor, on_integers
from framework_workers.backends.exact.numbers import NAN, real
from framework_workers.backends.exact.pointwise import pointwise, whole_quotient
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.spec.dtypes import FLOAT32, FLOAT64

by_formula("add_n", "scale", "increment", "atan2", "copysign", "clip")


def _times(y: Any, alpha: Any) -> Any:
    return y if alpha == 1 else xp.asarray(y) * alpha


defines("add", "Tensor.__add__")(lambda x, y, alpha=1: x + _times(y, alpha))
defines("subtract", "Tensor.__sub__", "Tensor.__rsub__")(lambda x, y, alpha=1: x - _times(y, alpha))
defines("multiply", "Tensor.__mul__")(lambda x, y: x * y)
defines("Tensor.__truediv__", "Tensor.__rtruediv__")(lambda x, y: x / y)
defines("true_divide")(lambda input, other: input / other)
defines("pow", "Tensor.__rpow__")(lambda x, y: x**y)
defines("lerp")(lambda x, y, weight: xp.astype(x + weight * (y - x), x.dtype))
defines("hypot")(xp.hypot)
defines("logaddexp")(xp.logaddexp)
defines("logaddexp2")(lambda x, y: xp.logaddexp(x * real(2).log(), y * real(2).log()) / real(2).log())
defines("maximum")(xp.maximum)
defines("minimum")(xp.minimum)
defines("gcd")(lambda x, y: on_integers("gcd", x, y))
defines("lcm")(lambda x, y: on_integers("lcm", x, y))


# Division that leaves a remainder.


_truncated = pointwise(lambda x, y: whole_quotient(math.trunc, x, y), tensors=2)
_remainder = pointwise(lambda x, y: x - y * whole_quotient(math.floor, x, y), "remainder", tensors=2)
_fmod = pointwise(lambda x, y: x - y * whole_quotient(math.trunc, x, y), "fmod", tensors=2)


def _left_over(x: Array, y: Array, plain: Callable[..., Array], rounded: Callable[..., Array]) -> Array:
    """At a jump, the slope is that of the piece on which the value lies."""
    is_ordinary = xp.isfinite(x) & xp.isfinite(y) & (y != 0)
    quotient = rounded(
        xp.stop_gradient(xp.where(is_ordinary, x, 0)), xp.stop_gradient(xp.where(is_ordinary, y, 1))
    )
    return xp.where(is_ordinary, x - y * quotient, plain(x, y))


defines("floor_divide", "Tensor.__floordiv__", "Tensor.__rfloordiv__")(xp.floor_divide)


@defines("remainder", "Tensor.__rmod__")
def remainder(x: Any, y: Any) -> Array:
    x, y = xp.operands(x, y)
    return _left_over(x, y, _remainder, xp.floor_divide) if x.dtype.inexact else x % y


@defines("fmod")
def fmod(x: Any, y: Any) -> Array:
    x, y = xp.operands(x, y)
    return _left_over(x, y, _fmod, _truncated) if x.dtype.inexact else on_integers("fmod", x, divisor(y))


@defines("divide")
def divide(x: Any, y: Any, rounding_mode: str | None) -> Array:
    x, y = xp.operands(x, y)
    if rounding_mode == "trunc":
        return xp.trunc(x / y) if x.dtype.inexact else (x - fmod(x, y)) // y
    if rounding_mode not in (None, "floor"):
        raise ValueError(f"unknown rounding_mode {rounding_mode!r}")
    return xp.floor_divide(x, y) if rounding_mode else x / y


@defines("ldexp")
def ldexp(x: Array, y: Array) -> Array:
    dtype = FLOAT64 if FLOAT64 in (x.dtype, y.dtype) else FLOAT32
    return xp.astype(x, dtype) * 2 ** xp.astype(y, dtype)


@defines("nextafter")
def nextafter(x: Array, y: Array) -> Array:
    x, y = xp.operands(x, y)

    def neighbour(start: float, goal: float) -> float:
        if start == goal or math.isnan(start) or math.isnan(goal):
            return goal if start == goal else NAN
        if math.isinf(start):
            return math.copysign(x.dtype.highest, start)
        if abs(start) == x.dtype.highest < abs(goal) and start * goal > 0:
            return goal
        found = x.dtype.from_ordinal(x.dtype.ordinal(start) + (1 if goal > start else -1))
        return found or math.copysign(0.0, start)

    return xp.asarray(list(map(neighbour, *(xp.ravel(each).tolist() for each in (x, y)))), x.dtype).reshape(
        x.shape
    )


def _times_logarithm(x: Array, logarithm: Array, y: Array) -> Array:
    """A zero times any logarithm is zero, unless that is of a NaN."""
    return xp.where((x == 0) & ~xp.isfinite(logarithm) & ~xp.isnan(y), 0, x * logarithm)


defines("xlogy")(lambda x, y: _times_logarithm(x, xp.log(y), y))
defines("xlog1py")(lambda x, y: _times_logarithm(x, xp.log1p(y), y))


@defines("heaviside")
def heaviside(x: Array, y: Array) -> Array:
    x, y = xp.operands(x, y)
    step = xp.where(x == 0, y, xp.astype(x > 0, x.dtype))
    return xp.where(xp.isnan(x), NAN, step) if x.dtype.inexact else step


def _passing_over_nan(choose: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda x, y: xp.where(xp.isnan(y), x, xp.where(xp.isnan(x), y, choose(x, y)))


defines("fmax")(_passing_over_nan(xp.maximum))
defines("fmin")(_passing_over_nan(xp.minimum))


@defines("nan_to_num")
def nan_to_num(x: Array, nan: float, posinf: float | None, neginf: float | None) -> Array:
    if not x.dtype.inexact:
        return x
    high, low = x.dtype.highest if posinf is None else posinf, x.dtype.lowest if neginf is None else neginf
    return xp.where(xp.isnan(x), nan, xp.where(xp.isinf(x), xp.where(x > 0, high, low), x))
