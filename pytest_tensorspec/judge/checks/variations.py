"""The checks `layout` and `vmap`: a variation of the call against the plain one, by the built-in rule."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, cast

from framework_workers.execute.checks.readings import BATCHINGS, LAYOUTS, NotApplicable, Randomness, Variation
from framework_workers.execute.replies import Compare, Failure, FailureKind, Output, Probe, Reply, TensorKind
from framework_workers.spec import DTYPES
from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.config.sides import COMPARED, TARGET, Side
from pytest_tensorspec.judge.checks.findings import Findings, survived
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.problems import Overrun, Problem, Raised
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.tensors import judge_tensors
from pytest_tensorspec.judge.verdicts import Checked, InCheck, Status, TensorVerdict

_ABOUT_A_LAYOUT = re.compile(
    r"contiguous|stride|layout|memory.format|aligned|divisible by|storage.offset", re.I
)
_SHARE_AN_INPUT = (Variation.FIRST_BATCHED, Variation.OTHERS_BATCHED)
"""A NaN in a decoy's gradient would reach an input that the whole batch shares, so only outputs count."""
_BYTES = DTYPES["uint8"]


class _AgainstPlain:
    """The run as it would be with the varied call as the target, and the plain call as its reference."""

    sides = COMPARED

    def __init__(self, run: CaseRun, variation: Variation) -> None:
        self._run, self._variation = run, variation

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        """One worker answers for both sides, so nothing is gained."""

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        varied = {"variation": self._variation} if side is TARGET else {}
        return self._run.reply(TARGET, probe, **options, **varied)

    def independent(self, first: Side, second: Side) -> bool:
        return False


def check_variations(run: CaseRun, criteria: Criteria, check: Check, findings: Findings) -> None:
    """It ends at the first variation that differs."""
    criteria, refusal, has_compared = replace(criteria, rules=()), None, False
    for variation in LAYOUTS if check is Check.LAYOUT else BATCHINGS:
        varied = survived(run.reply(TARGET, variation=variation), InCheck(check, variation))
        if isinstance(varied.figures, NotApplicable):
            continue
        if varied.failure and _is_refusal(varied.failure, check):
            refusal = refusal or varied.failure
            if not varied.outputs:
                continue
            tensors = _compared(run, varied, variation, criteria)
        elif varied.failure:
            tensors = [_without_values("out", check, Raised(varied.failure))]
        else:
            tensors = _compared(run, varied, variation, criteria)
        if failed := [each for each in tensors if not each.passed]:
            if not varied.failure and _is_random(run):
                findings.checked.append(Checked(check, Status.NOT_APPLICABLE))
                return
            findings.checked.append(Checked(check, Status.FAILED))
            findings.failed += [
                replace(each, output=replace(each.output, name=f"{check}.{each.name}"), variation=variation)
                for each in failed
            ]
            return
        has_compared |= bool(tensors)
    if refusal and not has_compared:
        findings.checked.append(Checked(check, Status.LACKING, why=refusal.message))
    else:
        findings.checked.append(Checked(check, Status.PASSED if has_compared else Status.NOT_APPLICABLE))


def _is_refusal(failure: Failure, check: Check) -> bool:
    """Any exception may mean that an op has no rule for vmap. One that is caused by a layout must be meant."""
    if check is Check.VMAP or failure.kind is not FailureKind.ERROR:
        return True
    return failure.is_deliberate or bool(_ABOUT_A_LAYOUT.search(failure.message))


def _is_random(run: CaseRun) -> bool:
    """Which element gets which random number may depend on the layout."""
    found = run.reply(TARGET, Probe.RANDOMNESS).figures
    return isinstance(found, Randomness) and found.follows_seed


def _without_values(name: str, check: Check, problem: Problem) -> TensorVerdict:
    output = Output(name, TensorKind.OUTPUT, _BYTES, (), Compare.SHAPE, _BYTES)
    return TensorVerdict(output, check, problem=problem)


def _compared(run: CaseRun, varied: Reply, variation: Variation, criteria: Criteria) -> list[TensorVerdict]:
    plain, kinds = run.reply(TARGET), {TensorKind.OUTPUT}
    if not (varied.failure or plain.failure or variation in _SHARE_AN_INPUT):
        kinds.add(TensorKind.GRADIENT)
    if variation in LAYOUTS and not (varied.failure or plain.failure):  # A batch is a copy of the inputs.
        kinds.add(TensorKind.INPUT)
    ours, theirs = (
        [each for each in reply.outputs if each.kind in kinds and each.compare is not Compare.SAMPLE]
        for reply in (varied, plain)
    )
    tensors = judge_tensors(cast(CaseRun, _AgainstPlain(run, variation)), ours, theirs, criteria)
    overrun = [
        _without_values(f"{name}.outside", Check.LAYOUT, Overrun((TARGET,))) for name in varied.overrun
    ]
    return [*tensors, *overrun]
