"""The one table of tolerances. docs/verdict.md gives the reasons for its figures."""

from __future__ import annotations

import math
from dataclasses import dataclass

from framework_workers.execute.weighing import Budget, Weighed
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32

RULE_VERSION = 2
"""It rises when the built-in rule changes so that a pass may become a mismatch. Baselines record it."""


@dataclass(frozen=True, slots=True)
class Tolerance:
    roundings: float
    """A unit of error, in roundings of the dtype. Half-precision kernels compute in float32 and round a few
    times. Wider ones round at every step, and their library functions are off by some ulps."""
    most_roundings: float
    """What adding many terms can raise that to."""
    far: float
    """The share of the largest element beyond which the reference's own error is no longer taken for rounding."""
    blind: float
    """The share of the largest element beyond which a difference makes agreement meaningless."""


_BY_MANTISSA_BITS = {
    52: Tolerance(roundings=4096, most_roundings=4096, far=1e-9, blind=0.05),
    23: Tolerance(roundings=16, most_roundings=256, far=2.5e-4, blind=0.05),
    10: Tolerance(roundings=1, most_roundings=1, far=0.03, blind=0.06),
    7: Tolerance(roundings=1, most_roundings=1, far=0.05, blind=0.07),
    3: Tolerance(roundings=0.3, most_roundings=0.3, far=0.125, blind=0.5),
    2: Tolerance(roundings=0.3, most_roundings=0.3, far=0.25, blind=0.5),
}

# Limits, in units. Each is at least CLOSE, so a result that is close everywhere is within all of them.
CLOSE = 2.0
MEAN = 5.0
SCATTER = 2.5
BIAS = 4.5
STRETCH_BIAS = 4.5
STRETCH_BIAS_PER_ERROR = 12.0
"""A kernel that is noisy everywhere may also round a whole row's factor coarsely."""
WORST, MOST_WORST = 4.0, 30.0
WORST_PER_ERROR = 12.0
"""The worst element may be this many times the others' mean error, from `WORST` up to `MOST_WORST`."""
WORST_IN_GRADIENTS = 2.0
"""A backward pass starts from rounded outputs, so its errors have longer tails."""
LONE_ERROR, MOST_STRAYS, LEAST_ELEMENTS = 5.0, 2, 64
"""In half precision, a result of so many elements that has so few strays was computed in float32 throughout."""


def tolerance_of(dtype: DType) -> Tolerance:
    return _BY_MANTISSA_BITS[dtype.mantissa_bits]


def underflow_of(dtype: DType) -> float:
    """What is lost at the bottom of the range.

    XLA flushes subnormals, except those of float16, and a flushed intermediate is often multiplied afterwards.
    """
    return dtype.smallest_normal * (dtype.eps if dtype.min_exponent > -126 else 32)


def budget_for(precision: DType, terms: int) -> Budget:
    """Adding `terms` numbers one after the other is off by about a quarter of their root, in roundings."""
    tolerance = tolerance_of(precision)
    roundings = min(max(tolerance.roundings, math.sqrt(terms) / 4), tolerance.most_roundings)
    # In half precision, a reference that rounds every step has such elements without cancelling.
    outlier = WORST if roundings > 1 else MOST_WORST
    return Budget(roundings * precision.roundoff, underflow_of(precision), STRETCH_BIAS, outlier)


def most_ulps(precision: DType, terms: int, *, is_gradient: bool) -> float:
    """Against the oracle: the error of an element, in ulps, over 1 plus its condition number."""
    if precision.mantissa_bits >= FLOAT32.mantissa_bits:
        return 16 * (WORST_IN_GRADIENTS if is_gradient else 1) + math.sqrt(terms - 1)
    return 4 if precision.itemsize > 1 else 1  # These add their terms in float32.


def worst_limit(found: Weighed, *, is_gradient: bool) -> float:
    limit = max(WORST, WORST_PER_ERROR * found.mean_without_worst)
    return min(limit * (WORST_IN_GRADIENTS if is_gradient else 1), MOST_WORST)
