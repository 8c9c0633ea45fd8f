"""From what each side did to the case's outcome."""

from __future__ import annotations

import re
from dataclasses import replace

from framework_workers.messages import Failure, Output, Reply
from pytest_tensorspec.judge.bench import REFERENCE, SIDES, TARGET, Bench
from pytest_tensorspec.judge.blame import blame_error, blame_mismatch
from pytest_tensorspec.judge.rules import BITWISE, NoRule, make_rule
from pytest_tensorspec.judge.tensors import Criteria, judge_tensors
from pytest_tensorspec.judge.verdicts import Outcome, TensorVerdict, Verdict

_OUTCOMES = {
    "crash": Outcome.CRASH,
    "timeout": Outcome.TIMEOUT,
    "refused": Outcome.INVALID,
    "internal": Outcome.ERROR,
    "memory": Outcome.UNSUPPORTED,
    "unsupported": Outcome.UNSUPPORTED,
    "error": Outcome.ERROR,
}
"""Each kind of failure's outcome. Where the sides fail differently, the first here decides."""


def judge_case(bench: Bench, criteria: Criteria, *, asks_for_nan: bool = False) -> Verdict:
    replies = {side: bench.run(side) for side in SIDES if side in bench.names}
    failures = {side: reply.failure for side, reply in replies.items() if reply.failure}
    fatal = any(failure.kind in ("crash", "timeout") for failure in failures.values())
    # A backward pass that spoils the device takes the outputs with it.
    without_outputs = any(not replies[side].outputs for side in failures)
    if fatal or without_outputs or REFERENCE not in replies:
        return (
            _of_failures(bench, failures, len(replies))
            if failures
            else Verdict(Outcome.PASSED, "it ran, with no reference")
        )
    ours, theirs = replies[TARGET], replies[REFERENCE]
    if ours.input_digest != theirs.input_digest:
        return _different_data("inputs")
    try:
        tensors = judge_tensors(bench, *_comparable(ours, theirs), criteria)
    except NoRule as error:
        return Verdict(Outcome.INVALID, str(error), cause="no threshold rule matches")
    if failed := [tensor for tensor in tensors if not tensor.passed]:
        side, evidence = blame_mismatch(bench, failed, criteria)
        return replace(mismatch(tensors), culprit=side and bench.names[side], evidence=tuple(evidence))
    if failures:
        return replace(_of_failures(bench, failures, 2), tensors=tuple(tensors))
    if not _same_cotangents(ours, theirs) and not criteria.mixed:
        return _different_data("cotangents")
    return agreement(tensors, asks_for_nan=asks_for_nan)


def _same_cotangents(ours: Reply, theirs: Reply) -> bool:
    return ours.cotangent_digest == theirs.cotangent_digest


def _comparable(ours: Reply, theirs: Reply) -> list[list[Output]]:
    """Gradients count only where both backward passes ended, and began from the same cotangents."""
    dtypes = [[each.dtype for each in reply.outputs] for reply in (ours, theirs)]
    shapes = [[each.shape for each in reply.outputs] for reply in (ours, theirs)]
    in_other_precisions = shapes[0] == shapes[1] and dtypes[0] != dtypes[1]
    gradients = not (ours.failure or theirs.failure) and (
        _same_cotangents(ours, theirs) or in_other_precisions
    )
    return [
        [o for o in reply.outputs if gradients or not o.name.startswith("grad.")] for reply in (ours, theirs)
    ]


def _different_data(what: str) -> Verdict:
    reason = f"the workers generated different {what}, so nothing can be compared; check their numpy versions"
    return Verdict(Outcome.ERROR, reason, cause=f"different {what}")


def mismatch(tensors: list[TensorVerdict]) -> Verdict:
    failed = [tensor for tensor in tensors if not tensor.passed]
    first = failed[0]
    what = (
        "values"
        if first.metrics and not first.metrics.misplaced
        else "NaN or inf"
        if first.metrics
        else first.rule
    )
    more = f" (and {len(failed) - 1} more)" if len(failed) > 1 else ""
    summary = (
        first.problem
        if what != "values"
        else f"values differ, max_abs {first.max_abs:.3g}, rel {first.rel:.3g}"
    )
    cause = f"{re.sub(r'[.][0-9]+', '', first.name)}: {what}"
    return Verdict(Outcome.MISMATCH, f"{first.name}{more}: {summary}", tuple(tensors), cause=cause)


def agreement(tensors: list[TensorVerdict], *, asks_for_nan: bool) -> Verdict:
    """Passed, unless nothing was learnt. NaN everywhere counts only for inputs that were chosen by value."""

    def doubt(tensor: TensorVerdict) -> str:
        if tensor.metrics and tensor.metrics.all_nan and not asks_for_nan:
            return "every element is NaN on both sides, so the inputs are outside the op's domain"
        return tensor.uninformative

    outputs = [tensor for tensor in tensors if not tensor.name.startswith("grad.")]
    if not tensors:
        return Verdict(
            Outcome.INCONCLUSIVE, "the call returned nothing to compare", cause="nothing to compare"
        )
    if all(map(doubt, outputs or tensors)):
        return Verdict(Outcome.INCONCLUSIVE, doubt(tensors[0]), tuple(tensors), cause=doubt(tensors[0]))
    notes = tuple(f"{tensor.name}: {doubt(tensor)}" for tensor in tensors if doubt(tensor))
    return Verdict(Outcome.PASSED, tensors=tuple(tensors), notes=notes)


def _of_failures(bench: Bench, failures: dict[str, Failure], sides: int) -> Verdict:
    side = min(
        failures,
        key=lambda each: (list(_OUTCOMES).index(failures[each].kind), failures[each].stage != "forward"),
    )
    failure = failures[side]
    reason, detail = _told(bench.names[side], failure), failure.detail
    verdict = Verdict(
        _OUTCOMES[failure.kind], reason, detail=detail, cause=_cause(bench.names[side], failure), side=side
    )
    if failure.kind in ("crash", "timeout"):
        alone = sum(each.kind == failure.kind for each in failures.values()) == 1
        return replace(verdict, culprit=bench.names[side] if alone else None)
    if failure.kind != "error":
        return verdict
    if sides == 2 and sum(each.stage == failure.stage for each in failures.values()) == 2:
        reasons = "; ".join(_told(bench.names[each], failures[each]) for each in failures)
        return replace(
            verdict,
            outcome=Outcome.INVALID,
            reason=f"every side rejects it: {reasons}",
            cause="every side rejects it",
        )
    culprit, evidence = blame_error(bench, side)
    return replace(verdict, culprit=culprit and bench.names[culprit], evidence=tuple(evidence))


def _told(name: str, failure: Failure) -> str:
    stage = " in the backward pass" if failure.stage == "backward" else ""
    verbs = {
        "error": "raised",
        "unsupported": "cannot run it",
        "memory": "is out of memory",
        "refused": "refuses it",
        "internal": "met a fault in pytest-tensorspec",
    }
    message = " ".join(failure.message.split())
    return f"{name} {verbs[failure.kind]}{stage}: {message}" if failure.kind in verbs else f"{name} {message}"


def _cause(name: str, failure: Failure) -> str:
    """The failure without the particulars of one case."""
    if failure.kind == "memory":
        return "out of memory"
    if failure.kind == "unsupported":
        return (
            f"{name} has no kernel"
            if "Error" in failure.message.partition(":")[0]
            else f"no mapping to {name}"
        )
    return _told(name, replace(failure, message=re.split(r"[:,;]", failure.message)[0]))


def judge_repeat(bench: Bench, first: Reply, second: Reply) -> Verdict | None:
    """A mismatch, where the target's second run does not give the bits of its first."""
    if second.failure and not first.failure:
        return _of_failures(bench, {TARGET: second.failure}, 1)
    criteria = Criteria(rules=[make_rule(".*", BITWISE.text)])
    tensors = judge_tensors(bench, first.outputs, second.outputs, criteria)
    if all(tensor.passed for tensor in tensors):
        return None
    verdict = mismatch(tensors)
    reason = f"not repeatable, a second run on the same inputs differs: {verdict.reason}"
    return replace(verdict, reason=reason, cause="not repeatable", culprit=bench.names[TARGET])
