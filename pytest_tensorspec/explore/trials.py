"""Runs calls, and tells a finding from a failure that shows no fault."""

from __future__ import annotations

import cmath
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from framework_workers.spec import DTYPES
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.render import case_id, render_case
from pytest_tensorspec.explore.space import Point, Space
from pytest_tensorspec.judge.bench import REFERENCE, SIDES, TARGET
from pytest_tensorspec.judge.known import Difference
from pytest_tensorspec.judge.tolerances import underflow_of
from pytest_tensorspec.judge.verdicts import Outcome, TensorVerdict, Verdict
from pytest_tensorspec.runtime.bench import CaseBench
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.pipeline import AHEAD
from pytest_tensorspec.runtime.runner import Runner

_NOISE = {52: 1e-10, 23: 3e-4}
"""By mantissa bits, the relative error that a steep function can make of rounding. For halves it is 0.25."""
_ULPS = 1000
_DIGITS = _SMALL = 1e-5
_CHECKED = re.compile(r"\b(ValueError|TypeError|AssertionError)\b|\((InvalidArgument|OutOfRange)\)")
_NO_SLOPE = re.compile("finite differences: (there is no finite slope|the worst element lies at a kink)")


@dataclass(frozen=True, slots=True)
class Trial:
    point: Point
    result: Result
    cause: str = ""
    """The same for failures of one kind. Empty unless it failed."""
    excuse: str = ""
    """Why the failure shows no fault, if it does not."""


class Trials:
    """Runs the points of one space in the place of one job. Only `alone` asks the arbiter."""

    def __init__(self, runner: Runner, job: Job, space: Space) -> None:
        self.runner, self.job, self.space = runner, job, space
        self._pair = replace(job.sides, arbiter=None)
        self.explaining: dict[Difference, None] = {}
        """The known differences that explained a failure, in order."""

    def _job(self, point: Point) -> Job:
        case = self.space.build(point)
        return Job(Entry(case_id(case), case.op, render_case(case), case=case), self._pair, self.job.file)

    def run(self, point: Point, job: Job | None = None, upcoming: Sequence[Job] = ()) -> Trial:
        seen: list[_Seen] = []
        result = self.runner.run(job or self._job(point), upcoming, lambda bench: seen.append(_see(bench)))
        self.explaining |= dict.fromkeys(result.explaining)
        if not result.verdict.outcome.fails:
            return Trial(point, result)
        excuse = self._excuse(point, result.verdict, seen[0] if seen else _Seen())
        return Trial(point, result, _cause(point, result), excuse)

    def each(self, points: Sequence[Point]) -> Iterator[Trial]:
        jobs = list(map(self._job, points))
        for at, (point, job) in enumerate(zip(points, jobs, strict=True), 1):
            yield self.run(point, job, jobs[at : at + AHEAD])

    def alone(self, point: Point) -> Trial:
        """In fresh workers, so that nothing which ran before has a part in the result."""
        self.run(point)  # Also brings in whatever was queued.
        for worker in self.runner.pool.workers(self._pair).values():
            worker.restart()
        return self.run(point, replace(self._job(point), sides=self.job.sides))

    def _excuse(self, point: Point, verdict: Verdict, seen: _Seen) -> str:
        if verdict.outcome is Outcome.INVALID or (seen.refused - {verdict.side}):
            return "the call is not valid"
        start = self.space.start
        retyped = [spec.dtype for spec in point.tensors] != [spec.dtype for spec in start.tensors]
        if verdict.outcome is Outcome.MISMATCH:
            op = self.space.op
            terms = (
                _rounding_of_inputs(point, least=float(op.traits.cancels))
                if op.traits.cancels or not op.traits.elementwise
                else 0.0
            )
            return _excuse_mismatch(verdict, seen, terms, retyped=retyped)
        if verdict.outcome is not Outcome.ERROR or verdict.side is None:
            return ""
        side = self.job.sides.by_role()[verdict.side]
        reshaped = [spec.shape for spec in point.tensors] != [spec.shape for spec in start.tensors]
        mapped = self.space.op.mapping(side.name, side.framework).kind in ("adapter", "formula")
        if mapped and (retyped or reshaped):
            return "the mapping raised"
        changed = retyped or point.options != start.options
        if seen.refused and (changed or verdict.side == REFERENCE or _CHECKED.search(verdict.reason)):
            return "one side declines the call"
        return "one side has no gradient for the dtype" if retyped else ""


@dataclass(frozen=True, slots=True)
class _Seen:
    refused: frozenset[str] = frozenset()
    """The sides that raised in the forward pass."""
    finite: bool = True
    """Whether all of the reference's outputs are."""


def _see(bench: CaseBench) -> _Seen:
    replies = {side: bench.run(side) for side in SIDES if side in bench.names}
    refused = frozenset(
        side
        for side, reply in replies.items()
        if reply.failure and (reply.failure.kind, reply.failure.stage) == ("error", "forward")
    )
    outputs = replies[REFERENCE].outputs if REFERENCE in replies else ()
    results = [each for each in outputs if each.compare == "value" and not each.name.startswith("grad.")]
    if not any(each.name.startswith("grad.") for each in outputs):
        return _Seen(refused)
    return _Seen(refused, all(np.isfinite(bench.values(each)).all() for each in results))


def first_failed(verdict: Verdict) -> TensorVerdict:
    """A wrong output spoils its gradients, so outputs come first."""
    return min(
        (each for each in verdict.tensors if not each.passed), key=lambda t: t.name.startswith("grad.")
    )


def _gap(tensor: TensorVerdict) -> float:
    """The worst element's relative error. Infinite where that is no measure."""
    place = tensor.location
    if place is None or not DTYPES[tensor.dtype].inexact or not all(map(cmath.isfinite, (place.a, place.b))):
        return cmath.inf
    return abs(place.a / 4 - place.b / 4) / (max(abs(place.a / 4), abs(place.b / 4)) or 1)


def _rounding_of_inputs(point: Point, least: float) -> float:
    """What is left where terms as large as the inputs, or as `least`, cancel."""
    sizes = (
        max(abs(value), least) * spec.dtype.eps
        for spec in point.tensors
        if spec.dtype.kind == "float" and spec.dtype.mantissa_bits in _NOISE
        for value in spec.elements or ()
    )
    return _ULPS * max(filter(math.isfinite, sizes), default=0.0)


def _excuse_mismatch(verdict: Verdict, seen: _Seen, terms: float, *, retyped: bool) -> str:
    tensor = first_failed(verdict)
    if retyped and tensor.problem.startswith("dtype "):
        return "the result type for another dtype is a convention"
    if tensor.name.startswith("grad.") and (place := tensor.location):
        singular = not any(map(cmath.isfinite, (place.a, place.b)))
        if singular or not seen.finite or any(map(_NO_SLOPE.match, verdict.evidence)):
            return "there is no derivative"
    if tensor.rule != "default" or not tensor.metrics or tensor.metrics.misplaced:
        return ""
    near = _gap(tensor) <= _NOISE.get(DTYPES[tensor.dtype].mantissa_bits, 0.25)
    terms = max(terms, _ULPS * underflow_of(DTYPES[tensor.dtype]))  # XLA flushes subnormals on the way too.
    return "rounding explains it" if near or tensor.metrics.max_abs <= terms else ""


def _cause(point: Point, result: Result) -> str:
    verdict, sides = result.verdict, result.job.sides.by_role()
    if verdict.outcome is not Outcome.MISMATCH or verdict.cause == "not repeatable":
        return verdict.cause or verdict.outcome.value
    tensor = first_failed(verdict)
    name, place = "gradient" if tensor.name.startswith("grad.") else "output", tensor.location
    if place is None:
        return f"{name}: {tensor.rule}"
    if any(not spec.size for spec in point.tensors):
        return f"{name}: values, for an empty input"
    odd = [sides[s].name for s, x in ((TARGET, place.a), (REFERENCE, place.b)) if cmath.isnan(x)] or [
        sides[s].name for s, x in ((TARGET, place.a), (REFERENCE, place.b)) if cmath.isinf(x)
    ]
    if tensor.metrics and tensor.metrics.misplaced and odd:
        return f"{name}: NaN or inf from {odd[0]}"
    kind = DTYPES[tensor.dtype].kind
    if kind != "int" and kind != "bool" and max(abs(place.a / 2), abs(place.b / 2)) < _SMALL:
        return f"{name}: small values"
    return f"{name}: {'last digits' if _gap(tensor) < _DIGITS else f'{kind} values'}"
