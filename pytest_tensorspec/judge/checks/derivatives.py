"""The checks `slope`, `forward` and `second`: each mode of differentiation against finite differences."""

from __future__ import annotations

import math

from framework_workers.execute.checks.readings import (
    FIRST_ORDER,
    SECOND_ORDER,
    Derivatives,
    Mode,
    NotApplicable,
    Reading,
)
from framework_workers.execute.replies import Compare, Output, Probe, Reply, TensorKind
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT32, FLOAT64
from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.judge.checks.findings import Findings, survived
from pytest_tensorspec.judge.checks.plan import CheckPlan
from pytest_tensorspec.judge.problems import WrongDerivative
from pytest_tensorspec.judge.runs import CaseRun
from pytest_tensorspec.judge.verdicts import Checked, InCheck, Status, TensorVerdict

MODES = {Check.SLOPE: (Mode.REVERSE,), Check.FORWARD: (Mode.FORWARD,), Check.SECOND: SECOND_ORDER}
_TIMES_THE_ERROR = 8
_SHARES = {FLOAT64.mantissa_bits: 1e-5, FLOAT32.mantissa_bits: 1e-3}
"""Of a derivative's terms. Float64 kernels hold constants in float32, and approximate special functions."""


def check_derivatives(run: CaseRun, plan: CheckPlan, check: Check, findings: Findings) -> None:
    for mode in MODES[check]:
        checked, problems = _judge(_measure(run, plan, check), plan, check, mode)
        if problems:
            checked, problems = _judge(_measure(run, plan, check, thorough=True), plan, check, mode)
        # `relu(x) - relu(-x)` is smooth at 0, but the chain rule promises nothing at its steps' kinks.
        if problems and plan.may_hide_kinks:
            aside = _measure(run, plan, check, thorough=True, aside=True)
            if not _judge(aside, plan, check, mode)[1]:
                checked, problems = Checked(check, Status.ABSTAINED, checked.mode), {}
        findings.checked.append(checked)
        named = {each.name for each in findings.failed}
        for source, problem in problems.items():
            output = Output(f"{check}.{source}", TensorKind.GRADIENT, FLOAT64, (), Compare.SHAPE, FLOAT64)
            if output.name not in named:
                findings.failed.append(TensorVerdict(output, check, problem=problem))


def vectors_behind(
    run: CaseRun, plan: CheckPlan, check: Check, source: str, problem: WrongDerivative
) -> Reply:
    """Its outputs are the direction and the weights at which that input's derivative is wrong, if it still is."""
    found = _measure(run, plan, check, thorough=True).figures
    readings = found.readings if isinstance(found, Derivatives) else ()
    gaps = {at: abs(each.slope - problem.slope) for at, each in enumerate(readings) if each.input == source}
    if not gaps or min(gaps.values()) > problem.limit:
        return Reply()
    return _measure(run, plan, check, thorough=True, shown=min(gaps, key=gaps.__getitem__))


def _measure(
    run: CaseRun,
    plan: CheckPlan,
    check: Check,
    *,
    thorough: bool = False,
    aside: bool = False,
    shown: int | None = None,
) -> Reply:
    """`slope` and `forward` share one reply."""
    first_order = FIRST_ORDER if Check.FORWARD in plan.checks else (Mode.REVERSE,)
    return survived(
        run.reply(
            TARGET,
            Probe.DERIVATIVES,
            modes=SECOND_ORDER if check is Check.SECOND else first_order,
            structure=plan.structure,
            takes_float64=plan.takes_float64,
            thorough=thorough,
            aside=aside,
            shown=shown,
        ),
        InCheck(check),
    )


def _judge(
    reply: Reply, plan: CheckPlan, check: Check, mode: Mode
) -> tuple[Checked, dict[str, WrongDerivative]]:
    """With the first problem of each input."""
    found, part = reply.figures, mode if check is Check.SECOND else None
    if not isinstance(found, Derivatives):
        status = Status.NOT_APPLICABLE if isinstance(found, NotApplicable) else Status.ABSTAINED
        return Checked(check, status, part), {}
    if mode in found.lacking:
        return Checked(check, Status.LACKING, part, found.lacking[mode]), {}
    given = [each for each in found.readings if mode in each.by_mode]
    if not given:
        return Checked(check, _without_derivative(found), part), {}
    # A kink elsewhere may spread a NaN, as zero times infinity.
    must_be_finite = found.is_smooth and not plan.has_steps
    judged = [each for each in given if must_be_finite or math.isfinite(each.by_mode[mode])]
    problems: dict[str, WrongDerivative] = {}
    for reading in judged:
        if problem := _problem(reading, mode, found.precision):
            problems.setdefault(reading.input, problem)
    status = Status.FAILED if problems else Status.PASSED if judged else Status.ABSTAINED
    return Checked(check, status, part), problems


def _without_derivative(found: Derivatives) -> Status:
    """To give none is right where it is zero, as for the second derivative of a linear op."""
    if not found.readings:
        return Status.ABSTAINED
    is_zero = all(abs(each.slope) <= _limit(each, found.precision) for each in found.readings)
    return Status.PASSED if is_zero else Status.LACKING


def _limit(reading: Reading, precision: DType) -> float:
    return _TIMES_THE_ERROR * reading.error + _SHARES[precision.mantissa_bits] * reading.size


def _problem(reading: Reading, mode: Mode, precision: DType) -> WrongDerivative | None:
    limit, values = _limit(reading, precision), {Mode(name): each for name, each in reading.by_mode.items()}
    right = tuple(each for each, value in values.items() if abs(value - reading.slope) <= limit)
    wrong = None if mode in right else mode
    reverse = values.get(Mode.REVERSE, math.nan)
    if mode is Mode.FORWARD and math.isfinite(reverse):
        # This check holds the two modes against each other. The slope only tells which of them is wrong.
        if abs(values[mode] - reverse) <= limit:
            return None
        wrong = next((each for each in (mode, Mode.REVERSE) if each not in right), None)
    return WrongDerivative(wrong, values[wrong], reading.slope, limit, right) if wrong else None
