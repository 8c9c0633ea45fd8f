"""Judges two sides' results, pair by pair."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from framework_workers.execute.metrics import Location, Metrics
from framework_workers.execute.replies import Compare, Output, TensorKind
from framework_workers.spec.dtypes import coarsest
from pytest_tensorspec.config.sides import REFERENCE, TARGET
from pytest_tensorspec.config.thresholds import BITWISE, Predicate, predicate_for
from pytest_tensorspec.judge import problems
from pytest_tensorspec.judge.builtin import BuiltinRule
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.large import LargeRule
from pytest_tensorspec.judge.onsets import onset_of
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.samples import judge_samples
from pytest_tensorspec.judge.severity import grade
from pytest_tensorspec.judge.ulps import UlpRule
from pytest_tensorspec.judge.verdicts import Step, TensorVerdict

_EQUAL = Predicate(Step.EQUAL, lambda metrics: metrics.max_abs == 0)


def judge_tensors(
    run: CaseRun, ours: Sequence[Output], theirs: Sequence[Output], criteria: Criteria
) -> list[TensorVerdict]:
    """A verdict for each name. A gradient that neither side gave is left out: nothing was compared."""
    of_target, of_reference = ({output.name: output for output in outputs} for outputs in (ours, theirs))
    outputs = [output for output in theirs if criteria.op and output.kind is TensorKind.OUTPUT]
    verdicts = []
    for name in {**of_target, **of_reference}:
        a, b = of_target.get(name), of_reference.get(name)
        if all(side is None or side.compare is Compare.ABSENT for side in (a, b)):
            continue
        if problem := _structural_problem(a, b, criteria):
            verdicts.append(TensorVerdict(a or of_reference[name], Step.STRUCTURE, problem=problem))
        elif a is not None and b is not None and a.compare is not Compare.NONE:
            verdict = _judge_pair(run, a, b, criteria, outputs)
            verdicts.append(verdict if verdict.passed else _described(run, verdict, a, b, criteria))
    return verdicts


def _described(
    run: CaseRun, failed: TensorVerdict, a: Output, b: Output, criteria: Criteria
) -> TensorVerdict:
    if Compare.ABSENT in (a.compare, b.compare):  # Zeros stood in for a gradient that the side does not give.
        return replace(
            failed, problem=problems.NoGradient(TARGET if a.compare is Compare.ABSENT else REFERENCE)
        )
    onset = onset_of(a, failed.location, criteria) if failed.location else None
    return replace(failed, severity=grade(run, failed, a, b, criteria), onset=onset)


def _structural_problem(a: Output | None, b: Output | None, criteria: Criteria) -> problems.Problem | None:
    if a is None or b is None:
        return problems.OneSided(REFERENCE if a is None else TARGET)
    if (a.compare is Compare.NONE) != (b.compare is Compare.NONE):
        return problems.NoneAlone(TARGET if a.compare is Compare.NONE else REFERENCE)
    if a.shape != b.shape:
        return problems.OtherShape(b.shape)
    # In mixed precision, each framework casts its own list of ops.
    dtypes_may_differ = criteria.mixed and a.dtype.kind == b.dtype.kind == "float"
    if a.dtype is not b.dtype and not dtypes_may_differ:
        return problems.OtherDType(b.dtype)
    return None


def _judge_pair(
    run: CaseRun, a: Output, b: Output, criteria: Criteria, outputs: list[Output]
) -> TensorVerdict:
    predicate = predicate_for(criteria.rules, criteria.prefix + a.name)
    if Compare.SHAPE in (a.compare, b.compare):
        return TensorVerdict(a, Step.SHAPE_ONLY)
    if Compare.SAMPLE in (a.compare, b.compare) and predicate is not BITWISE:
        return judge_samples(run, a, b)
    if not a.dtype.inexact:
        return _by_predicate(run, a, b, _EQUAL)
    if predicate.holds is not None:
        return _by_predicate(run, a, b, predicate)
    rule = UlpRule if b.is_exact else LargeRule if criteria.is_large else BuiltinRule
    return rule(run, a, b, criteria, outputs).judge()


def _by_predicate(run: CaseRun, a: Output, b: Output, predicate: Predicate) -> TensorVerdict:
    metrics = run.measure(a, b, predicate.rtol)
    assert predicate.holds is not None
    if not metrics.misplaced and predicate.holds(metrics):
        return TensorVerdict(a, predicate.text, metrics)
    problem = problems.Misplaced() if metrics.misplaced else problems.FailsPredicate()
    location = _locate(run, a, b, predicate, metrics) if math.prod(a.shape) else None
    return TensorVerdict(a, predicate.text, metrics, problem, location)


def _locate(run: CaseRun, a: Output, b: Output, predicate: Predicate, metrics: Metrics) -> Location:
    """The elements that differ in what the predicate looks at, and the worst of them."""
    counted = worst = run.locate(a, b, predicate.rtol, predicate.atol)
    if "max_ulp" in predicate.names and metrics.max_ulp:
        # An ulp is more than half an eps of its number, so the element with the most ulps exceeds this.
        worst = run.locate(a, b, metrics.max_ulp * coarsest([a.dtype, b.dtype]).roundoff, 0.0)
    if "identical" in predicate.names and a.stored_as is b.stored_as:
        in_values, counted = counted, run.locate_bits(a, b)
        worst = worst if in_values.count else counted
    return replace(worst, count=counted.count, bins=counted.bins, first=counted.first)
