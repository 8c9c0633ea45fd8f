"""Judges the failures that exploring meets: which of them show no fault, and which are of one kind."""

from __future__ import annotations

import cmath
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto

import numpy as np

from framework_workers.execute.replies import Compare, FailureKind, Stage, TensorKind
from framework_workers.spec import TensorSpec
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.judge.problems import OtherDType
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Seen, Status, TensorVerdict, Verdict

_LAST_DIGITS = _SMALL = 1e-5


class Dismissal(StrEnum):
    """Why a variant's failure is no finding. The values are keys in the log."""

    NOT_VALID = "the call is not valid"
    MAPPING_RAISED = "the mapping raised"
    DECLINED = "one side declines the call"
    NO_GRADIENT_FOR_DTYPE = "one side has no gradient for the dtype"
    RESULT_TYPE = "the result type for another dtype is a convention"
    NO_DERIVATIVE = "there is no derivative"
    NOT_ALONE = "it does not fail alone"


@dataclass(frozen=True, slots=True)
class Variant:
    """How a call differs from the case that it was made from."""

    other_dtypes: bool
    other_shapes: bool
    other_options: bool
    mapped_sides: frozenset[Side]
    """Those that run an adapter or a formula."""
    tests_users_kernel: bool
    """Whether the target is the user's own code. What that does is never put down to a convention."""


def has_finite_outputs(run: CaseRun) -> bool:
    """Of the reference, and only where there are gradients: they mean nothing beside a NaN or an infinity."""
    results = run.reply(REFERENCE).outputs if REFERENCE in run.sides else ()
    if not any(each.is_gradient for each in results):
        return True
    outputs = [each for each in results if each.compare is Compare.VALUE and not each.is_gradient]
    return all(np.isfinite(run.values(each)).all() for each in outputs)


def dismissal(verdict: Verdict, variant: Variant, *, finite_outputs: bool) -> Dismissal | None:
    rejecting = {
        side
        for side, failure in verdict.failures.items()
        if (failure.kind, failure.stage) == (FailureKind.ERROR, Stage.FORWARD)
    }
    if verdict.outcome is Outcome.INVALID or rejecting - {verdict.side}:
        return Dismissal.NOT_VALID
    if verdict.outcome is Outcome.MISMATCH:
        has_tensors = bool(verdict.failed_tensors)  # A result that is overwritten later was itself right.
        return _of_mismatch(verdict, variant, finite_outputs=finite_outputs) if has_tensors else None
    if verdict.outcome is not Outcome.ERROR or verdict.failure is None:
        return None
    if verdict.side is TARGET and variant.tests_users_kernel:
        return None
    if verdict.side in variant.mapped_sides and (variant.other_dtypes or variant.other_shapes):
        return Dismissal.MAPPING_RAISED
    changed = variant.other_dtypes or variant.other_options
    if rejecting and (changed or verdict.side is REFERENCE or verdict.failure.is_deliberate):
        return Dismissal.DECLINED
    return Dismissal.NO_GRADIENT_FOR_DTYPE if variant.other_dtypes else None


def _of_mismatch(verdict: Verdict, variant: Variant, *, finite_outputs: bool) -> Dismissal | None:
    tensor = verdict.first_failed
    if variant.other_dtypes and isinstance(tensor.problem, OtherDType) and not variant.tests_users_kernel:
        return Dismissal.RESULT_TYPE
    if tensor.output.is_gradient and (worst := tensor.location):
        singular = not any(map(cmath.isfinite, (worst.a, worst.b)))
        no_slope = any(each.seen in (Seen.NO_FINITE_SLOPE, Seen.KINK) for each in verdict.evidence)
        if singular or no_slope or not finite_outputs:
            return Dismissal.NO_DERIVATIVE
    return None


def _relative_gap(tensor: TensorVerdict) -> float:
    """At the worst element. Infinite where that is no measure."""
    worst = tensor.location
    if worst is None or not tensor.output.dtype.inexact or not all(map(cmath.isfinite, (worst.a, worst.b))):
        return math.inf
    a, b = worst.a / 4, worst.b / 4  # So that their difference cannot overflow.
    return abs(a - b) / (max(abs(a), abs(b)) or 1)


class Sign(Enum):
    """How a mismatch shows."""

    NOT_BY_ELEMENT = auto()
    EMPTY_INPUT = auto()
    NOT_FINITE = auto()
    SMALL_VALUES = auto()
    LAST_DIGITS = auto()
    VALUES = auto()


@dataclass(frozen=True, slots=True)
class Symptom:
    """Equal for failures of one kind. Exploring keeps one finding for each, and shrinking must preserve it."""

    cause: Cause | None
    side: Side | None = None
    """The side that failed, or that gave the NaN or infinity."""
    kind: TensorKind | None = None
    sign: Sign | None = None
    detail: tuple[str, ...] = ()
    """What else tells kinds apart: the exception, the tensor's rule, or the kind of its dtype."""


def symptom_of(verdict: Verdict, inputs: Sequence[TensorSpec]) -> Symptom:
    if verdict.cause is Cause.SIDE_FAILED and (failure := verdict.failure):
        return Symptom(verdict.cause, verdict.side, detail=(failure.kind, failure.stage, failure.gist))
    if verdict.cause is Cause.CHECK_FAILED:
        first = next(each for each in verdict.checks if each.status is Status.FAILED)
        return Symptom(verdict.cause, detail=(first.check, first.mode or ""))
    if verdict.cause is not Cause.RESULTS_DIFFER:
        return Symptom(verdict.cause, verdict.side)
    tensor = verdict.first_failed
    cause, kind, dtype, worst = verdict.cause, tensor.output.kind, tensor.output.dtype, tensor.location
    if worst is None:
        return Symptom(cause, None, kind, Sign.NOT_BY_ELEMENT, (tensor.rule,))
    if any(not spec.size for spec in inputs):
        return Symptom(cause, None, kind, Sign.EMPTY_INPUT)
    values = dict(zip(COMPARED, (worst.a, worst.b), strict=True))
    not_finite = [side for test in (cmath.isnan, cmath.isinf) for side in COMPARED if test(values[side])]
    if tensor.metrics and tensor.metrics.misplaced and not_finite:
        return Symptom(cause, not_finite[0], kind, Sign.NOT_FINITE)
    if dtype.inexact and max(abs(worst.a / 2), abs(worst.b / 2)) < _SMALL:
        return Symptom(cause, None, kind, Sign.SMALL_VALUES)
    if _relative_gap(tensor) < _LAST_DIGITS:
        return Symptom(cause, None, kind, Sign.LAST_DIGITS)
    return Symptom(cause, None, kind, Sign.VALUES, (dtype.kind,))
