"""The oracle's numbers, and the effort that it spends on them.

A finite number is a *ball* of FLINT: a midpoint, and a radius within which the true value certainly lies. What a
ball cannot hold stays a Python float or complex: NaN, the infinities and a negative zero.
"""

from __future__ import annotations

import cmath
import math
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import acb, arb, ctx

from framework_workers.spec import DType, Unsupported

Number = Any
"""A ball, real or complex, or a Python float or complex."""
BALLS = (arb, acb)
NAN, INF = math.nan, math.inf
GUARD_BITS = 16
"""A result is settled once it is known to so many bits beyond those of its dtype."""


class _NoAnswer(float):
    """A NaN to all who do not ask."""


NO_ANSWER = _NoAnswer("nan")
"""Stands where mathematics gives no single answer. All that is computed from it has none either."""


class Unsettled(Exception):
    """A decision, such as which of two numbers is larger, needs more precision."""


@dataclass(slots=True)
class Effort:
    """Of the run in progress. A worker has one at a time."""

    lowest_exponent: int = -1074
    """Of the smallest number that any of the case's dtypes holds."""
    most_work: float = INF
    work: float = 0.0
    """Counted in additions, so that the same cases are too large on every machine."""

    def spend(self, additions: float) -> None:
        self.work += additions * (1 + ctx.prec / 1000)
        if self.work > self.most_work:
            raise Unsupported("the case is too large for arbitrary precision")

    def is_negligible(self, radius: arb, bits: int) -> bool:
        """Whether it lies so many bits below all that the dtypes can hold."""
        return radius < power_of_two(self.lowest_exponent - bits)


EFFORT = Effort()


@contextmanager
def precision(bits: int) -> Generator[None]:
    before, ctx.prec = ctx.prec, bits
    try:
        yield
    finally:
        ctx.prec = before


def power_of_two(exponent: int) -> arb:
    return arb((1, exponent))


def pi() -> arb:
    return arb.pi()


def real(value: float) -> arb:
    """A number as a ball, so that arithmetic on constants does not round: `real(2).sqrt()`."""
    return arb(value)


def _is_negative_zero(value: float) -> bool:
    return value == 0 and math.copysign(1, value) < 0


def from_float(value: float) -> Number:
    return arb(value) if math.isfinite(value) and not _is_negative_zero(value) else value


def from_complex(value: complex) -> Number:
    is_plain = cmath.isfinite(value) and not any(map(_is_negative_zero, (value.real, value.imag)))
    return acb(value) if is_plain else value


def is_finite(number: Number) -> bool:
    """True of every ball, even one whose radius has grown without bound."""
    return type(number) in BALLS or cmath.isfinite(number)


def is_nan(number: Number) -> bool:
    return type(number) not in BALLS and cmath.isnan(number)


def as_ball(number: Number) -> Any:
    """Of a finite number. A zero loses its sign."""
    return number if type(number) in BALLS else acb(number) if type(number) is complex else arb(number)


def to_python(number: Number) -> Any:
    """The nearest float or complex in double precision."""
    if type(number) is acb:
        return complex(to_python(number.real), to_python(number.imag))
    if type(number) is arb:
        return 0.0 if number.contains(0) else float(number)
    return number


def as_fraction(ball: arb) -> Fraction:
    """Of its midpoint."""
    mantissa, exponent = ball.mid().man_exp()
    return int(mantissa) * Fraction(2) ** int(exponent)


def exponent_of(ball: arb) -> int:
    """About the binary logarithm of its size, and 0 for zero."""
    mantissa, exponent = ball.mid().man_exp()
    return int(exponent) + mantissa.bit_length()


def is_known_to(ball: Any, bits: int) -> bool:
    return ball.rel_accuracy_bits() >= bits or EFFORT.is_negligible(ball.rad(), bits)


def is_settled(number: Number, dtype: DType) -> bool:
    """Whether more precision would not change it, once it is rounded to `dtype`."""
    if type(number) not in BALLS or number.rel_accuracy_bits() >= dtype.mantissa_bits + GUARD_BITS:
        return True
    if type(number) is arb and number.abs_lower() > power_of_two(1024):
        return True
    return number.rad() < power_of_two(dtype.min_exponent - dtype.mantissa_bits - GUARD_BITS)


def order(first: Number, second: Number) -> int:
    """-1, 0 or 1, as the first of two real numbers is below, at or above the second. Neither is NaN."""
    if not (is_finite(first) and is_finite(second)):
        first, second = (0 if is_finite(each) else each for each in (first, second))
    if first < second:
        return -1
    if first > second:
        return 1
    if first == second or EFFORT.is_negligible(as_ball(first - second).rad(), GUARD_BITS):
        return 0
    raise Unsettled
