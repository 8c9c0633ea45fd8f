"""What the judge asks of the checks, and what they report."""

from __future__ import annotations

from dataclasses import dataclass

from framework_workers.spec import DType
from framework_workers.spec.labels import Label


class Variation(Label):
    """Another way to hand the same values to an op. Any probe takes one as its option `variation`."""

    CONTIGUOUS = "contiguous"
    REVERSED = "reversed"
    FIRST_REVERSED = "first_reversed"
    OTHERS_REVERSED = "others_reversed"
    PADDED = "padded"
    CHANNELS_LAST = "channels_last"
    STEP_OF_TWO = "step_of_two"
    ZERO_STRIDES = "zero_strides"
    COTANGENTS = "cotangents"
    BATCH_IN_FRONT = "batch_in_front"
    BATCH_BEHIND = "batch_behind"
    FIRST_BATCHED = "first_batched"
    OTHERS_BATCHED = "others_batched"


BATCHINGS = (
    Variation.BATCH_IN_FRONT,
    Variation.BATCH_BEHIND,
    Variation.FIRST_BATCHED,
    Variation.OTHERS_BATCHED,
)
LAYOUTS = tuple(each for each in Variation if each not in BATCHINGS)


class Mode(Label):
    """A way in which a framework differentiates."""

    REVERSE = "reverse"
    FORWARD = "forward"
    REVERSE_OVER_REVERSE = "reverse over reverse"
    FORWARD_OVER_REVERSE = "forward over reverse"
    FORWARD_OVER_FORWARD = "forward over forward"


FIRST_ORDER = (Mode.REVERSE, Mode.FORWARD)
SECOND_ORDER = tuple(each for each in Mode if each not in FIRST_ORDER)


class Structure(Label):
    """What an op assumes of its matrices, and so what a direction must keep."""

    NONE = "none"
    HERMITIAN = "hermitian"
    TRIANGULAR = "triangular"


@dataclass(frozen=True, slots=True)
class Reading:
    """The derivative of a weighted sum of results, along one direction in one input."""

    input: str
    slope: float
    """By finite differences."""
    error: float
    """How far `slope` may be off."""
    size: float
    """The root of the summed squares of the terms that `slope` adds up."""
    by_mode: dict[str, float]
    """What each mode gives. One that gives no derivative by this input is left out."""


@dataclass(frozen=True, slots=True)
class Derivatives:
    readings: tuple[Reading, ...]
    precision: DType
    is_smooth: bool
    """Whether every element of every input was moved, and every result was finite and smooth."""
    lacking: dict[str, str]
    """The exception of each mode that raised one."""


@dataclass(frozen=True, slots=True)
class Randomness:
    follows_seed: bool


@dataclass(frozen=True, slots=True)
class NotApplicable:
    """The variation would change nothing, or the call has no derivative that could be checked."""
