"""The functions of single numbers that formulas are built from, and the way to define more."""

from __future__ import annotations

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from flint import acb, arb

from framework_workers.backends.exact import tape
from framework_workers.backends.exact.arrays import (
    Array,
    as_inexact,
    asarray,
    on_integers,
    on_parts,
    operands,
)
from framework_workers.backends.exact.numbers import (
    NAN,
    NO_ANSWER,
    Number,
    Unsettled,
    as_fraction,
    order,
    pi,
    real,
)
from framework_workers.backends.exact.rules import Formula, Rule
from framework_workers.spec import Unsupported
from framework_workers.spec.dtypes import BOOL

Function = Callable[..., Array]


def pointwise(
    formula: Formula,
    standard: str = "",
    *,
    tensors: int = 1,
    takes_complex: bool = False,
    at_infinity: float | None = None,
) -> Function:
    """A function of tensors, from a formula for balls. `rules` says what it does at other numbers.

    The formula's first so many parameters are `tensors`, and it gets the others as they are. `standard` is
    numpy's name for it, if IEEE 754 or C99 defines it. `at_infinity` is for one that C99 defines and numpy lacks.
    """
    signature = inspect.signature(formula)

    @functools.wraps(formula)
    def function(*args: Any, **kwargs: Any) -> Array:
        bound = signature.bind(*args, **kwargs)
        bound.apply_defaults()
        given, options = bound.args[:tensors], bound.args[tensors:]
        arrays = [as_inexact(each) for each in operands(*given)]
        if arrays[0].dtype.kind == "complex" and not takes_complex:
            raise Unsupported("it is defined here only for real numbers")
        rule = Rule(
            (lambda *balls: formula(*balls, *options)) if options else formula,
            getattr(np, standard) if standard else None,
            has_cuts=takes_complex,
            at_infinity=at_infinity,
        )
        return tape.mapped(rule, *arrays)

    return function


def _elementary(name: str, lowest: float = -math.inf, highest: float = math.inf) -> Function:
    """FLINT's function of that name, which for real numbers is NaN outside those bounds."""

    def formula(x: Number) -> Number:
        return NAN if type(x) is arb and (x < lowest or x > highest) else getattr(x, name)()

    return pointwise(formula, f"arc{name[1:]}" if name[0] == "a" else name, takes_complex=True)


sin, cos, tan, sinh, cosh, tanh, atan, asinh, expm1 = map(
    _elementary, ("sin", "cos", "tan", "sinh", "cosh", "tanh", "atan", "asinh", "expm1")
)
asin, acos, atanh = (_elementary(name, -1, 1) for name in ("asin", "acos", "atanh"))
sqrt, log, log1p, acosh = (
    _elementary("sqrt", 0),
    _elementary("log", 0),
    _elementary("log1p", -1),
    _elementary("acosh", 1),
)
arccos = acos
_exp = _elementary("exp")


def exp(x: Any) -> Array:
    """It is its own slope, which so has a value at minus infinity, where a mask puts it."""
    x = as_inexact(x)
    value = _exp(x)
    value.sources = [(x, lambda gradient: tape.chained(gradient, value))] if x.is_tracked else []
    return value


def log2(x: Array) -> Array:
    return log(x) / real(2).log()


def log10(x: Array) -> Array:
    return log(x) / real(10).log()


def rsqrt(x: Array) -> Array:
    return 1 / where(x == 0, x, sqrt(x))  # The root of a zero keeps its sign.


def square(x: Array) -> Array:
    return x * x


def _angle(y: Number, x: Number) -> Number:
    return arb.atan2(y, x)


erf = pointwise(lambda x: x.erf())
i0 = pointwise(lambda x: x.bessel_i(0))
hypot = pointwise(lambda x, y: (x * x + y * y).sqrt(), "hypot", tensors=2)
sigmoid = pointwise(lambda x: 1 / (1 + (-x).exp()), takes_complex=True)
softplus = pointwise(lambda x: x.exp().log1p() if x < 0 else x + (-x).exp().log1p())
silu = pointwise(lambda x: x / (1 + (-x).exp()), takes_complex=True)
_atan2 = pointwise(_angle, "arctan2", tensors=2)


def atan2(y: Array, x: Array) -> Array:
    y, x = map(as_inexact, operands(y, x))
    return where((y == 0) & (x == 0) & signbit(x), copysign(asarray(pi(), x.dtype), y), _atan2(y, x))


@pointwise
def gelu(x: Number, approximate: bool) -> Number:
    if approximate:  # This is x / 2 * (1 + tanh(inner)).
        inner = (2 / pi()).sqrt() * (x + x * x * x * 44715 / 1000000)
        return x / (1 + (-2 * inner).exp()) if inner > 0 else x * (2 * inner).exp() / (1 + (2 * inner).exp())
    return x * (-x / real(2).sqrt()).erfc() / 2


def _logaddexp(x: Number, y: Number) -> Number:
    return x.max(y) + (-abs(x - y)).exp().log1p()


logaddexp = pointwise(_logaddexp, "logaddexp", tensors=2)


def _floor(x: Number) -> Number:
    whole = x.floor()
    if whole.is_exact() or x.is_exact() or not x.is_finite():
        return whole
    nearest = (x.mid() + 0.5).floor()
    if not nearest.is_exact() or x.rad() > 0.25:
        raise Unsettled
    return nearest - (order(x, nearest) < 0)


def floor(x: Array) -> Array:
    if not x.dtype.inexact:
        return x
    if x.dtype.kind == "complex":
        return on_parts(floor, x)
    flat = [(x, lambda gradient: gradient * 0)]
    return Array(tape.each_of(Rule(_floor, np.floor), x), x.dtype, flat)


def whole_quotient(whole: Callable[[Any], int], x: Number, y: Number) -> Number:
    """It is taken as a fraction, so that rounding cannot make it whole."""
    return x / y if y.contains(0) else real(whole(as_fraction(x) / as_fraction(y)))


_floored = pointwise(lambda x, y: whole_quotient(math.floor, x, y), "floor_divide", tensors=2)


def floor_divide(x: Any, y: Any) -> Array:
    x, y = operands(x, y)
    return _floored(x, y) if x.dtype.inexact else x // y


def ceil(x: Array) -> Array:
    return -floor(-x) if x.dtype.inexact else x


def trunc(x: Array) -> Array:
    return where(x < 0, ceil(x), floor(x)) if x.dtype.inexact else x


def rint(x: Array) -> Array:
    """A tie goes to the even number."""
    nearest = floor(x + 0.5)
    return where((nearest == x + 0.5) & (nearest != 2 * floor(nearest / 2)), nearest - 1, nearest)


def where(condition: Any, x: Any, y: Any) -> Array:
    return tape.rearranged(functools.partial(np.where, asarray(condition, BOOL).data), *operands(x, y))


def _holds(test: Callable[[complex], bool], x: Array) -> Array:
    """A test of what kind a number is. To it, every ball is 1 or -1."""

    def of_number(number: Number) -> bool:
        if number is NO_ANSWER:
            raise Unsettled
        return test(1 if type(number) is acb else (order(number, 0) or 1) if type(number) is arb else number)

    return Array(tape.each_of(of_number, as_inexact(x)), BOOL)


def isnan(x: Array) -> Array:
    return Array(tape.each_of(lambda e: type(e) in (float, complex) and e != e, as_inexact(x)), BOOL)


def isinf(x: Array) -> Array:
    return Array(tape.each_of(lambda e: type(e) in (float, complex) and np.isinf(e), as_inexact(x)), BOOL)


def isfinite(x: Array) -> Array:
    return ~(isnan(x) | isinf(x))


def signbit(x: Array) -> Array:
    return _holds(lambda number: math.copysign(1, number.real) < 0, x)


def copysign(x: Any, y: Any) -> Array:
    x, y = operands(x, y)
    return where(signbit(y), -abs(x), abs(x))


def sign(x: Array) -> Array:
    if not x.dtype.inexact:
        return x if x.dtype is BOOL else on_integers("sign", x)
    if x.dtype.kind == "complex":
        return where(x == 0, 0, x / abs(x))
    return where(isnan(x), x, floor(where(isfinite(x), x, 0) * 0) + where(x > 0, 1, where(x < 0, -1, 0)))


def _chosen(x: Array, y: Array, takes_first: Array) -> Array:
    """NaN wins, and equal numbers share the gradient."""
    if not x.dtype.inexact:
        return where(takes_first, x, y)
    is_shared = (x == y) | isnan(x) | isnan(y)
    return where(is_shared, (x + y) * 0.5, where(takes_first, x, y))


def maximum(x: Any, y: Any) -> Array:
    x, y = operands(x, y)
    return _chosen(x, y, x > y)


def minimum(x: Any, y: Any) -> Array:
    x, y = operands(x, y)
    return _chosen(x, y, x < y)


def clip(x: Array, low: Any = None, high: Any = None) -> Array:
    x = x if low is None else maximum(x, low)
    return x if high is None else minimum(x, high)


def relu(x: Array) -> Array:
    return maximum(x, 0)
