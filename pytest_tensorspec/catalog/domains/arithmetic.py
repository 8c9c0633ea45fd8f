"""Rules for arithmetic on two tensors, or on a tensor and a number."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import number
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, known

_LARGEST_POWER = 1000.0
"""Leaves float16 room for the gradient too."""


@each_tensor
def base(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Bases whose powers are real and finite. They are negative too under a whole, positive exponent."""
    power = call["y"]
    if isinstance(power, TensorSpec):
        signed = power.dtype.kind == "int"
        return constrained(spec, {"min": 0.25, "max": 4, "low": -5 if signed else 1, "high": 6})
    reach = min(8.0, _LARGEST_POWER ** (1 / max(abs(power), 1)))
    signed = power >= 0 and power % 1 == 0
    least, low = (-reach, -int(reach)) if signed else (1 / reach, 1)
    return constrained(spec, {"min": least, "max": reach, "low": low, "high": int(reach) + 1})


@each_tensor
def exponent(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Exponents under which nothing overflows. Integer ones are not negative."""
    size = 4 if isinstance(call["x"], TensorSpec) else abs(call["x"])
    reach = min(3.0, math.log(_LARGEST_POWER) / abs(math.log(size))) if size not in (0, 1) else 3.0
    parts = {"real_min": -2, "real_max": 2, "imag_min": -1, "imag_max": 1}
    return constrained(
        spec, {"min": -reach if size else 0, "max": reach, "low": 0, "high": int(reach) + 2, **parts}
    )


@each_tensor
def some_nan(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """A NaN, where enough numbers are left beside it."""
    return constrained(spec, {"has_nan": spec.size >= 4})


@each_tensor
def bound(spec: TensorSpec, call: Arguments, other: str, side: int) -> TensorSpec:
    """A bound below (`side` -1) or above (1) the other one."""
    opposite: Any = call[other]
    unset = opposite is None or (isinstance(opposite, TensorSpec) and opposite.elements is None)
    value = side if unset else number(known(opposite)) + 3 * side
    return spec.with_values(value if spec.dtype.inexact else int(value))


@each_tensor
def across_bounds(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Values on both sides of each bound, apart from a huge one that only stands for no bound."""
    given = [number(known(call[name])) for name in ("min", "max") if call[name] is not None]
    bounds = [each for each in given if abs(each) < min(spec.dtype.highest / 4, 1e6)]
    margin = (max(bounds) - min(bounds)) / 2 or max(abs(bounds[0]), 4)
    low, high = min(bounds) - margin, max(bounds) + margin
    return constrained(spec, {"min": low, "max": high, "low": math.floor(low), "high": math.ceil(high) + 1})
