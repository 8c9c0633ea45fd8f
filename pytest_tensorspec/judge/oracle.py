"""What the oracle's value at the worst element says about the two sides."""

from __future__ import annotations

import cmath
import math

import numpy as np

from framework_workers.execute.replies import Answer
from framework_workers.spec.dtypes import FLOAT32, coarsest
from pytest_tensorspec.config.sides import COMPARED, TARGET
from pytest_tensorspec.judge import tolerances
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.ulps import ulp_of
from pytest_tensorspec.judge.verdicts import Evidence, Seen, Step, TensorVerdict

_MARGIN = 4
"""The right side must be this many times nearer to the right value than the sides are to each other."""
_ALIKE = 0.01
"""Beside a NaN or an infinity there is no gap to go by, and a finite value need only be within this share."""
_LEAST_JUMP = 1e-3
_MANY_TERMS = 1 << 12


def by_oracle(tensor: TensorVerdict, criteria: Criteria) -> Evidence | None:
    """None where it does not have the op, or the sides do not differ by element."""
    worst, output, oracle = tensor.location, tensor.output, criteria.oracle
    if worst is None or oracle is None or not oracle.has_the_op:
        return None
    answer = oracle.answer(output, worst.index, nearby=False)
    if answer is None:
        return Evidence(Seen.NO_ANSWER)
    errors = [_apart(value, answer.value) for value in (worst.a, worst.b)]
    if max(errors) <= _left_by_cancelling(tensor, criteria):
        return Evidence(Seen.TERMS_CANCEL, tensor=tensor.name, answer=answer)
    gap = _apart(worst.a, worst.b)
    limit = gap / _MARGIN if math.isfinite(gap) else _ALIKE * _size(answer.value)
    far = [side for side, error in zip(COMPARED, errors, strict=True) if error > limit * output.dtype.inexact]
    # The built-in rule has already found that rounding does not explain the gap. A user's rule may be stricter.
    is_beyond_rounding = isinstance(tensor.rule, Step) and not _may_be_a_kink(tensor, gap, answer)
    if output.dtype.inexact and not (is_beyond_rounding and len(far) == 1):
        answer = oracle.answer(output, worst.index, nearby=True) or answer
        jump = max(gap, min(errors)) / _MARGIN
        if output.is_gradient and answer.spread > (jump if math.isfinite(jump) else _least_jump(answer)):
            return Evidence(Seen.ANSWER_IS_UNSTEADY, tensor=tensor.name)
        allowed = _rounding(tensor, answer, criteria, is_strict=len(far) == 1)
        far = [side for side in far if errors[COMPARED.index(side)] > allowed]
    seen = Seen.BOTH_WRONG if len(far) == 2 else Seen.ANSWER
    return Evidence(seen, far[0] if len(far) == 1 else None, tensor.name, answer=answer)


def _may_be_a_kink(tensor: TensorVerdict, gap: float, answer: Answer) -> bool:
    """Not where most elements differ, and the worst of them only in its later digits."""
    assert tensor.location is not None
    is_everywhere = tensor.location.count > max(math.prod(tensor.output.shape) / 2, _MANY_TERMS)
    return tensor.output.is_gradient and not (is_everywhere and gap < _LEAST_JUMP * _size(answer.value))


def as_reference(tensor: TensorVerdict, criteria: Criteria) -> Evidence:
    """For a tensor that failed against the oracle itself. A user's rule may ask for more than rounding allows."""
    assert tensor.location is not None
    if not isinstance(tensor.rule, Step) and (evidence := by_oracle(tensor, criteria)):
        return evidence
    answer = None
    if criteria.oracle and tensor.output.is_gradient and criteria.op and criteria.op.is_pointwise:
        answer = criteria.oracle.answer(tensor.output, tensor.location.index, nearby=False)
    return Evidence(Seen.ANSWER, TARGET, tensor.name, answer=answer or Answer(tensor.location.b))


def _left_by_cancelling(tensor: TensorVerdict, criteria: Criteria) -> float:
    """What a sound backward pass that mixes elements may leave in any of them, as the rule `ulps` allows."""
    dtype, metrics = tensor.output.dtype, tensor.metrics
    is_wide = dtype.mantissa_bits >= FLOAT32.mantissa_bits
    if not (tensor.output.is_gradient and is_wide and metrics) or criteria.traits.elementwise:
        return -1.0
    return tolerances.most_ulps(dtype, 1, is_gradient=True) * dtype.eps * min(metrics.peak, 1.0)


def _size(value: complex) -> float:
    return abs(value) if cmath.isfinite(value) else 0.0


def _apart(first: complex, second: complex) -> float:
    if cmath.isfinite(first) and cmath.isfinite(second):
        return 2 * abs(first / 2 - second / 2) if isinstance(first, float | complex) else abs(first - second)
    return 0.0 if repr(complex(first)) == repr(complex(second)) else math.inf


def _least_jump(answer: Answer) -> float:
    return max(_size(answer.value) / _MARGIN, _LEAST_JUMP)


def _rounding(tensor: TensorVerdict, answer: Answer, criteria: Criteria, *, is_strict: bool) -> float:
    """The error that rounding explains. It is held lower where the other side shows that one can be right."""
    precision = coarsest([tensor.output.dtype, *([criteria.mixed] if criteria.mixed else [])])
    if is_strict and isinstance(tensor.rule, Step):
        return 0.0
    terms = 1 if criteria.traits.elementwise else _MANY_TERMS
    ulps = tolerances.most_ulps(precision, terms, is_gradient=tensor.output.is_gradient)
    ulp = ulp_of(np.array(_size(answer.value)), precision).item()
    return ulps * (ulp + answer.spread + tolerances.underflow_of(precision))
