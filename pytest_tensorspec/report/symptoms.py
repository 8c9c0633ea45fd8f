"""What failures of one bug have in common, whatever their shapes, dtypes and sides' names."""

from __future__ import annotations

import re

from framework_workers.execute.replies import Failure, FailureKind
from pytest_tensorspec.judge import problems
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Status, TensorVerdict, Verdict
from pytest_tensorspec.report.stacks import Stacks

DAMAGED_MEMORY = "damaged memory"
_MESSAGE_LENGTH = 100
_PARTICULARS = re.compile(
    r"\[[^][]*\]|\([\d\s,-]*\)|\b(?:b?float|double|half|u?int|long|complex|bool)\w*|0x\w+|-?\d[\d.e+-]*",
    re.IGNORECASE,
)
"""The shapes, dtypes, addresses and numbers in an exception's message."""


def symptom_of(verdict: Verdict, stacks: Stacks) -> str:
    """It is only ever held against other symptoms. Empty for a verdict that is no failure of a framework."""
    outcome = verdict.failed_as or verdict.outcome
    if not outcome.fails or outcome is Outcome.INVALID:
        return ""
    if outcome is Outcome.CRASH and (stacks.is_in_the_heap or verdict.replayed):
        return DAMAGED_MEMORY
    if verdict.cause is Cause.CHECK_FAILED:
        return " ".join(dict.fromkeys(each.check for each in verdict.checks if each.status is Status.FAILED))
    if verdict.cause is Cause.RESULTS_DIFFER:
        return _of_tensor(verdict.first_failed)
    return _of_failure(verdict.failure) if verdict.failure else str(verdict.cause)


def _of_tensor(tensor: TensorVerdict) -> str:
    is_by_value = tensor.metrics and not isinstance(tensor.problem, problems.NoGradient)
    how = "values" if is_by_value else type(tensor.problem).__name__
    if tensor.metrics and tensor.metrics.misplaced:
        how = "NaN or inf"
    return f"{re.sub(r'[.][0-9]+', '', tensor.name)}: {how}"


def _of_failure(failure: Failure) -> str:
    if failure.kind in (FailureKind.CRASH, FailureKind.TIMEOUT):
        return failure.gist
    message = " ".join(_PARTICULARS.sub("_", failure.message[: 10 * _MESSAGE_LENGTH]).split())
    return f"{failure.stage.value}: {message[:_MESSAGE_LENGTH]}"
