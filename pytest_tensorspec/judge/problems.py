"""The ways in which a pair of tensors can disagree."""

from __future__ import annotations

from dataclasses import dataclass

from framework_workers.spec import DType
from pytest_tensorspec.config.sides import Side


@dataclass(frozen=True, slots=True)
class OneSided:
    """Only one side has a result of this name."""

    side: Side


@dataclass(frozen=True, slots=True)
class NoneAlone:
    """One side returned None, and the other a tensor."""

    side: Side


@dataclass(frozen=True, slots=True)
class OtherShape:
    of_reference: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class OtherDType:
    of_reference: DType


@dataclass(frozen=True, slots=True)
class Misplaced:
    """A NaN or an infinity is not matched by the same on the other side."""


@dataclass(frozen=True, slots=True)
class FailsPredicate:
    """The tensor's rule does not hold."""


@dataclass(frozen=True, slots=True)
class Float64Errors:
    """How far each side is from the reference's float64 rerun."""

    target: float
    reference: float
    explained: float


@dataclass(frozen=True, slots=True)
class BeyondTolerance:
    atol: float
    rtol: float
    in_float64: Float64Errors | None


@dataclass(frozen=True, slots=True)
class OtherDistribution:
    gap: float
    """The largest distance between the samples' CDFs."""
    by_chance: float


Problem = (
    OneSided
    | NoneAlone
    | OtherShape
    | OtherDType
    | Misplaced
    | FailsPredicate
    | BeyondTolerance
    | OtherDistribution
)
