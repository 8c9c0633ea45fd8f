"""Makes a function of all numbers, with derivatives of any order, from a formula for finite ones.

The rules for everything else are stated here, once:

- NaN in gives NaN out.
- A function that IEEE 754 or C99 defines gives what they say at zeros, poles, infinities and NaN.
- Any other function has its limit at an infinity. At a pole it has the limit on which both sides agree, or else
  that from the side of a signed zero.
- On a branch cut, the sign of the zero part chooses the side.
- At a kink or a jump, the slope is the mean of those on both sides.
- All else has no answer: a limit that does not exist, a complex infinity, a slope at a pole or on a cut.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from flint import acb, arb, ctx

from framework_workers.backends.exact.numbers import (
    BALLS,
    EFFORT,
    GUARD_BITS,
    INF,
    NAN,
    NO_ANSWER,
    Number,
    as_ball,
    exponent_of,
    is_finite,
    is_known_to,
    is_nan,
    power_of_two,
    precision,
    to_python,
)

Formula = Callable[..., Number]
"""From balls to a ball, or to `NAN` outside the function's domain."""

_EXTRA_BITS = (16, 256, 1280, 4096)
"""The steps by which one element's precision rises, until its value is known to the run's precision."""
_NEAR, _NEARER = 2400, 4800
"""A limit is read at 2 to these powers from its point. Even a square root is then out of float64's range."""
_GROWTH = 1.3
"""A function that grows by this factor between them has no bound. The slowest, erfinv, grows by 1.41."""
_UNKNOWN = arb("nan")
"""A ball that says nothing yet. Unlike `NO_ANSWER`, it makes the run try again with more precision."""


@dataclass(frozen=True, slots=True)
class Rule:
    formula: Formula
    standard: Callable[..., float] | None = None
    """numpy's function, for one that the standards define. It is asked only where a number is not ordinary."""
    has_cuts: bool = False
    """For a complex function with branch cuts along the axes."""
    at_infinity: float | None = None
    """The value at both infinities, where a standard gives one that is no limit."""

    def __call__(self, *numbers: Number) -> Number:
        if any(type(each) not in BALLS for each in numbers):
            if any(each is NO_ANSWER for each in numbers):
                return NO_ANSWER
            if not all(map(is_finite, numbers)):
                return self._beyond_the_finite(numbers)
        balls = [as_ball(each) for each in numbers]
        value = refined(self.formula, balls)
        if type(value) not in BALLS:
            return value
        if acb in map(type, balls):
            return self._of_complex(numbers, balls, value)
        if not all(each.is_exact() for each in balls):
            return value
        has_signed_zero = float in map(type, numbers)
        if self.standard and (has_signed_zero or not value.is_finite()):
            by_standard = float(self.standard(*map(to_python, numbers)))
            if not value.is_finite():
                return by_standard if by_standard == 0 or not math.isfinite(by_standard) else NO_ANSWER
            return value if by_standard * to_python(value) >= 0 else -value  # As atan2(-0.0, -1) is -pi.
        return value if value.is_finite() else self._at_pole(numbers)

    def _of_complex(self, numbers: Sequence[Number], balls: list[Number], value: Number) -> Number:
        if not value.is_finite():
            return NO_ANSWER if all(each.is_exact() for each in balls) else value
        first = balls[0]
        if not self.has_cuts or first.real.is_zero() == first.imag.is_zero():
            return value
        given, aside = to_python(numbers[0]), power_of_two(-_NEARER)
        parts = [
            part if signed else math.copysign(1, signed) * aside
            for part, signed in ((first.real, given.real), (first.imag, given.imag))
        ]
        return refined(self.formula, [acb(*parts), *balls[1:]])

    def _beyond_the_finite(self, numbers: Sequence[Number]) -> Number:
        if any(type(each) in (acb, complex) for each in numbers):
            return NO_ANSWER
        if self.standard:
            floats = [_as_finite_float(each) for each in numbers]
            value = float(self.standard(*floats))
            passed_on = [each for each, near in zip(numbers, floats, strict=True) if near == value]
            return passed_on[0] if passed_on else arb(value) if math.isfinite(value) else value
        if any(map(is_nan, numbers)):
            return NAN
        if self.at_infinity is not None:
            return self.at_infinity
        if sum(not is_finite(each) for each in numbers) > 1:
            return NO_ANSWER
        return self._limit(
            lambda far: [as_ball(e) if is_finite(e) else math.copysign(1, e) * far for e in numbers]
        )

    def _at_pole(self, numbers: Sequence[Number]) -> Number:
        if len(numbers) > 1:
            return NO_ANSWER
        point, ball = to_python(numbers[0]), as_ball(numbers[0])
        limits = {side: self._limit(lambda far, side=side: [ball + side / far]) for side in (-1, 1)}
        defined = {side: each for side, each in limits.items() if each is NO_ANSWER or not is_nan(each)}
        if len({to_python(each) for each in defined.values()}) == 1:
            return defined.popitem()[1]
        return defined.get(int(math.copysign(1, point)), NO_ANSWER) if point == 0 else NO_ANSWER

    def _limit(self, approach: Callable[[arb], list[Number]]) -> Number:
        """`approach` gives the arguments for a huge number: the larger it is, the nearer they are."""
        EFFORT.spend(2000)
        with precision(2 * _NEARER):
            points = [approach(power_of_two(each)) for each in (_NEAR, _NEARER)]
        near, nearer = (
            refined(self.formula, point, extra_bits=(*_EXTRA_BITS, 3 * _NEARER)) for point in points
        )
        if type(near) is not arb or type(nearer) is not arb:
            return nearer if type(near) is type(nearer) else NO_ANSWER
        if near.abs_lower() > 16 and nearer / near > _GROWTH:
            return INF if nearer > 0 else -INF
        is_steady = all(is_known_to(e, ctx.prec) for e in (near, nearer)) and to_python(near) == to_python(
            nearer
        )
        return nearer if is_steady else NO_ANSWER

    def slope(self, position: int, direction: Number = 1) -> Rule:
        """The derivative by one argument, as a rule of its own, so that it can be differentiated again."""
        return _Slope(partial(_by_differences, self.formula, position, direction))


class _Slope(Rule):
    def __call__(self, *numbers: Number) -> Number:
        if not all(map(is_finite, numbers)):
            return NO_ANSWER
        balls = [as_ball(each) for each in numbers]
        if all(each.is_exact() for each in balls):
            value = refined(self.formula, balls)
            return value if type(value) in BALLS and is_known_to(value, GUARD_BITS) else NO_ANSWER
        # Differences would magnify the arguments' radii, so they are taken at the midpoints.
        centres = [_centre(each) for each in balls]
        if any(each is _UNKNOWN for each in centres):
            return _UNKNOWN
        value = self(*centres)
        bits = min((e.rel_accuracy_bits() for e in balls if not e.contains(0)), default=ctx.prec)
        return value if value is NO_ANSWER else value * arb(1, power_of_two(8 - min(bits, ctx.prec)))


def _centre(ball: Number) -> Number:
    if ball.rel_accuracy_bits() >= 2 * GUARD_BITS:
        return ball.mid()
    return 0 * ball.mid() if EFFORT.is_negligible(ball.rad(), GUARD_BITS) else _UNKNOWN


def _as_finite_float(number: Number) -> float:
    """A ball that is out of float64's range stays finite, and keeps its sign."""
    if type(number) is not arb or number.contains(0):
        return to_python(number)
    limits = np.finfo(np.float64)
    return math.copysign(min(max(abs(float(number)), limits.smallest_subnormal), limits.max), float(number))


def refined(formula: Formula, balls: Sequence[Number], extra_bits: Sequence[int] = _EXTRA_BITS) -> Number:
    """The formula's value, with the precision raised until that is as good as the arguments allow."""
    wanted = ctx.prec
    try:
        for extra in extra_bits:
            ctx.prec = wanted + extra
            EFFORT.spend(10)
            value = formula(*balls)
            if type(value) not in BALLS:
                return arb(value) if math.isfinite(value) else value
            if is_known_to(value, wanted) or not all(each.is_exact() for each in balls):
                break
    finally:
        ctx.prec = wanted
    return value


def _by_differences(formula: Formula, position: int, direction: Number, *balls: Number) -> Number:
    """The slope along `direction`, from points on both sides that are as near as the precision is high.

    The k-th rise is over k steps to each side. It is the jump at the point, plus 2 k steps times the mean slope.
    Three of them give that slope twice, and the difference bounds its error.
    """
    bits, centre = ctx.prec, balls[position]
    size = exponent_of(abs(centre))
    step = power_of_two(min(size, 0) - bits)
    EFFORT.spend(30)
    ctx.prec = 2 * bits + abs(size) + 8
    try:
        rises = []
        for steps in (1, 2, 3):
            shift = steps * step * direction
            above = formula(*balls[:position], centre + shift, *balls[position + 1 :])
            below = formula(*balls[:position], centre - shift, *balls[position + 1 :])
            if not (is_finite(above) and is_finite(below)):
                return NO_ANSWER
            rises.append(as_ball(above) - below)
        slope, again = ((rises[at + 1] - rises[at]) / (2 * step) for at in (0, 1))
        if type(centre) is acb and abs(rises[0]) > abs(rises[1]) * 0.99 > abs(slope) * step * 1024:
            return NO_ANSWER  # The rises do not grow with the steps, so they cross a branch cut.
        error = arb(0, 2 * abs(again - slope).abs_upper())
        return slope + (acb(error, error) if type(slope) is acb else error)
    finally:
        ctx.prec = bits
