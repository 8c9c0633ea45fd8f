"""Finds an axis along which a large case falls into independent pieces, such as its batch.

Nothing is known of the op. An axis counts if a side, given just a short range of it, gives that range of its result.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

from framework_workers.execute.replies import Output, Probe, Reply
from framework_workers.spec import TensorSpec
from framework_workers.spec.pieces import Part, Piece
from framework_workers.spec.stats import IntStats
from pytest_tensorspec.config.sides import REFERENCE, TARGET, Side
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.runs import CaseRun, LargeCaseRun
from pytest_tensorspec.judge.tolerances import WORST, budget_for

_AIMED_AT = 1 << 20
_LARGEST = 1 << 24
"""These two are the elements in a piece of the largest tensor."""
_MOST_STRETCHES = 1 << 16
_MOST_TRIES = 6

Axes = tuple[int | None, ...]


@dataclass(frozen=True, slots=True)
class Cut:
    """One way to cut a case into pieces of one size, as it shows in one result."""

    sample: Piece
    of_sample: Part

    @property
    def width(self) -> int:
        return self.sample.stop - self.sample.start

    def pieces(self) -> list[Piece]:
        return [self._from(start) for start in range(0, self.sample.length, self.width)]

    def holding(self, index: int) -> Piece:
        """The piece that gives the result's element at that row-major index."""
        part = self.of_sample
        length = part.whole[part.axis]
        position = index // part.stride % length * self.sample.length // length
        return self._from(position - position % self.width)

    def part(self, piece: Piece) -> Part:
        part = piece.of_result(self.of_sample.whole, self.of_sample.shape)
        assert part is not None
        return part

    def _from(self, start: int) -> Piece:
        start = min(start, self.sample.length - self.width)  # The last one overlaps the one before.
        return self.sample._replace(start=start, stop=start + self.width)


def find_cut(run: LargeCaseRun, a: Output, b: Output, criteria: Criteria) -> Cut | None:
    """For the target's result `a` and the reference's `b`. Either side may show it, since either may be wrong."""
    for piece in trial_pieces(run, criteria):
        for side, whole in ((REFERENCE, b), (TARGET, a)):
            own = result_in(run, side, piece, whole.name)
            part = piece.of_result(whole.shape, own.shape) if own else None
            if own is None or part is None or math.prod(part.whole[: part.axis]) > _MOST_STRETCHES:
                break
            if own.stored_as is whole.stored_as and are_alike(run, run.part(whole, part), own):
                values = run.values(own)  # If all are equal, any axis would have given them.
                if criteria.traits.elementwise or (values != values.flat[0]).any():
                    return Cut(piece, part)
    return None


def result_in(run: CaseRun, side: Side, piece: Piece, name: str) -> Output | None:
    """What a side gives when it runs only that piece."""
    outputs = run.reply(side, piece=piece).outputs
    return next((each for each in outputs if each.name == name and each.compare.by_element), None)


def are_alike(run: CaseRun, first: Output, second: Output) -> bool:
    """Whether two results of one kernel differ by no more than its taking another path for another size."""
    metrics = run.measure(first, second, 0.0)
    unit = budget_for(first.dtype, _LARGEST).unit if first.dtype.inexact else 0.0
    return not (metrics.misplaced or metrics.all_nan) and metrics.max_abs <= WORST * unit * metrics.peak


def trial_pieces(run: CaseRun, criteria: Criteria) -> list[Piece]:
    """The second piece along each likely axis. In the first, a running sum would seem to need nothing before it."""
    results = [each for each in run.reply(REFERENCE).outputs if each.compare.has_data]
    outputs, found = tuple((each.name, each.shape) for each in results), []
    for axes, length in dict.fromkeys(_likely_axes(criteria.inputs)):
        cut = [(spec, axis) for spec, axis in zip(criteria.inputs, axes, strict=True) if axis is not None]
        largest = max(math.prod(each.shape) for each in (*(spec for spec, _ in cut), *results))
        width = min(max(_AIMED_AT * length // largest, 1), length // 2)
        uncut = sum(spec.size for spec in criteria.inputs) - sum(spec.size for spec, _ in cut)
        stretches = max(math.prod(spec.shape[:axis]) for spec, axis in cut)
        is_small = max(largest * width // length, uncut) <= _LARGEST and stretches <= _MOST_STRETCHES
        if is_small and (criteria.traits.elementwise or not _may_be_indexed(criteria.inputs, length, width)):
            found.append(Piece(axes, length, width, 2 * width, outputs))
    return found[:_MOST_TRIES]


def _likely_axes(inputs: Sequence[TensorSpec]) -> Iterator[tuple[Axes, int]]:
    """Each axis of the largest inputs, from the longest. Other inputs that have that length may be cut with it."""
    for lead in sorted(range(len(inputs)), key=lambda at: -inputs[at].size)[:2]:
        shape = inputs[lead].shape
        for axis in sorted(range(len(shape)), key=lambda axis: -shape[axis]):
            if (length := shape[axis]) < 2:
                break
            as_broadcast = [len(spec.shape) - len(shape) + axis for spec in inputs]
            as_batches = [axis] * len(inputs)
            anywhere = [spec.shape.index(length) if length in spec.shape else -1 for spec in inputs]
            for places in (as_broadcast, as_batches, anywhere, [-1] * len(inputs)):
                places[lead] = axis
                pairs = zip(inputs, places, strict=True)
                yield (
                    tuple(at if 0 <= at < s.ndim and s.shape[at] == length else None for s, at in pairs),
                    length,
                )


def _may_be_indexed(inputs: Sequence[TensorSpec], length: int, width: int) -> bool:
    """Whether an integer input may hold positions on an axis of that length. In a piece they would lie outside."""
    for spec in inputs:
        if spec.elements is not None and spec.dtype.kind == "int":
            if max(map(abs, spec.elements), default=0) >= width:
                return True
        elif isinstance(spec.constraints, IntStats) and (spec.constraints.high or 0) >= length - 1:
            return True
    return False


class _InPiece:
    """The run as it would be if the piece were the case. Its plain results are parts of the whole case's."""

    def __init__(self, run: LargeCaseRun, piece: Piece) -> None:
        self._run, self._piece = run, piece

    def __getattr__(self, name: str) -> Any:
        return getattr(self._run, name)

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        self._run.ask_ahead(side, probe, **options, piece=self._piece)

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        run, piece = self._run, self._piece
        if probe is not Probe.PLAIN or side not in (TARGET, REFERENCE):
            return run.reply(side, probe, **options, piece=piece)
        wholes, parts = {each.name: each for each in run.reply(side).outputs}, []
        for own in run.reply(REFERENCE, piece=piece).outputs:
            whole = wholes.get(own.name)
            if whole and whole.compare.has_data and (part := piece.of_result(whole.shape, own.shape)):
                parts.append(run.part(whole, part))
        return Reply(tuple(parts))


def in_piece(run: LargeCaseRun, criteria: Criteria, piece: Piece) -> tuple[CaseRun, Criteria]:
    inputs = []
    for position, spec in enumerate(criteria.inputs):
        part = piece.of_input(position, spec.shape)
        inputs.append(replace(spec, shape=part.shape) if part else spec)
    oracle = criteria.oracle and criteria.oracle.in_piece(piece)
    return cast(CaseRun, _InPiece(run, piece)), replace(
        criteria, inputs=inputs, oracle=oracle, is_large=False
    )
