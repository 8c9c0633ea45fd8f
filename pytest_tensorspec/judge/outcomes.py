"""From what each side did to the case's outcome."""

from __future__ import annotations

import math
from dataclasses import replace

from framework_workers.execute.replies import (
    Failure,
    FailureKind,
    Output,
    Overwritten,
    Probe,
    Reply,
    Stage,
    TensorKind,
)
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.config.thresholds import BITWISE, NoRule, make_rule
from pytest_tensorspec.judge.alone import judge_alone
from pytest_tensorspec.judge.blame import blame_error, blame_mismatch
from pytest_tensorspec.judge.checks.findings import TargetFailed
from pytest_tensorspec.judge.checks.running import with_checks
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.effects import judge_effects
from pytest_tensorspec.judge.problems import WrongDerivative
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.severity import is_below
from pytest_tensorspec.judge.tensors import judge_tensors
from pytest_tensorspec.judge.verdicts import Cause, Doubt, OfTwin, Outcome, RanOpByOp, TensorVerdict, Verdict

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
_TINY = 4 << 20
"""Bytes of inputs and results together, for which no kernel needs a gigabyte."""


def judge_case(run: CaseRun, criteria: Criteria) -> Verdict:
    verdict = _judge_once(run, criteria)
    if verdict.outcome is not Outcome.MISMATCH or not is_below(verdict, criteria.min_severity):
        return _judge_further(run, verdict, criteria)
    # A difference that fails no run must not keep the target from the tests that would.
    further = _judge_further(run, Verdict(Outcome.PASSED), criteria)
    return further if further.outcome.fails else replace(verdict, checks=further.checks)


def _judge_further(run: CaseRun, verdict: Verdict, criteria: Criteria) -> Verdict:
    """The second run and the checks, where they are asked for and nothing has failed yet."""
    if criteria.repeat and verdict.outcome in (Outcome.PASSED, Outcome.INCONCLUSIVE):
        verdict = _judge_repeat(run) or verdict
    if criteria.checks and verdict.outcome in (Outcome.PASSED, Outcome.INCONCLUSIVE):
        try:
            return with_checks(run, verdict, criteria, criteria.checks)
        except TargetFailed as failed:
            crashed = _of_failures(run, {TARGET: failed.failure}, Criteria())
            return replace(crashed, notes=(failed.where,))
    return verdict


def may_be_due_to_staging(verdict: Verdict) -> bool:
    """A compiler may round differently, but no rounding explains a derivative that is far from its slope."""
    return verdict.outcome is Outcome.MISMATCH and not any(
        isinstance(each.problem, WrongDerivative) for each in verdict.tensors
    )


def judge_op_by_op(staged: Verdict, op_by_op: Verdict) -> Verdict:
    """Staging is our shortcut for eager JAX, so a difference counts only if it lasts without it."""
    return (
        op_by_op if op_by_op.outcome.fails else replace(op_by_op, notes=(*op_by_op.notes, RanOpByOp(staged)))
    )


def judge_twin(mapped: Verdict, of_twin: Verdict, text: str) -> Verdict:
    """The framework's own call counts where it fails although the reference accepts it."""
    is_invalid = of_twin.outcome is Outcome.INVALID or REFERENCE in of_twin.failures
    if is_invalid or not of_twin.outcome.fails:
        return mapped
    return replace(of_twin, notes=(*of_twin.notes, OfTwin(text)))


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
        return _of_failures(run, failures, criteria)
    effects = judge_effects(run, replies, criteria)
    if REFERENCE not in replies:
        if failures:
            return _of_failures(run, failures, criteria)
        if not effects:
            return judge_alone(run, replies[TARGET], criteria)
        return blame_mismatch(run, of_tensors(effects, criteria), criteria)
    ours, theirs = replies[TARGET], replies[REFERENCE]
    if ours.input_digest != theirs.input_digest:
        return Verdict(Outcome.ERROR, Cause.DIFFERENT_INPUTS)
    try:
        tensors = [*judge_tensors(run, *_comparable(ours, theirs), criteria), *effects]
    except NoRule as error:
        return Verdict(Outcome.INVALID, Cause.NO_THRESHOLD_RULE, message=str(error))
    verdict = of_tensors(tensors, criteria)
    if verdict.outcome is Outcome.MISMATCH and not (failures and is_below(verdict, criteria.min_severity)):
        return blame_mismatch(run, verdict, criteria)
    if failures:
        unjudged = {each.name: Doubt.NO_BACKWARD_IN_REFERENCE for each in ours.outputs if each.is_gradient}
        return replace(_of_failures(run, failures, criteria), tensors=tuple(tensors), unjudged=unjudged)
    if ours.cotangent_digest != theirs.cotangent_digest and not criteria.mixed:
        return Verdict(Outcome.ERROR, Cause.DIFFERENT_COTANGENTS)
    unjudged = _unjudged_gradients(verdict, ours)
    return replace(verdict, unjudged=unjudged) if unjudged else verdict


def _comparable(ours: Reply, theirs: Reply) -> list[list[Output]]:
    """Gradients count only where both backward passes ended, and began from the same cotangents."""
    results = [
        [each for each in reply.outputs if each.kind is not TensorKind.INPUT] for reply in (ours, theirs)
    ]
    same_cotangents = ours.cotangent_digest == theirs.cotangent_digest
    if not same_cotangents:  # They are still the same numbers if only the outputs' precisions differ.
        our_shapes, their_shapes = ([each.shape for each in side] for side in results)
        our_dtypes, their_dtypes = ([each.dtype for each in side] for side in results)
        same_cotangents = our_shapes == their_shapes and our_dtypes != their_dtypes
    if same_cotangents and not (ours.failure or theirs.failure):
        return results
    return [[each for each in side if not each.is_gradient] for side in results]


def _unjudged_gradients(verdict: Verdict, ours: Reply) -> dict[str, Doubt]:
    doubts = {tensor.name: tensor.doubt for tensor in verdict.tensors}
    unjudged = {
        each.name: doubts.get(each.name, Doubt.NO_GRADIENT) for each in ours.outputs if each.is_gradient
    }
    return {name: doubt for name, doubt in unjudged.items() if doubt}


def of_tensors(tensors: list[TensorVerdict], criteria: Criteria) -> Verdict:
    """A mismatch if any tensor differs. Otherwise a pass, unless nothing was learnt."""
    if not all(tensor.passed for tensor in tensors):
        return Verdict(Outcome.MISMATCH, Cause.RESULTS_DIFFER, tuple(tensors))
    if not tensors:
        return Verdict(Outcome.INCONCLUSIVE, Cause.NOTHING_TO_COMPARE)
    if not criteria.asks_for_nan:
        tensors = [replace(t, doubt=Doubt.ALL_NAN) if t.metrics and t.metrics.all_nan else t for t in tensors]
    doubts = [tensor.doubt for tensor in tensors if not tensor.output.is_gradient] or [
        t.doubt for t in tensors
    ]
    if all(doubts) or Doubt.SMALL_SAMPLE in doubts or any(each.doubt is Doubt.NO_ROOM for each in tensors):
        return Verdict(Outcome.INCONCLUSIVE, Cause.UNINFORMATIVE, tuple(tensors))
    return Verdict(Outcome.PASSED, tensors=tuple(tensors))


def _gravity(failure: Failure) -> tuple[int, bool]:
    """Lower is graver. The two ways of being unable to run a case rank alike."""
    kind = FailureKind.NO_KERNEL if failure.kind in _CANNOT_RUN else failure.kind
    return list(_OF_A_FAILURE).index(kind), failure.stage is not Stage.FORWARD


def _of_failures(run: CaseRun, failures: dict[Side, Failure], criteria: Criteria) -> Verdict:
    side = min(failures, key=lambda each: _gravity(failures[each]))
    failure, other = failures[side], failures.get(side.other)
    outcome, cause = _OF_A_FAILURE[failure.kind]
    verdict = Verdict(outcome, cause, failures=failures, side=side)
    # A name that no side knows is a slip in the case.
    is_known_elsewhere = failure.kind is not FailureKind.REFUSED or (REFERENCE in run.sides and not other)
    if failure.is_missing_api and is_known_elsewhere:
        return replace(verdict, outcome=Outcome.UNSUPPORTED, cause=Cause.MISSING_API)
    if failure.kind in _FATAL:
        return verdict if other and other.kind is failure.kind else replace(verdict, culprit=side)
    reference_ran = side is TARGET and REFERENCE in run.sides and not other
    if reference_ran and (cause := _cannot_be_excused(run, failure, criteria)):
        return replace(verdict, outcome=Outcome.ERROR, cause=cause, culprit=TARGET)
    if failure.kind is not FailureKind.ERROR:
        return verdict
    if other and other.stage is failure.stage:
        return replace(verdict, outcome=Outcome.INVALID, cause=Cause.REJECTED_BY_ALL)
    return blame_error(run, verdict, side, criteria)


def _cannot_be_excused(run: CaseRun, failure: Failure, criteria: Criteria) -> Cause | None:
    """For a target that could not run what the reference ran: why that is no reason to skip the case."""
    if failure.kind in _CANNOT_RUN and failure.stage is Stage.BACKWARD:
        return Cause.NO_BACKWARD
    if failure.kind is FailureKind.MEMORY and failure.had_room:
        tensors = (*criteria.inputs, *run.reply(REFERENCE).outputs)
        if sum(math.prod(each.shape) * each.dtype.itemsize for each in tensors) <= _TINY:
            return Cause.ABSURD_ALLOCATION
    return None


def _judge_repeat(run: CaseRun) -> Verdict | None:
    """A mismatch, where the target's second run does not give the bits of its first, or overwrites them."""
    first, second = run.reply(TARGET), run.reply(TARGET, Probe.AGAIN)
    if second.failure and not first.failure:
        return _of_failures(run, {TARGET: second.failure}, Criteria())
    tensors = judge_tensors(
        run, first.outputs, second.outputs, Criteria(rules=[make_rule(".*", BITWISE.text)])
    )
    if not all(tensor.passed for tensor in tensors):
        return Verdict(Outcome.MISMATCH, Cause.NOT_REPEATABLE, tuple(tensors), culprit=TARGET)
    overwritten = run.reply(TARGET, Probe.OVERWRITING).figures
    if isinstance(overwritten, Overwritten) and overwritten.names:
        return Verdict(Outcome.MISMATCH, Cause.OVERWRITES, culprit=TARGET, subjects=overwritten.names)
    return None
