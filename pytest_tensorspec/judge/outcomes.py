"""From what each side did to the case's outcome."""

from __future__ import annotations

from dataclasses import replace

from framework_workers.execute.replies import Failure, FailureKind, Output, Probe, Reply, Stage
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.config.thresholds import BITWISE, NoRule, make_rule
from pytest_tensorspec.judge.blame import blame_error, blame_mismatch
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.tensors import judge_tensors
from pytest_tensorspec.judge.verdicts import Cause, Doubt, Outcome, RanOpByOp, TensorVerdict, Verdict

_OF_A_FAILURE = {
    FailureKind.CRASH: (Outcome.CRASH, Cause.SIDE_FAILED),
    FailureKind.TIMEOUT: (Outcome.TIMEOUT, Cause.SIDE_FAILED),
    FailureKind.REFUSED: (Outcome.INVALID, Cause.SIDE_FAILED),
    FailureKind.INTERNAL: (Outcome.ERROR, Cause.SIDE_FAILED),
    FailureKind.MEMORY: (Outcome.UNSUPPORTED, Cause.OUT_OF_MEMORY),
    FailureKind.NO_MAPPING: (Outcome.UNSUPPORTED, Cause.NO_MAPPING),
    FailureKind.NO_KERNEL: (Outcome.UNSUPPORTED, Cause.NO_KERNEL),
    FailureKind.ERROR: (Outcome.ERROR, Cause.SIDE_FAILED),
}
"""Where the sides fail differently, the first here decides."""
_FATAL = (FailureKind.CRASH, FailureKind.TIMEOUT)
_CANNOT_RUN = (FailureKind.NO_MAPPING, FailureKind.NO_KERNEL)


def judge_case(run: CaseRun, criteria: Criteria) -> Verdict:
    verdict = _judge_once(run, criteria)
    if criteria.repeat and verdict.outcome in (Outcome.PASSED, Outcome.INCONCLUSIVE):
        return _judge_repeat(run) or verdict
    return verdict


def judge_op_by_op(staged: Verdict, op_by_op: Verdict) -> Verdict:
    """Staging is our shortcut for eager JAX, so a difference counts only if it lasts without it."""
    return (
        op_by_op if op_by_op.outcome.fails else replace(op_by_op, notes=(*op_by_op.notes, RanOpByOp(staged)))
    )


def lost_on_gpu(side: Side, failure: Failure) -> Verdict:
    """A side failed while results were being compared. Nobody is the culprit, since the op had already run."""
    outcome = (
        _OF_A_FAILURE[failure.kind][0] if failure.kind in (*_FATAL, FailureKind.MEMORY) else Outcome.ERROR
    )
    return Verdict(outcome, Cause.LOST_ON_GPU, failures={side: failure})


def needs_a_reference(of_target: Reply) -> bool:
    """False where the case is skipped, whatever the reference would give."""
    failure = of_target.failure
    return not (failure and failure.kind in _CANNOT_RUN and failure.stage is Stage.FORWARD)


def _judge_once(run: CaseRun, criteria: Criteria) -> Verdict:
    replies = {side: run.reply(side) for side in COMPARED if side in run.sides}
    failures = {side: reply.failure for side, reply in replies.items() if reply.failure}
    # A backward pass that fails leaves the outputs to compare, unless it kills the worker or spoils the device.
    if any(failure.kind in _FATAL or not replies[side].outputs for side, failure in failures.items()):
        return _of_failures(run, failures)
    if REFERENCE not in replies:
        return _of_failures(run, failures) if failures else Verdict(Outcome.PASSED, Cause.NO_REFERENCE)
    ours, theirs = replies[TARGET], replies[REFERENCE]
    if ours.input_digest != theirs.input_digest:
        return Verdict(Outcome.ERROR, Cause.DIFFERENT_INPUTS)
    try:
        tensors = judge_tensors(run, *_comparable(ours, theirs), criteria)
    except NoRule as error:
        return Verdict(Outcome.INVALID, Cause.NO_THRESHOLD_RULE, message=str(error))
    verdict = of_tensors(tensors, criteria)
    if verdict.outcome is Outcome.MISMATCH:
        return blame_mismatch(run, verdict, criteria)
    if failures:
        return replace(_of_failures(run, failures), tensors=tuple(tensors))
    if ours.cotangent_digest != theirs.cotangent_digest and not criteria.mixed:
        return Verdict(Outcome.ERROR, Cause.DIFFERENT_COTANGENTS)
    return verdict


def _comparable(ours: Reply, theirs: Reply) -> list[list[Output]]:
    """Gradients count only where both backward passes ended, and began from the same cotangents."""
    same_cotangents = ours.cotangent_digest == theirs.cotangent_digest
    if not same_cotangents:  # They are still the same numbers if only the outputs' precisions differ.
        our_shapes, their_shapes = ([each.shape for each in reply.outputs] for reply in (ours, theirs))
        our_dtypes, their_dtypes = ([each.dtype for each in reply.outputs] for reply in (ours, theirs))
        same_cotangents = our_shapes == their_shapes and our_dtypes != their_dtypes
    with_gradients = same_cotangents and not (ours.failure or theirs.failure)
    return [
        [each for each in reply.outputs if with_gradients or not each.is_gradient] for reply in (ours, theirs)
    ]


def of_tensors(tensors: list[TensorVerdict], criteria: Criteria) -> Verdict:
    """A mismatch if any tensor differs. Otherwise a pass, unless nothing was learnt."""
    if not all(tensor.passed for tensor in tensors):
        return Verdict(Outcome.MISMATCH, Cause.RESULTS_DIFFER, tuple(tensors))
    if not tensors:
        return Verdict(Outcome.INCONCLUSIVE, Cause.NOTHING_TO_COMPARE)
    if not criteria.asks_for_nan:
        tensors = [replace(t, doubt=Doubt.ALL_NAN) if t.metrics and t.metrics.all_nan else t for t in tensors]
    outputs = [tensor for tensor in tensors if not tensor.output.is_gradient]
    if all(tensor.doubt for tensor in outputs or tensors):
        return Verdict(Outcome.INCONCLUSIVE, Cause.UNINFORMATIVE, tuple(tensors))
    return Verdict(Outcome.PASSED, tensors=tuple(tensors))


def _gravity(failure: Failure) -> tuple[int, bool]:
    """Lower is graver. The two ways of being unable to run a case rank alike."""
    kind = FailureKind.NO_KERNEL if failure.kind in _CANNOT_RUN else failure.kind
    return list(_OF_A_FAILURE).index(kind), failure.stage is not Stage.FORWARD


def _of_failures(run: CaseRun, failures: dict[Side, Failure]) -> Verdict:
    side = min(failures, key=lambda each: _gravity(failures[each]))
    failure, other = failures[side], failures.get(side.other)
    outcome, cause = _OF_A_FAILURE[failure.kind]
    verdict = Verdict(outcome, cause, failures=failures, side=side)
    if failure.kind in _FATAL:
        return verdict if other and other.kind is failure.kind else replace(verdict, culprit=side)
    if failure.kind is not FailureKind.ERROR:
        return verdict
    if other and other.stage is failure.stage:
        return replace(verdict, outcome=Outcome.INVALID, cause=Cause.REJECTED_BY_ALL)
    return blame_error(run, verdict, side)


def _judge_repeat(run: CaseRun) -> Verdict | None:
    """A mismatch, where the target's second run does not give the bits of its first."""
    first, second = run.reply(TARGET), run.reply(TARGET, Probe.AGAIN)
    if second.failure and not first.failure:
        return _of_failures(run, {TARGET: second.failure})
    tensors = judge_tensors(
        run, first.outputs, second.outputs, Criteria(rules=[make_rule(".*", BITWISE.text)])
    )
    if all(tensor.passed for tensor in tensors):
        return None
    return Verdict(Outcome.MISMATCH, Cause.NOT_REPEATABLE, tuple(tensors), culprit=TARGET)
