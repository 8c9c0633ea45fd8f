"""Names the side that is wrong. Unknown is a fair answer; a wrong name is not."""

from __future__ import annotations

import cmath
import math
from dataclasses import dataclass, replace
from typing import Any

from framework_workers.messages import Output
from framework_workers.spec import DTYPES
from pytest_tensorspec.judge.bench import ARBITER, REFERENCE, SIDES, TARGET, Bench, result_of
from pytest_tensorspec.judge.tensors import Criteria, judge_tensors
from pytest_tensorspec.judge.tolerances import tolerance_of, underflow_of
from pytest_tensorspec.judge.verdicts import TensorVerdict

_MARGIN = 8
"""A witness must be this many times nearer to one side than the sides are to each other."""
_EXP_OVERFLOWS = math.log(DTYPES["float64"].highest)
"""Beyond this, the float64 rerun may overflow just as the case did."""


@dataclass(frozen=True, slots=True)
class Finding:
    side: str | None
    """The side that it speaks against."""
    text: str


def _odd_one_out(agreeing: list[bool]) -> str | None:
    return SIDES[agreeing.index(False)] if sum(agreeing) == 1 else None


def blame_mismatch(
    bench: Bench, failed: list[TensorVerdict], criteria: Criteria
) -> tuple[str | None, list[str]]:
    """The side at fault and the evidence. A wrong output spoils its gradients, so it is asked about first."""
    tensor = min(failed, key=lambda each: each.name.startswith("grad."))
    measured: list[Finding] = []
    pair = [next((o for o in bench.run(side).outputs if o.name == tensor.name), None) for side in SIDES]
    a, b = pair
    if (
        a
        and b
        and tensor.location
        and DTYPES[tensor.dtype].inexact
        and "absent" not in (a.compare, b.compare)
    ):
        measured.append(_by_float64(bench, tensor, a, b))
        if tensor.name.startswith("grad."):
            measured.append(_by_finite_differences(bench, tensor))
    votes = [_by_arbiter(bench, tensor, pair, criteria)] if ARBITER in bench.names else []
    # Two frameworks can share a defect, so a vote counts only where nothing was measured against a side.
    accused = {each.side for each in measured if each.side} or {each.side for each in votes if each.side}
    return accused.pop() if len(accused) == 1 else None, [each.text for each in (*measured, *votes)]


def _agrees(bench: Bench, output: Output, witness: Output, tensor: TensorVerdict) -> bool:
    assert tensor.metrics is not None
    dtype = DTYPES[tensor.dtype]
    tolerance = tolerance_of(dtype)
    metrics = bench.measure(output, witness, tolerance.rtol)
    limit = tolerance.far * metrics.peak + underflow_of(dtype)
    if not tensor.metrics.misplaced:
        limit = min(limit, tensor.metrics.max_abs / _MARGIN)
    return not metrics.misplaced and metrics.excess <= limit


def _by_float64(bench: Bench, tensor: TensorVerdict, a: Output, b: Output) -> Finding:
    if DTYPES[tensor.dtype].mantissa_bits == 52:
        return Finding(None, "float64 rerun: the case is already in float64")
    first, second = (result_of(bench, side, a, "wide") for side in SIDES)
    if first is None or second is None:
        return Finding(None, "float64 rerun: a side cannot run it")
    if not _agrees(bench, first, second, tensor):
        return Finding(
            None, f"float64 rerun: the sides' {tensor.name} differ there too, so it is not rounding"
        )
    side = _odd_one_out([_agrees(bench, output, second, tensor) for output in (a, b)])
    if side is None:
        return Finding(None, "float64 rerun: the sides agree there, and it singles out neither")
    return Finding(
        side,
        f"float64 rerun: the sides agree there, and only {bench.names[side]}'s {tensor.name} is far from it",
    )


def _by_finite_differences(bench: Bench, tensor: TensorVerdict) -> Finding:
    assert tensor.location is not None
    place = tensor.location
    found = [bench.run(side, "slopes", name=tensor.name, index=place.index).figures for side in SIDES]
    if any("viewed" in figures for figures in found):
        return Finding(None, "finite differences: they do not apply, as the op has several right answers")
    slopes = [slope for figures in found for slope in figures.get("slopes", ())]
    if not slopes or not all(map(cmath.isfinite, slopes)):
        return Finding(None, "finite differences: there is no finite slope at the worst element")
    slope = sum(slopes) / len(slopes)
    gap = abs(place.a - place.b)
    share = max(tolerance_of(DTYPES[tensor.dtype]).far, 1e-2)
    limit = min(gap / _MARGIN if math.isfinite(gap) else math.inf, share * abs(slope) + 1e-4)
    # The mean of the two one-sided slopes is far more exact than either, but only away from a kink.
    if max(abs(each - slope) for each in slopes) > max(limit, 1e-3 * abs(slope)):
        return Finding(None, "finite differences: the worst element lies at a kink")
    side = _odd_one_out([abs(value - slope) <= limit for value in (place.a, place.b)])
    shown = f"{slope if slope.imag else slope.real:.8g}"
    verdict = f"only {bench.names[side]} disagrees" if side else "that singles out neither side"
    return Finding(side, f"finite differences: the slope at the worst element is {shown}, and {verdict}")


class _Versus:
    """The bench as it would be with one side as the target and the arbiter as its reference."""

    def __init__(self, bench: Bench, side: str) -> None:
        self._bench, self._sides = bench, {TARGET: side, REFERENCE: ARBITER}
        self.names = {role: bench.names[actual] for role, actual in self._sides.items()}
        self.measure, self.locate, self.values = bench.measure, bench.locate, bench.values
        self.independent = bench.independent

    def run(self, side: str, study: str = "plain", **options: object) -> object:
        return self._bench.run(self._sides[side], study, **options)


def _by_arbiter(
    bench: Bench, tensor: TensorVerdict, pair: list[Output | None], criteria: Criteria
) -> Finding:
    reply, name = bench.run(ARBITER), bench.names[ARBITER]
    if reply.failure and (tensor.name.startswith("grad.") or not reply.outputs):
        return Finding(None, f"arbiter {name}: it gave no result ({reply.failure.message.splitlines()[0]})")
    theirs = [output for output in reply.outputs if output.name == tensor.name]
    agreeing = []
    for side, output in zip(SIDES, pair, strict=True):
        versus: Any = _Versus(bench, side)
        strict = criteria if tensor.rule == "bitwise" else replace(criteria, rules=())
        agreeing.append(
            all(each.passed for each in judge_tensors(versus, [output] if output else [], theirs, strict))
        )
    side = _odd_one_out(agreeing)
    if side is None:
        return Finding(
            None, f"arbiter {name}: it agrees with {'both sides' if all(agreeing) else 'neither side'}"
        )
    if place := tensor.location:
        accused, other = (place.a, place.b) if side == TARGET else (place.b, place.a)
        alone_finite = criteria.finite_inputs and cmath.isfinite(accused) and not cmath.isfinite(other)
        if alone_finite and (doubt := _overflow(bench, side, accused, criteria)):
            return Finding(None, f"arbiter {name}: it is not finite either, but {doubt}")
    return _vote(bench, side, f"on {tensor.name}")


def _overflow(bench: Bench, side: str, value: complex, criteria: Criteria) -> str | None:
    """Why the two others may both be wrong where only this side gives a finite value."""
    if criteria.shared_formula:
        return "a formula of ours may have overflowed"
    peak = bench.run(side, "wide").figures.get("input_peak", 0.0)
    # A result that saturates where it should overflow is far larger than the inputs.
    if peak > _EXP_OVERFLOWS and abs(value) / _MARGIN <= peak:
        return f"with inputs up to {peak:.3g}, both may have overflowed on the way"
    return None


def _vote(bench: Bench, side: str, subject: str) -> Finding:
    other = REFERENCE if side == TARGET else TARGET
    text = f"arbiter {bench.names[ARBITER]}: it agrees with {bench.names[other]} {subject}"
    if not bench.independent(ARBITER, other):
        return Finding(None, f"{text}, but they share a framework, so that proves nothing")
    return Finding(side, text)


def blame_error(bench: Bench, side: str) -> tuple[str | None, list[str]]:
    """For a side that raised. Refusing a bad call is no fault, so it takes a second side that accepts it."""
    if ARBITER not in bench.names:
        return None, []
    if failure := bench.run(ARBITER).failure:
        return None, [
            f"arbiter {bench.names[ARBITER]}: it gave no result ({failure.message.splitlines()[0]})"
        ]
    finding = _vote(bench, side, "that the call is valid")
    return finding.side, [finding.text]
