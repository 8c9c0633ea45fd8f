"""The course of the error along a model: where two dumps first part, and how it goes on from there."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from framework_workers.execute.replies import TensorKind
from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.plots import Axis, Point, Series, plot
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import inert
from pytest_tensorspec.runtime.saved.names import RANK
from pytest_tensorspec.runtime.saved.pairing import Order

_NEXT, _SPREAD = 3, 6
"""The table of growth has the first difference and those right after it, and some that are spread over the rest."""
_RANKS_SHOWN = 8
_JUMP = 4
"""A rise by this factor is taken for a fault. Rounding alone was seen to double the error in one step."""
_LARGEST_ERROR = 2.0
"""That of a tensor against its negative. A misplaced NaN counts as this, so that it outranks no earlier fault."""
_POSITIONS = {
    Order.EXECUTION: "tensors, in the order of execution",
    Order.STORED: "tensors, as they are stored",
    Order.NATURAL: "tensors, in the natural order of their names",
}


class _Measured(NamedTuple):
    position: int
    label: str
    error: float
    fails: bool
    is_gradient: bool
    roundoff: float
    noise: float | None


class _Rise(NamedTuple):
    factor: float
    """By which the error exceeds all before it, and also that of merely rounding the tensor."""
    largest_before: float
    tensor: _Measured

    def __str__(self) -> str:
        before = f"at most {self.largest_before:.2g}" if self.largest_before else "0"
        return f"{self.tensor.label}, where the error goes from {before} to {self.tensor.error:.2g}"


class _Failure(NamedTuple):
    position: int
    label: str
    reason: str


class Course:
    """It takes the records of `tensorspec compare` in their order, and keeps only a name and a figure of each."""

    def __init__(self) -> None:
        self.count = 0
        self.order = Order.NATURAL
        self._measured: list[_Measured] = []
        self._first: _Failure | None = None
        self._first_measured: _Failure | None = None
        self._first_by_rank: dict[str, str] = {}
        self._unread_before = 0
        self._doubted: list[str] = []

    def add(self, record: Record) -> None:
        if (dump := record.dump) is None:
            return
        self.count, self.order = self.count + 1, dump.order
        fails = record.outcome is Outcome.MISMATCH
        self._unread_before += record.outcome is Outcome.INVALID and not self._first
        if record.notes and not fails:
            self._doubted.append(record.case)
        if dump.error is not None:
            is_gradient = record.tensors[0].kind is TensorKind.GRADIENT
            roundoff = dump.roundoff or FLOAT64.roundoff
            self._measured.append(
                _Measured(
                    self.count, record.case, float(dump.error), fails, is_gradient, roundoff, dump.noise
                )
            )
        if fails:
            failure = _Failure(self.count, record.case, record.reason or "")
            self._first = self._first or failure
            self._first_measured = self._first_measured or (failure if dump.error else None)
            self._first_by_rank.setdefault(dump.fields.get(RANK, ""), record.case)

    def lines(self) -> list[str]:
        origin = self._other_origin()
        lead = [f"likely origin: {origin}"] if origin else []
        return list(map(inert, [*lead, *self._first_lines(), *self._landmarks(), *self._growth()]))

    def _other_origin(self) -> _Rise | None:
        """A jump of the error at another tensor than the first that fails.

        A fault may stay within the rule until later layers magnify it, and rounding may break the rule before it.
        """
        rise = self._sharpest_rise() if self._has_course() else None
        if rise is None or rise.factor < _JUMP:
            return None
        return (
            None if self._first_measured and self._first_measured.position == rise.tensor.position else rise
        )

    def _has_course(self) -> bool:
        """Tensors that all agree, and whose order is unknown, are most likely no run of a model."""
        return self.count > 1 and (self.order is not Order.NATURAL or self._first is not None)

    def _first_lines(self) -> Iterator[str]:
        if (first := self._first) is None:
            return
        yield f"first difference: {first.label}: {first.reason}"
        if self._first_measured not in (None, first):
            yield f"first in values: {self._first_measured.label}: {self._first_measured.reason}"
        if len(self._first_by_rank) > 1:
            yield f"first in each rank: {', '.join(list(self._first_by_rank.values())[:_RANKS_SHOWN])}"
        if self._unread_before:
            yield f"warning: {self._unread_before} earlier tensor(s) could not be compared"
        if self.order is Order.NATURAL and self.count > 1:
            yield "the order is that of the names, since the files do not tell the order of execution"

    def _landmarks(self) -> Iterator[str]:
        """They need no rule, so they can point to a fault that stays within what rounding may explain."""
        if self._doubted:
            yield f"warning: {len(self._doubted)} agreement(s) prove nothing, first {self._doubted[0]}; see its note"
        unequal = [each for each in self._measured if each.error]
        if not unequal or not self._has_course():
            return
        first, equal = unequal[0], self._measured.index(unequal[0])
        yield f"first unequal: {first.label}, with an error of {first.error:.2g}, after {equal} equal tensor(s)"
        rise = self._sharpest_rise()
        if rise and 1 < rise.factor < _JUMP:
            yield f"sharpest rise: {rise}"
            yield "that is no jump, so it may be rounding that adds up; --noise can tell a fault from that"
        largest = max(unequal, key=lambda each: each.error)
        yield f"largest error: {largest.label}, {largest.error:.2g}"

    def _sharpest_rise(self) -> _Rise | None:
        """None where a third run has shown the noise, since there is then no need to guess."""
        if any(each.noise for each in self._measured):
            return None
        rises, largest = list[_Rise](), 0.0
        for each in self._measured:
            error = min(each.error, _LARGEST_ERROR)
            if error > largest:
                # Rounding errs by about half of its largest error.
                rises.append(_Rise(error / max(largest, each.roundoff / 2), largest, each))
                largest = error
        return max(rises, key=lambda rise: rise.factor) if rises else None

    def _growth(self) -> Iterator[str]:
        start = self._first_measured.position if self._first_measured else math.inf
        rest = [each for each in self._measured if each.position >= start]
        if len(rest) < 2:
            return
        failed = sum(each.fails for each in rest)
        yield f"error from the first difference on, where {failed} of {len(rest)} tensors differ:"
        spread = (round(part * (len(rest) - 1) / _SPREAD) for part in range(_SPREAD + 1))
        for at in sorted({*range(min(_NEXT, len(rest))), *spread}):
            yield f"  {rest[at].error:8.2g}  {rest[at].label}"

    def picture(self) -> str:
        """As SVG, or empty where nothing was measured."""
        if not self._measured:
            return ""
        origin = self._other_origin()
        marked = origin.tensor if origin else self._first_measured
        points: dict[bool, list[Point]] = {False: [], True: []}
        for each in self._measured:
            caption = each.label if marked and each.position == marked.position else ""
            tip = f"{each.label}: {each.error:.2g}"
            points[each.is_gradient].append(Point(each.position, each.error, tip, each.fails, caption))
        noise = [Point(each.position, each.noise) for each in self._measured if each.noise]
        series = [
            Series("values", points[False], is_joined=True),
            Series("gradients", points[True], is_joined=True),
            Series("noise", noise, is_joined=True),
        ]
        return plot(series, Axis(_POSITIONS[self.order], is_log=False), Axis("relative error"))
