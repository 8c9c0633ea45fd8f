"""What the checks of one case have found so far."""

from __future__ import annotations

from dataclasses import dataclass, field

from framework_workers.execute.replies import Failure, FailureKind, Reply
from pytest_tensorspec.judge.verdicts import Checked, InCheck, TensorVerdict

_ENDS_THE_CASE = (FailureKind.CRASH, FailureKind.TIMEOUT, FailureKind.INTERNAL)


class TargetFailed(Exception):
    """The target crashed or hung in a check, or we did."""

    def __init__(self, failure: Failure, where: InCheck) -> None:
        super().__init__(failure.message)
        self.failure, self.where = failure, where


def survived(reply: Reply, where: InCheck) -> Reply:
    if reply.failure and reply.failure.kind in _ENDS_THE_CASE:
        raise TargetFailed(reply.failure, where)
    return reply


@dataclass(slots=True)
class Findings:
    checked: list[Checked] = field(default_factory=list)
    failed: list[TensorVerdict] = field(default_factory=list)
