"""Rules that make comparisons and logical operations come out both ways."""

from __future__ import annotations

import math

from framework_workers.ops.shared.arguments import number
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, even_odds, known

_COMPLEX_PATTERN = (1.5 - 2j, 0j, 0.5j, -3 + 0j, 0j)
_LONGEST_PATTERN = 256
_ROOM_FOR_SPECIALS = 5
"""So many elements hold every kind of special value, and a finite one."""
_HAVING = {"nan": {"has_nan": True}, "inf": {"has_inf": True}, "-inf": {"has_inf": True, "max": 8}}


@each_tensor
def shift(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Shift counts below the dtype's width in bits."""
    return constrained(spec, {"low": 0, "high": 8 * spec.dtype.itemsize})


@each_tensor
def with_zeros(spec: TensorSpec, call: Arguments, run: int = 1) -> TensorSpec:
    """Many zeros. A small complex tensor gets a pattern that also has single zero parts, each value `run` times."""
    if spec.size == 1:
        return constrained(spec, {"flip_chance": 0.5, "low": -1, "high": 3, "nonzero": True})
    if spec.dtype.kind == "complex" and 0 < spec.size <= _LONGEST_PATTERN:
        return spec.with_values(
            [_COMPLEX_PATTERN[at // run % len(_COMPLEX_PATTERN)] for at in range(spec.size)]
        )
    return constrained(spec, {"zero_ratio": 0.5, "low": -1, "high": 3})


@each_tensor
def tying(spec: TensorSpec, call: Arguments, other: str) -> TensorSpec:
    """Values below, at and above the other operand. Against a number, they are its nearest neighbours."""
    pivot = call[other]
    if isinstance(pivot, (TensorSpec, complex)) or pivot == 0:
        return with_zeros(spec, call, run=1 if other == "y" else 2)
    if not math.isfinite(pivot):
        return constrained(spec, {"has_inf": True})
    if spec.dtype.kind == "float":
        step = 2 * spec.dtype.eps * abs(pivot)
        return constrained(spec, {"min": pivot - step, "max": pivot + step})
    return constrained(spec, {"low": math.floor(pivot) - 2, "high": math.floor(pivot) + 3})


@each_tensor
def close(spec: TensorSpec, call: Arguments, spread: float) -> TensorSpec:
    """Values from 2 up, at most `spread` tolerances apart."""
    rtol, atol = (number(known(call[name])) for name in ("rtol", "atol"))
    width = spread * (atol + 2 * rtol)
    stats = {"min": 2, "max": 2 + width, "low": 2, "high": 3 + int(width) + (spread > 1)}
    parts = {"real_min": 2, "real_max": 2 + width, "imag_min": 0, "imag_max": width / 4}
    return constrained(spec, {**stats, **parts, "all_true": spread < 1})


@each_tensor
def nearly_all_close(spec: TensorSpec, call: Arguments, outliers: bool = False) -> TensorSpec:
    """For `allclose`: about half of the time, every pair is close.

    Otherwise one pair is just beyond the tolerance or, with `outliers`, far apart. The first tests the tolerance,
    and the second also serves a dtype that is too coarse for it.
    """
    chance = float(f"{even_odds(spec.size) / 2:.3g}")
    # Two uniform numbers are more than 1 / spread of their range apart with the chance (1 - 1 / spread) ** 2.
    spread = round(1 / (1 - math.sqrt(chance)), 4) if spec.dtype.inexact else 0.9
    spec = close(spec, call, spread=spread)
    return constrained(spec, {"flip_chance": chance}) if outliers else spec


@each_tensor
def nearly_equal(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """For `equal_all`: the values of any other `fixed` tensor, of which half of the time a few are changed."""
    return constrained(spec, {"fixed": True, "flip_chance": even_odds(spec.size)})


@each_tensor
def special(spec: TensorSpec, call: Arguments, sought: str) -> TensorSpec:
    """NaNs and infinities. A tensor too small for all of them has the one that is sought, half of the time."""
    if spec.size >= _ROOM_FOR_SPECIALS:
        return constrained(spec, {"has_nan": True, "has_inf": True})
    if not spec.dtype.inexact:
        return spec
    return constrained(spec, {**_HAVING[sought], "flip_chance": 0.5})
