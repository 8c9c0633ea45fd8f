"""Rules that make comparisons and logical operations come out both ways."""

from __future__ import annotations

import math

from framework_workers.ops.shared.arguments import number
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, constrained, each_tensor, known

_COMPLEX_PATTERN = (1.5 - 2j, 0j, 0.5j, -3 + 0j, 0j)
_LONGEST_PATTERN = 256


@each_tensor
def shift(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Shift counts below the dtype's width in bits."""
    return constrained(spec, {"low": 0, "high": 8 * spec.dtype.itemsize})


@each_tensor
def with_zeros(spec: TensorSpec, call: Arguments, run: int = 1) -> TensorSpec:
    """Many zeros. No stat makes complex ones, so a small tensor gets a pattern, each value `run` times."""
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
    return constrained(spec, {**stats, "all_true": spread < 1})
