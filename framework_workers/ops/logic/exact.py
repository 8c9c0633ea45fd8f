"""What comparisons, tests and operations on bits mean."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array, on_integers
from framework_workers.ops.definitions import defines
from framework_workers.ops.shared.arguments import number
from framework_workers.spec import DTYPES, Unsupported
from framework_workers.spec.dtypes import BOOL, FLOAT64

defines("equal")(lambda x, y: x == y)
defines("not_equal")(lambda x, y: x != y)
defines("less_than")(lambda x, y: x < y)
defines("less_equal")(lambda x, y: x <= y)
defines("greater_than")(lambda x, y: x > y)
defines("greater_equal")(lambda x, y: x >= y)
defines("equal_all")(lambda x, y: xp.all(x == y) if x.shape == y.shape else xp.asarray(False))

for _name in ("isnan", "isinf", "isfinite", "signbit"):
    defines(_name)(getattr(xp, _name))
defines("isneginf")(lambda x: xp.isinf(x) & (x < 0))
defines("isposinf")(lambda x: xp.isinf(x) & (x > 0))
defines("isreal")(lambda x: xp.imag(x) == 0 if x.dtype.kind == "complex" else xp.ones_like(x, BOOL))


@defines("isclose")
def isclose(x: Array, y: Array, rtol: Any, atol: Any, equal_nan: bool) -> Array:
    x, y = (each if each.dtype.inexact else xp.astype(each, FLOAT64) for each in (x, y))
    is_near = xp.isfinite(x) & xp.isfinite(y) & (abs(x - y) <= number(atol) + number(rtol) * abs(y))
    return (x == y) | is_near | (xp.isnan(x) & xp.isnan(y) & equal_nan)


defines("allclose")(lambda x, y, rtol, atol, equal_nan: xp.all(isclose(x, y, rtol, atol, equal_nan)))

defines("logical_and")(lambda x, y: (x != 0) & (y != 0))
defines("logical_or")(lambda x, y: (x != 0) | (y != 0))
defines("logical_xor")(lambda x, y: (x != 0) ^ (y != 0))
defines("logical_not")(lambda x: x == 0)
defines("bitwise_and")(lambda x, y: x & y)
defines("bitwise_or")(lambda x, y: x | y)
defines("bitwise_xor")(lambda x, y: x ^ y)
defines("bitwise_not")(lambda x: ~x)


def _shifted(direction: str, x: Array, y: Array) -> Array:
    if xp.any((y < 0) | (xp.astype(y, DTYPES["int64"]) >= 8 * x.dtype.itemsize)):
        raise Unsupported("a shift by a negative count, or by the whole width, is not defined")
    return on_integers(direction, x, y)


@defines("bitwise_left_shift", "Tensor.__rlshift__", ignore=("is_arithmetic",))
def left_shift(x: Array, y: Array) -> Array:
    return _shifted("left_shift", x, y)


@defines("bitwise_right_shift", "Tensor.__rrshift__")
def right_shift(x: Array, y: Array, is_arithmetic: bool) -> Array:
    dtype = x.dtype if is_arithmetic else DTYPES[f"uint{8 * x.dtype.itemsize}"]
    return xp.astype(_shifted("right_shift", xp.astype(x, dtype), xp.astype(y, dtype)), x.dtype)
