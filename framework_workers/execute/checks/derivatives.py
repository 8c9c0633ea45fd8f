"""Directional derivatives, by finite differences and by each of the framework's modes.

The function is the op for a first derivative, and its gradient for a second. Its results are weighted and summed.
A result that has no derivative along the direction gets no weight, so a kink excuses only the elements that it touches.
"""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from framework_workers.datagen.storage import encode
from framework_workers.execute.call import Call, CallFailed
from framework_workers.execute.checks.differences import Slopes, slopes_along, where_additive
from framework_workers.execute.checks.directions import Course, course_of, courses_of
from framework_workers.execute.checks.functions import Arrays, Op, flat, inner
from framework_workers.execute.checks.readings import (
    SECOND_ORDER,
    Derivatives,
    Mode,
    NotApplicable,
    Reading,
    Structure,
)
from framework_workers.execute.inputs import Input
from framework_workers.execute.probes.nudging import in_first_that_runs
from framework_workers.execute.replies import Stage
from framework_workers.execute.results import Results, Value
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, coarsest

_SPLITS = 6
"""So many times a direction is split in two, to see whether slopes add up."""
_ASIDE = 2.0**-6
_LEAST_ERROR = 1 << 16
"""Roundings of 1. A formula such as `1 + erf(x)` may have cancelled to a constant that shows no noise."""


class _Measured(NamedTuple):
    source: Input
    direction: np.ndarray
    weights: Arrays
    reading: Reading


def derivatives(
    call: Call,
    modes: tuple[Mode, ...],
    structure: Structure,
    takes_float64: bool,
    thorough: bool,
    aside: bool,
    shown: int | None = None,
) -> Results:
    """The modes are of one order. `thorough` also looks for ties. `aside` first moves the inputs a little.

    `shown` is the position of a reading whose `direction.INPUT`, `weights.NAME` and `cotangents.NAME` are returned.
    """

    def probe(call: Call) -> Results:
        try:
            op = Op(call)
            if op.wanted and op.results:
                op.gradients()  # The backward pass, too, must take this precision.
        except Exception as error:
            raise CallFailed(call.failure(error, Stage.FORWARD)) from None
        view = call.view_of(op.outputs)
        if not (op.wanted and op.results) or (view and not view.keeps_gradients):
            return Results(figures=NotApplicable())
        measurement = _Measurement(op, structure, modes, aside=aside)
        figures = measurement.take(thorough=thorough)
        return Results({} if shown is None else measurement.vectors(shown), figures=figures)

    for each in call.inputs:
        if each.layout and each.layout.may_overlap:  # Its elements could not move one by one.
            each.layout = None
    return in_first_that_runs(call, (FLOAT64, FLOAT32) if takes_float64 else (FLOAT32,), probe)


class _Measurement:
    def __init__(self, op: Op, structure: Structure, modes: tuple[Mode, ...], *, aside: bool) -> None:
        self.op, self.call, self.structure, self.modes = op, op.call, structure, modes
        self.is_second = modes[0] in SECOND_ORDER
        self.precision = coarsest(each.dtype for each in (*op.wanted, *op.results.values()))
        for each in op.wanted if aside else ():
            direction = course_of(self.call, each, structure, moves_zeros=True).draw(f"{self.call.key}/aside")
            each.stored = encode(np.asarray(each.values + _ASIDE * direction), each.dtype)
        self.centre, self._measured = self._results(), list[_Measured]()
        self.is_smooth = all(
            course_of(self.call, each, structure, moves_zeros=True).lengths.all() for each in op.wanted
        )

    def take(self, *, thorough: bool) -> Derivatives:
        measured, lacking = [], {}
        if self.centre and self.precision.mantissa_bits >= FLOAT32.mantissa_bits:
            courses = [c for each in self.op.wanted for c in courses_of(self.call, each, self.structure)]
            measured = list(filter(None, map(partial(self._along, thorough=thorough), courses)))
        # One mode after the other, since a compiling backend keeps only its last function.
        for mode in self.modes:
            try:
                found = [self.op.derivative(mode, e.weights, e.source, e.direction) for e in measured]
            except Exception as error:
                lacking[mode.value] = self.call.failure(error, Stage.BACKWARD).message
                continue
            for each, value in zip(measured, found, strict=True):
                if value is not None:
                    each.reading.by_mode[mode.value] = value
        self._measured = measured
        return Derivatives(tuple(each.reading for each in measured), self.precision, self.is_smooth, lacking)

    def vectors(self, position: int) -> dict[str, Value]:
        """What a script needs to take that reading again."""
        source, direction, weights, _ = self._measured[position]
        dtypes = {each.name: each.dtype for each in self.op.wanted}
        dtypes |= {name: each.dtype for name, each in self.op.results.items()}
        groups = {"direction": {source.name: direction}, "weights": weights, "cotangents": self.op.cotangents}
        return {
            f"{group}.{name}": Value.of_array(np.array(each, order="C"), dtypes[name])
            for group, arrays in groups.items()
            for name, each in arrays.items()
        }

    def _results(self) -> Arrays:
        return self.op.gradients() if self.is_second else self.op.values()

    def _slopes(self, source: Input, direction: np.ndarray) -> Slopes:
        centre, stored, values = flat(self.centre), source.stored, source.values
        shapes = {name: each.shape for name, each in self.centre.items()}

        def line(step: float) -> np.ndarray:
            source.stored = encode(np.asarray(values + step * direction), source.dtype)
            try:
                moved = self._results()
            except Exception:  # The step has left the op's domain.
                moved = {}
            finally:
                source.stored = stored
            has_shapes = {name: each.shape for name, each in moved.items()} == shapes
            return flat(moved) if has_shapes else np.full_like(centre, np.nan)

        return slopes_along(line, centre, self.precision)

    def _weights(self, course: Course) -> Arrays:
        """A gradient's weights are a second direction, and must keep what the first one keeps."""
        if not self.is_second:
            return self.op.cotangents
        courses = [
            course_of(self.call, each, self.structure, moves_zeros=course.moves_zeros)
            for each in self.op.wanted
            if each.name in self.centre
        ]
        return {each.source.name: each.draw(f"{self.call.key}/weights") for each in courses}

    def _along(self, course: Course, *, thorough: bool) -> _Measured | None:
        """None where no result has a slope."""
        source, key = course.source, self.call.key
        direction = course.draw(f"{key}/direction")
        slopes = self._slopes(source, direction)
        for split in range(_SPLITS if thorough else 0):
            part = course.draw(f"{key}/split/{split}")
            slopes = where_additive(
                slopes, self._slopes(source, part), self._slopes(source, direction - part)
            )
        is_smooth = np.isfinite(slopes.errors)
        self.is_smooth &= bool(is_smooth.all())
        drawn = self._weights(course)
        ends = np.cumsum([each.size for each in drawn.values()])
        weights = {
            name: np.where(mask.reshape(each.shape), each, 0)
            for (name, each), mask in zip(drawn.items(), np.split(is_smooth, ends[:-1]), strict=True)
        }
        if not (weight := flat(weights)).any():
            return None
        floor = _LEAST_ERROR * FLOAT64.eps * min(float(course.lengths.max()), 1.0)
        reading = Reading(
            source.name,
            slope=inner(weight, slopes.values),
            error=inner(np.abs(weight), slopes.errors + floor),
            size=float(np.linalg.norm(weight * slopes.values)),
            by_mode={},
        )
        return _Measured(source, direction, weights, reading)
