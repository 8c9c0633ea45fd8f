"""Judges failures that depend on what a worker had run before."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace

from framework_workers.execute.replies import Failure, FailureKind
from pytest_tensorspec.config.sides import ARBITER, COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.judge.runs import CaseRun, result_of
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Replayed, Verdict


def crash_counts(side: Side, *, was_survived: bool, verdict: Verdict) -> bool:
    """Whether a worker's death by its own fault makes a crash of a case that has another verdict.

    A death that a fresh worker does not repeat shows damaged state. One that it repeats comes from a probe, and
    the reference need not take a probe's inputs.
    """
    if side is ARBITER or verdict.outcome is Outcome.CRASH:
        return False
    return was_survived or (side is TARGET and not verdict.outcome.fails)


def crashed(side: Side, ending: str, output: str) -> Verdict:
    failures = {side: Failure(FailureKind.CRASH, ending, detail=output)}
    return Verdict(Outcome.CRASH, Cause.SIDE_FAILED, failures=failures, side=side, culprit=side)


def kind_to_confirm(verdict: Verdict) -> Hashable | None:
    """Equal for failures of one cause. None for a verdict that an earlier case can hardly have brought about."""
    ran_out = verdict.cause is Cause.OUT_OF_MEMORY and verdict.failures
    if not (ran_out or verdict.outcome in (Outcome.MISMATCH, Outcome.ERROR)):
        return None
    if verdict.failure or not verdict.failed_tensors:
        return verdict.cause, verdict.side, verdict.failure and verdict.failure.gist
    first = verdict.failed_tensors[0]
    return verdict.cause, first.name, first.metrics and bool(first.metrics.misplaced)


def fails_alike(run: CaseRun, verdict: Verdict) -> bool:
    """Whether another run has the verdict's exception, or the same figures for its first wrong tensor."""
    if verdict.side and verdict.failure:
        failure = run.reply(verdict.side).failure if verdict.side in run.sides else None
        return failure is not None and (failure.kind, failure.gist) == (
            verdict.failure.kind,
            verdict.failure.gist,
        )
    if verdict.cause is not Cause.RESULTS_DIFFER or REFERENCE not in run.sides:
        return False
    tensor = verdict.first_failed
    a, b = (result_of(run, side, tensor.output) for side in COMPARED)
    if not (a and b and tensor.metrics) or tensor.metrics.identical:
        return False
    return replace(run.measure(a, b, 0.0), excess=0.0) == replace(tensor.metrics, excess=0.0)


def of_spoiler(replayed: Replayed) -> Verdict:
    """For the case after which another one fails."""
    failed = replayed.failed
    outcome = failed.outcome if failed.outcome.fails else Outcome.ERROR
    return Verdict(
        outcome, Cause.SPOILS_WORKER, failures=failed.failures, culprit=failed.culprit, replayed=replayed
    )


def without_spoiler(replayed: Replayed) -> Verdict:
    """For the case that failed. It is never excused: a kernel that fails now and then is a wrong kernel."""
    return replace(replayed.failed, cause=Cause.NOT_ALONE, replayed=replayed)
