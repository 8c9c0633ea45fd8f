"""Finite differences of each element of a function's results, with an estimate of their own error."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64

_STEPS = {
    FLOAT64.mantissa_bits: (2.0**-8, 2.0**-11, 2.0**-14, 2.0**-17, 2.0**-20),
    FLOAT32.mantissa_bits: (2.0**-4, 2.0**-6, 2.0**-8, 2.0**-10, 2.0**-12),
}
"""Long steps are bent by curvature and may cross a kink, and short ones drown in rounding."""
_RESOLVED = {FLOAT64.mantissa_bits: (1e-3, 1e-6), FLOAT32.mantissa_bits: (1e-2, 1e-3)}
"""The largest error of a slope that counts: a share of the slope, plus a share of the results' typical size."""


class Slopes(NamedTuple):
    """One number for each element."""

    values: np.ndarray
    errors: np.ndarray
    """Infinite at a kink or a jump, where a result is not finite, and where the steps do not converge."""


def slopes_along(line: Callable[[float], np.ndarray], centre: np.ndarray, precision: DType) -> Slopes:
    """`line` gives the results at that distance from the inputs, and `centre` at the inputs themselves."""
    steps = np.array(_STEPS[precision.mantissa_bits])[:, None]
    right = np.array([line(step) - centre for step in steps.flat]) / steps
    left = np.array([centre - line(-step) for step in steps.flat]) / steps
    central, bend = (right + left) / 2, right - left
    # Each step but the last is judged by the next shorter one.
    drift = np.abs(central[:-1] - central[1:])
    # Curvature parts the one-sided slopes in proportion to the step. What does not shrink so is a kink.
    kink = np.abs(bend[1:] - bend[:-1] * steps[1:] / steps[:-1])
    # At the shortest steps, all disagreement is taken for rounding inside the op.
    noise = np.max(np.maximum(drift, kink)[-2:] * steps[-2:], axis=0) + precision.eps * np.abs(centre)
    errors = np.nan_to_num(drift + kink + noise / steps[:-1], nan=np.inf, posinf=np.inf)
    best = np.argmin(errors, axis=0), np.arange(centre.size)
    values, errors = central[best], errors[best]

    of_slope, of_typical = _RESOLVED[precision.mantissa_bits]
    sizes = np.nan_to_num(np.abs(centre) + np.abs(right[0]), posinf=0.0)
    typical = np.maximum(sizes, np.median(sizes)) if sizes.size else sizes
    is_resolved = errors <= of_slope * np.abs(values) + of_typical * typical
    return Slopes(np.where(is_resolved, values, 0.0), np.where(is_resolved, errors, np.inf))


def where_additive(slopes: Slopes, first: Slopes, second: Slopes) -> Slopes:
    """`first` and `second` are along two directions that add up to that of `slopes`.

    The median of three equal numbers is straight along every line, and yet has no derivative. Only this shows it.
    """
    excess = np.abs(first.values + second.values - slopes.values)
    return Slopes(
        slopes.values,
        np.where(excess <= 8 * (slopes.errors + first.errors + second.errors), slopes.errors, np.inf),
    )
