"""How far rounding alone takes a tensor from the baseline, as a third, sound run of the model shows it.

The built-in rule allows for the rounding of one op. Along a model, each layer also inherits that of all before it.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

from framework_workers.execute.metrics import Metrics, Stored, measure
from framework_workers.spec.dtypes import DType, coarsest
from pytest_tensorspec.config.thresholds import Predicate
from pytest_tensorspec.runtime.saved.members import Loaded

TIMES_ERROR, TIMES_WORST = 2, 5
"""How far the target may exceed the noise: as a whole, and in its worst element. docs/dumps.md has measurements."""
_LARGEST_NOISE = 0.25
"""A run that is further off is itself the suspect, and would excuse almost any target."""
_FEW_ELEMENTS = 64
"""The error of a smaller tensor, such as a loss, varies by chance as much as that of a single element."""


def relative_error(metrics: Metrics) -> float:
    """`rel` is a squared measure over the sum of both sides. This is 0.01 for a tensor that is off by 1%."""
    return math.inf if metrics.misplaced else math.sqrt(2 * metrics.rel)


@dataclass(frozen=True, slots=True)
class Noise:
    error: float
    max_abs: float
    times_error: int
    dtype: DType

    @property
    def predicate(self) -> Predicate:
        most_error, most_abs = self.times_error * self.error, TIMES_WORST * self.max_abs
        return Predicate(
            "within the noise",
            lambda metrics: relative_error(metrics) <= most_error and metrics.max_abs <= most_abs,
            atol=self.max_abs,
        )


class NoNoise(Enum):
    """Why the third run tells nothing of a tensor, which the built-in rule then judges."""

    ABSENT = auto()
    EQUAL = auto()
    FAR_OFF = auto()


class NoiseGauge:
    """It is given the tensors in their order, since a small one borrows the noise of the last large one."""

    def __init__(self) -> None:
        self._last_of_large = 0.0

    def measure(self, sound: Loaded | None, baseline: Stored) -> Noise | NoNoise:
        if (
            not isinstance(sound, Stored)
            or sound.array.shape != baseline.array.shape
            or not sound.dtype.inexact
        ):
            return NoNoise.ABSENT
        metrics = measure(sound, baseline, 0.0)
        error = relative_error(metrics)
        if error == 0:
            return NoNoise.EQUAL
        if error > _LARGEST_NOISE:
            return NoNoise.FAR_OFF
        least = coarsest([sound.dtype, baseline.dtype]).roundoff / 2  # About the error of rounding once.
        if baseline.array.size < _FEW_ELEMENTS:
            least, times_error = max(least, self._last_of_large), TIMES_WORST
        else:
            self._last_of_large, times_error = error, TIMES_ERROR
        return Noise(max(error, least), max(metrics.max_abs, least * metrics.peak), times_error, sound.dtype)
