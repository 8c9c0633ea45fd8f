"""Judges a target that has no reference. All that can be held against it is a NaN that its inputs did not call for."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute.replies import Output, Reply, TensorKind
from framework_workers.spec.pieces import Part
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.judge.criteria import Criteria, Validity
from pytest_tensorspec.judge.problems import HoldsNaN
from pytest_tensorspec.judge.runs import CaseRun, LargeCaseRun
from pytest_tensorspec.judge.verdicts import Cause, Doubt, Outcome, Step, TensorVerdict, Verdict

_STRETCH = 1 << 22
_SURELY_ANSWERED = 1 << 12
"""Input elements. For a larger case, the oracle's silence may only mean that it gave up."""


def judge_alone(run: CaseRun, reply: Reply, criteria: Criteria) -> Verdict:
    """For a target whose call and backward pass have completed."""
    results = [each for each in reply.outputs if each.dtype.inexact and each.compare.by_element]
    if criteria.validity is Validity.AS_WRITTEN:
        results = []
    found = [
        (each, problem)
        for each in results
        if each.kind is not TensorKind.INPUT and (problem := _nans_in(run, each, criteria))
    ]
    if not found:
        return Verdict(Outcome.PASSED, Cause.NO_REFERENCE)
    if criteria.validity is Validity.UNKNOWN or all(_has_no_value(*each, criteria) for each in found):
        doubted = (TensorVerdict(each, Step.NO_NAN, doubt=Doubt.NAN_OF_UNKNOWN_INPUTS) for each, _ in found)
        return Verdict(Outcome.INCONCLUSIVE, Cause.UNINFORMATIVE, tuple(doubted))
    failed = (TensorVerdict(each, Step.NO_NAN, problem=problem) for each, problem in found)
    return Verdict(Outcome.MISMATCH, Cause.RESULTS_DIFFER, tuple(failed), culprit=TARGET)


def _has_no_value(output: Output, nans: HoldsNaN, criteria: Criteria) -> bool:
    """Whether the op's definition has none there either, as for the variance of one number."""
    is_small = sum(spec.size for spec in criteria.inputs) <= _SURELY_ANSWERED
    if not (is_small and criteria.oracle and criteria.oracle.has_the_op):
        return False
    index = int(np.ravel_multi_index(nans.first, output.shape)) if output.shape else 0
    answer = criteria.oracle.answer(output, index, nearby=False)
    return answer is None or cmath.isnan(answer.value)


def _nans_in(run: CaseRun, output: Output, criteria: Criteria) -> HoldsNaN | None:
    count, first, start = 0, 0, 0
    for values in _stretches(run, output, criteria):
        is_nan = np.isnan(values)
        if is_nan.any():
            first = first if count else start + int(is_nan.argmax())
            count += int(np.count_nonzero(is_nan))
        start += values.size
    return HoldsNaN(count, tuple(map(int, np.unravel_index(first, output.shape)))) if count else None


def _stretches(run: CaseRun, output: Output, criteria: Criteria) -> Iterator[np.ndarray]:
    if not criteria.is_large:
        yield run.values(output)
        return
    size = math.prod(output.shape)
    for start in range(0, size, _STRETCH):
        part = Part((size,), 0, start, min(start + _STRETCH, size))
        yield decode(cast(LargeCaseRun, run).copy_of(output, part), output.stored_as)
