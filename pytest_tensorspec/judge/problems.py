"""The ways in which a pair of tensors can disagree."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto

from framework_workers.execute.checks.readings import Mode
from framework_workers.execute.replies import Exact, Failure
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
class NoGradient:
    """That side gives none, and the other side's is not zero."""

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
class FarApart:
    """In a case that is too large for the reruns that measure a budget."""


@dataclass(frozen=True, slots=True)
class HoldsNaN:
    """With no reference, and from finite inputs that are valid for the op."""

    count: int
    first: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class FailsPredicate:
    """The tensor's rule does not hold."""


@dataclass(frozen=True, slots=True)
class NotExact:
    why: Exact


class Figure(Enum):
    """Those by which the built-in rule judges, from the widest fault to the narrowest."""

    BIAS = auto()
    MEAN = auto()
    SCATTER = auto()
    STRETCH_BIAS = auto()
    WORST = auto()


@dataclass(frozen=True, slots=True)
class OverBudget:
    """`found` and `limit` are in units, each of which is a relative error of `unit`."""

    figure: Figure
    found: float
    limit: float
    unit: float
    against_float64: bool = False


@dataclass(frozen=True, slots=True)
class TooManyUlps:
    """The worst element against the oracle. The limit allows for its condition number."""

    found: float
    limit: float


@dataclass(frozen=True, slots=True)
class LoneError:
    """A result that is correctly rounded but for an element or two, the worst of which is off by this share."""

    share: float


@dataclass(frozen=True, slots=True)
class ReferenceFarOff:
    """The reference is further from its own float64 rerun than rounding explains."""

    error: float


@dataclass(frozen=True, slots=True)
class ChangedInput:
    """An input that the op should leave alone."""

    sides: tuple[Side, ...]


@dataclass(frozen=True, slots=True)
class UpdatedAlone:
    """An input that the op changes, and that only one side did change."""

    side: Side


@dataclass(frozen=True, slots=True)
class Overrun:
    """Memory between or around an input's elements was written to."""

    sides: tuple[Side, ...]


@dataclass(frozen=True, slots=True)
class OtherAliases:
    """The inputs whose memory a result shares, on each side."""

    of_target: tuple[str, ...]
    of_reference: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class OtherDistribution:
    gap: float
    """The largest distance between the samples' CDFs."""
    by_chance: float


@dataclass(frozen=True, slots=True)
class WrongDerivative:
    """A mode's derivative along one direction is further than `limit` from the slope by finite differences."""

    mode: Mode
    found: float
    slope: float
    limit: float
    right: tuple[Mode, ...]
    """The modes that agree with the slope."""


@dataclass(frozen=True, slots=True)
class Raised:
    """The call raised in another layout, and not as a refusal of that layout."""

    failure: Failure


Problem = (
    OneSided
    | NoneAlone
    | OtherShape
    | OtherDType
    | Misplaced
    | FarApart
    | HoldsNaN
    | FailsPredicate
    | NotExact
    | OverBudget
    | TooManyUlps
    | NoGradient
    | LoneError
    | ReferenceFarOff
    | OtherDistribution
    | ChangedInput
    | UpdatedAlone
    | Overrun
    | OtherAliases
    | WrongDerivative
    | Raised
)
