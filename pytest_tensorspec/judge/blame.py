"""Names the side that is wrong. Unknown is a fair answer; a wrong name is not."""

from __future__ import annotations

import cmath
import math
from dataclasses import replace
from typing import Any, cast

from framework_workers.execute.replies import Compare, InputSize, Output, Probe, Reply, Slopes
from framework_workers.spec.dtypes import BOOL, FLOAT64
from framework_workers.views import PROMISES
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.config.sides import ARBITER, COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.config.thresholds import BITWISE
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.oracle import as_reference, by_oracle
from pytest_tensorspec.judge.pieces import Cut, find_cut, in_piece, result_in
from pytest_tensorspec.judge.problems import ChangedInput, NotExact, OtherShape, Overrun, UpdatedAlone
from pytest_tensorspec.judge.runs import CaseRun, LargeCaseRun, result_of
from pytest_tensorspec.judge.tensors import judge_tensors
from pytest_tensorspec.judge.tolerances import tolerance_of
from pytest_tensorspec.judge.verdicts import Evidence, Seen, Step, TensorVerdict, Verdict

_MARGIN = 8
"""A witness must be this many times nearer to one side than the sides are to each other."""
_FLOAT64_MARGIN = 4
"""The same for the float64 rerun, which in half precision the right side may be a whole rounding from."""
_ALIKE = 0.01
_NOBODY_ALONE = (Seen.BOTH_WRONG, Seen.TERMS_CANCEL)
_EXP_OVERFLOWS = math.log(FLOAT64.highest)
"""Beyond this, the float64 rerun may overflow just as the case did."""


def blame_mismatch(run: CaseRun, verdict: Verdict, criteria: Criteria) -> Verdict:
    """The verdict with its evidence, and its culprit if the evidence agrees on one."""
    tensor = verdict.first_failed
    if isinstance(tensor.problem, ChangedInput | Overrun):
        sides = tensor.problem.sides
        return replace(verdict, culprit=sides[0] if len(sides) == 1 else None)
    a, b = pair = [
        next((o for o in run.reply(side).outputs if o.name == tensor.name), None) for side in COMPARED
    ]
    if plain := _by_the_call_itself(tensor, a, b):
        return replace(verdict, culprit=plain.accused, evidence=(plain,))
    is_against_oracle = b and b.is_exact and tensor.location
    if criteria.is_large and a and b and tensor.location and not is_against_oracle:
        large = cast(LargeCaseRun, run)
        if cut := find_cut(large, a, b, criteria):
            found = _in_its_piece(large, cut, tensor, verdict, criteria)
            return replace(verdict, culprit=found.culprit, evidence=found.evidence)
    of_oracle = as_reference(tensor, criteria) if is_against_oracle else by_oracle(tensor, criteria)
    if of_oracle and (is_against_oracle or of_oracle.accused or of_oracle.seen in _NOBODY_ALONE):
        return replace(verdict, culprit=of_oracle.accused, evidence=(of_oracle,))
    measured = [of_oracle] if of_oracle else []
    if a and b and tensor.location and a.dtype.inexact:
        if Compare.ABSENT not in (a.compare, b.compare):
            measured.append(_by_float64(run, tensor, a, criteria))
        if a.is_gradient:
            measured.append(_by_finite_differences(run, tensor))
    votes = [_by_arbiter(run, tensor, pair, criteria)] if ARBITER in run.sides else []
    if of_eager_mode := _by_eager_mode(tensor, measured, criteria):
        measured.append(of_eager_mode)
    # Two frameworks can share a defect, so a vote counts only where nothing was measured against a side.
    accused = {each.accused for each in measured if each.accused} or {each.accused for each in votes}
    return replace(
        verdict, culprit=accused.pop() if len(accused) == 1 else None, evidence=(*measured, *votes)
    )


def _in_its_piece(
    run: LargeCaseRun, cut: Cut, tensor: TensorVerdict, verdict: Verdict, criteria: Criteria
) -> Verdict:
    """Blame on the piece that holds the worst element. A fault that needs the whole size does not show there."""
    worst = tensor.location
    assert worst is not None
    piece = cut.holding(worst.index)
    part = cut.part(piece)
    index, own = part.in_part(worst.index), [result_in(run, side, piece, tensor.name) for side in COMPARED]
    # A user's rule may fail a difference that is only another way to round.
    if isinstance(tensor.rule, Step) and all(each and each.shape == part.shape for each in own):
        ours, theirs = (run.element(each, index) for each in own if each)
        gap = abs(worst.a - worst.b) * tensor.output.dtype.inexact
        accused = _odd_one_out([_is_near(value, theirs, gap) for value in (worst.a, worst.b)])
        if accused and _is_near(ours, theirs, gap):
            evidence = Evidence(Seen.RIGHT_IN_A_PIECE, accused, tensor.name)
            return replace(verdict, culprit=accused, evidence=(evidence,))
    tensor = replace(
        tensor, output=replace(tensor.output, shape=part.shape), location=replace(worst, index=index)
    )
    of_piece, criteria = in_piece(run, criteria, piece)
    return blame_mismatch(of_piece, replace(verdict, tensors=(tensor,)), criteria)


def _by_the_call_itself(tensor: TensorVerdict, a: Output | None, b: Output | None) -> Evidence | None:
    """What needs no witness, since every right result has it."""
    if isinstance(tensor.problem, UpdatedAlone) and tensor.name == "input.out":
        return Evidence(Seen.OUT_UNWRITTEN, tensor.problem.side.other, tensor.name)
    if (worst := tensor.location) and tensor.name.endswith(PROMISES) and tensor.output.dtype is BOOL:
        return Evidence(Seen.BREAKS_PROMISE, REFERENCE if worst.a else TARGET, tensor.name)
    if a and b and a.is_gradient and isinstance(tensor.problem, OtherShape):
        accused = _odd_one_out([not each.is_misshapen for each in (a, b)])
        return Evidence(Seen.NOT_THE_INPUTS_SHAPE, accused, tensor.name) if accused else None
    return None


def _by_eager_mode(tensor: TensorVerdict, measured: list[Evidence], criteria: Criteria) -> Evidence | None:
    """Between the modes of one build, where no measurement speaks for either side."""
    has_spoken = any(each.accused or each.seen is Seen.STEPS_MUST_ROUND for each in measured)
    if not criteria.compiled_side or has_spoken:
        return None
    if _admits_no_rounding(tensor):
        return Evidence(Seen.EAGER_DEFINES, criteria.compiled_side, tensor.name)
    if isinstance(criteria.op, ProgramOp) and criteria.op.writes and _is_far_off_in_float64(tensor, measured):
        return Evidence(Seen.EAGER_ORDERS_WRITES, criteria.compiled_side, tensor.name)
    return None


def _admits_no_rounding(tensor: TensorVerdict) -> bool:
    """Whether it differs in dtype, shape or aliasing, or in a value that is exact on both sides."""
    worst = tensor.location
    if worst is None:
        return tensor.rule in (Step.STRUCTURE, Step.SIDE_EFFECT)
    if isinstance(tensor.problem, NotExact) or not tensor.output.dtype.inexact:
        return True
    whole = 2.0 ** (tensor.output.dtype.mantissa_bits - 2)  # Further up, rounding gives whole numbers too.
    parts = [part for value in (worst.a, worst.b) for part in (value.real, value.imag)]
    return all(map(math.isinf, parts[::2])) or all(
        abs(part) < whole and part == round(part) for part in parts
    )


def _is_far_off_in_float64(tensor: TensorVerdict, measured: list[Evidence]) -> bool:
    """Whether finite values are far apart even in float64."""
    metrics, in_float64 = tensor.metrics, (Seen.ALREADY_FLOAT64, Seen.DIFFERS_IN_FLOAT64)
    is_far = metrics is not None and metrics.max_abs > _ALIKE * metrics.peak and not metrics.misplaced
    return is_far and any(each.seen in in_float64 for each in measured)


def blame_error(run: CaseRun, verdict: Verdict, side: Side, criteria: Criteria) -> Verdict:
    """For a side that raised. Refusing a bad call is no fault, so it takes a second side that accepts it."""
    if side is criteria.compiled_side:
        return replace(verdict, culprit=side, evidence=(Evidence(Seen.EAGER_DEFINES, side),))
    if ARBITER not in run.sides:
        return verdict
    failure = run.reply(ARBITER).failure
    evidence = Evidence(Seen.ARBITER_FAILED, failure=failure) if failure else _vote_against(run, side, None)
    return replace(verdict, culprit=evidence.accused, evidence=(evidence,))


def _odd_one_out(agreeing: list[bool]) -> Side | None:
    return COMPARED[agreeing.index(False)] if sum(agreeing) == 1 else None


def _is_near(first: complex, second: complex, gap: float) -> bool:
    """Beside a NaN or an infinity there is no gap to go by, and finite values need only be alike."""
    if not (cmath.isfinite(first) and cmath.isfinite(second)):
        return repr(complex(first)) == repr(complex(second))
    limit = gap / _FLOAT64_MARGIN if math.isfinite(gap) else _ALIKE * max(abs(first), abs(second)) + 1e-30
    return abs(first - second) <= limit


def _by_float64(run: CaseRun, tensor: TensorVerdict, a: Output, criteria: Criteria) -> Evidence:
    """It looks at the worst element alone, since a small element's error is lost in figures for a whole tensor."""
    assert tensor.location is not None
    if a.dtype.mantissa_bits == FLOAT64.mantissa_bits:
        return Evidence(Seen.ALREADY_FLOAT64)
    reruns = [result_of(run, side, a, Probe.WIDE) for side in COMPARED]
    if not all(each and each.stored_as.mantissa_bits > a.dtype.mantissa_bits for each in reruns):
        return Evidence(Seen.NO_FLOAT64_RERUN)
    worst = tensor.location
    gap = abs(worst.a - worst.b)
    of_target, truth = (run.element(each, worst.index) for each in reruns if each)
    if not _is_near(of_target, truth, gap):
        return Evidence(Seen.DIFFERS_IN_FLOAT64, tensor=tensor.name)
    accused = _odd_one_out([_is_near(value, truth, gap) for value in (worst.a, worst.b)])
    if _is_step_by_step(accused, criteria):
        return Evidence(Seen.STEPS_MUST_ROUND)
    return Evidence(Seen.AGREES_IN_FLOAT64, accused, tensor.name)


def _is_step_by_step(side: Side | None, criteria: Criteria) -> bool:
    """Whether it is the eager mode of a program, which must round or overflow after each step as float64 does not."""
    program = criteria.op.program if isinstance(criteria.op, ProgramOp) else None
    return bool(side and side.other is criteria.compiled_side and program and len(program.calls) > 1)


def _by_finite_differences(run: CaseRun, tensor: TensorVerdict) -> Evidence:
    assert tensor.location is not None
    worst = tensor.location
    replies = [run.reply(side, Probe.SLOPES, name=tensor.name, index=worst.index) for side in COMPARED]
    found = [reply.figures for reply in replies if isinstance(reply.figures, Slopes)]
    if not all(each.one_sided for each in found):
        return Evidence(Seen.SEVERAL_RIGHT_ANSWERS)
    slopes = [slope for each in found for slope in each.one_sided]
    if not slopes or not all(map(cmath.isfinite, slopes)):
        return Evidence(Seen.NO_FINITE_SLOPE)
    slope = sum(slopes) / len(slopes)
    gap = abs(worst.a - worst.b)
    if gap / _MARGIN < max(each.resolution for each in found):
        return Evidence(Seen.BELOW_RESOLUTION)
    share = max(tolerance_of(tensor.output.dtype).far, 1e-2)
    limit = min(gap / _MARGIN if math.isfinite(gap) else math.inf, share * abs(slope) + 1e-4)
    # The mean of the two one-sided slopes is far more exact than either, but only away from a kink.
    if max(abs(each - slope) for each in slopes) > max(limit, 1e-3 * abs(slope)):
        return Evidence(Seen.KINK)
    accused = _odd_one_out([abs(value - slope) <= limit for value in (worst.a, worst.b)])
    return Evidence(Seen.SLOPE, accused, tensor.name, value=slope)


class _AgainstArbiter:
    """The run as it would be with one side as the target and the arbiter as its reference."""

    sides = COMPARED

    def __init__(self, run: CaseRun, side: Side) -> None:
        self._run, self._actual = run, {TARGET: side, REFERENCE: ARBITER}

    def __getattr__(self, name: str) -> Any:
        """Measuring is the same for every side."""
        return getattr(self._run, name)

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        self._run.ask_ahead(self._actual[side], probe, **options)

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        return self._run.reply(self._actual[side], probe, **options)

    def independent(self, first: Side, second: Side) -> bool:
        return self._run.independent(self._actual[first], self._actual[second])


def _by_arbiter(
    run: CaseRun, tensor: TensorVerdict, pair: list[Output | None], criteria: Criteria
) -> Evidence:
    reply = run.reply(ARBITER)
    if reply.failure and (tensor.output.is_gradient or not reply.outputs):
        return Evidence(Seen.ARBITER_FAILED, failure=reply.failure)
    theirs = [output for output in reply.outputs if output.name == tensor.name]
    if tensor.rule != BITWISE.text:
        criteria = replace(criteria, rules=())
    agreeing = []
    for side, output in zip(COMPARED, pair, strict=True):
        against_arbiter = cast(CaseRun, _AgainstArbiter(run, side))
        verdicts = judge_tensors(against_arbiter, [output] if output else [], theirs, criteria)
        agreeing.append(all(each.passed for each in verdicts))
    accused = _odd_one_out(agreeing)
    if accused is None:
        return Evidence(Seen.ARBITER_AGREES_WITH_BOTH if all(agreeing) else Seen.ARBITER_AGREES_WITH_NEITHER)
    return _possible_overflow(run, tensor, accused, criteria) or _vote_against(run, accused, tensor.name)


def _possible_overflow(
    run: CaseRun, tensor: TensorVerdict, accused: Side, criteria: Criteria
) -> Evidence | None:
    """Why the two others may both be wrong, where the accused alone gives a finite value."""
    if (worst := tensor.location) is None:
        return None
    value, others = (worst.a, worst.b) if accused is TARGET else (worst.b, worst.a)
    if not (criteria.finite_inputs and cmath.isfinite(value) and not cmath.isfinite(others)):
        return None
    if criteria.shared_formula:
        return Evidence(Seen.FORMULA_MAY_OVERFLOW)
    inputs = run.reply(accused, Probe.WIDE).figures
    # A result that saturates where it should overflow is far larger than the inputs.
    if isinstance(inputs, InputSize) and inputs.peak > _EXP_OVERFLOWS and abs(value) / _MARGIN <= inputs.peak:
        return Evidence(Seen.INPUTS_MAY_OVERFLOW, value=inputs.peak)
    return None


def _vote_against(run: CaseRun, side: Side, tensor: str | None) -> Evidence:
    if not run.independent(ARBITER, side.other):
        return Evidence(Seen.ARBITER_SHARES_A_FRAMEWORK, None, tensor, agreeing=side.other)
    return Evidence(Seen.ARBITER_AGREES_WITH_ONE, side, tensor, agreeing=side.other)
