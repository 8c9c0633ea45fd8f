"""Grades failures, and sets aside those that a run is not to fail for. What fits no lesser grade is `wrong`."""

from __future__ import annotations

import math
from dataclasses import replace

from framework_workers.execute.replies import Exact, FailureKind, Output
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, coarsest
from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.judge import tolerances
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.problems import NotExact
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.verdicts import Cause, Outcome, TensorVerdict, Verdict

_TINY = 1 / 32
"""Of the size of an ordinary result."""
_MOST_CANCELLED = 1 / 4
"""The share of a sum's elements that may be less accurate than its terms."""
_SOUND_FLOAT32 = 16 * FLOAT32.eps
_NARROWER = {FLOAT64.mantissa_bits: _SOUND_FLOAT32, FLOAT32.mantissa_bits: 2.0**-8}
"""The relative error of a narrower dtype: that of a sound float32 kernel, and one rounding to bfloat16."""


def grade(run: CaseRun, tensor: TensorVerdict, a: Output, b: Output, criteria: Criteria) -> Severity:
    """Of a tensor that failed by its values. Every element counts, and not just the worst."""
    metrics, worst = tensor.metrics, tensor.location
    if not (metrics and worst and a.dtype.inexact) or metrics.misplaced:
        return Severity.WRONG
    if tensor.problem == NotExact(Exact.WHOLE):
        return Severity.WRONG
    precision = coarsest([a.dtype, b.dtype, criteria.mixed or FLOAT64])
    # A function of one number has its features at a size of about 1. Any other op scales with its inputs.
    is_function = criteria.traits.elementwise and len(criteria.inputs) == 1
    ordinary = 1.0 if is_function else min(metrics.peak, 1.0)
    rounding = _rounding(precision, a)
    may_be_tail = abs(worst.b) < _TINY * ordinary and not isinstance(tensor.problem, NotExact)
    if may_be_tail and run.measure(a, b, rounding).excess <= rounding * ordinary:
        return Severity.TAIL
    narrower = _NARROWER.get(precision.mantissa_bits, rounding)
    lost_tails = 0.0 if isinstance(tensor.problem, NotExact) else max(rounding, _SOUND_FLOAT32) * ordinary
    if abs(worst.a - worst.b) - narrower * abs(worst.b) > max(lost_tails, narrower * metrics.peak):
        return Severity.WRONG  # The worst element alone shows it, without reading the tensors again.
    excess = run.measure(a, b, narrower).excess
    if excess <= lost_tails:
        return Severity.PRECISION
    if criteria.traits.elementwise or excess > narrower * metrics.peak:
        return Severity.WRONG
    cancelled = run.locate(a, b, narrower, 0.0).count
    return Severity.PRECISION if cancelled <= _MOST_CANCELLED * math.prod(a.shape) else Severity.WRONG


def _rounding(precision: DType, output: Output) -> float:
    """The relative error of a sound kernel. In half precision, more than an ulp would be some percent."""
    if precision.mantissa_bits < FLOAT32.mantissa_bits:
        return precision.eps
    return precision.eps * tolerances.most_ulps(precision, 1, is_gradient=output.is_gradient)


def is_below(verdict: Verdict, least: Severity) -> bool:
    """Only a framework's own failure can be. A bad case, or a fault of ours, fails every run."""
    if not verdict.outcome.fails or verdict.severity is None or verdict.severity.rank >= least.rank:
        return False
    if verdict.outcome is Outcome.MISMATCH:
        return True
    is_of_a_side = verdict.cause in (Cause.SIDE_FAILED, Cause.NO_BACKWARD, Cause.ABSURD_ALLOCATION)
    is_ours = any(each.kind is FailureKind.INTERNAL for each in verdict.failures.values())
    return verdict.outcome is Outcome.ERROR and is_of_a_side and not is_ours


def set_aside(verdict: Verdict, least: Severity) -> Verdict:
    """A failure below the least severity is reported as a known difference is."""
    if not is_below(verdict, least):
        return verdict
    reason = f"its severity is {verdict.severity}, and the least that fails is {least}"
    return replace(verdict, outcome=Outcome.KNOWN, failed_as=verdict.outcome, known_reason=reason)
