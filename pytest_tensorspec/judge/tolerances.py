"""The one table of tolerances. docs/verdict.md gives the reasons for its figures."""

from __future__ import annotations

from dataclasses import dataclass

from framework_workers.spec import DType


@dataclass(frozen=True, slots=True)
class Tolerance:
    atol: float
    """A share of the tensor's scale."""
    rtol: float
    k: float
    """How many times the reference's own rounding error the target may have."""
    far: float
    """The share of the scale beyond which an error is no longer taken for ordinary rounding."""
    blind: float
    """The share of the scale beyond which an allowance makes agreement meaningless."""


_BY_MANTISSA_BITS = {
    52: Tolerance(atol=1e-12, rtol=1e-12, k=16, far=1e-9, blind=0.05),
    23: Tolerance(atol=1e-5, rtol=1.3e-6, k=16, far=2.5e-4, blind=0.05),
    10: Tolerance(atol=1e-3, rtol=1e-3, k=4, far=0.03, blind=0.06),
    7: Tolerance(atol=8e-3, rtol=8e-3, k=4, far=0.05, blind=0.07),
    3: Tolerance(atol=0, rtol=0, k=1, far=0.125, blind=0.5),
    2: Tolerance(atol=0, rtol=0, k=1, far=0.25, blind=0.5),
}


def tolerance_of(dtype: DType) -> Tolerance:
    return _BY_MANTISSA_BITS[dtype.mantissa_bits]


def underflow_of(dtype: DType) -> float:
    """What is lost at the bottom of the range. XLA flushes subnormals, except those of float16."""
    return dtype.smallest_normal * (dtype.eps if dtype.min_exponent > -126 else 1)
