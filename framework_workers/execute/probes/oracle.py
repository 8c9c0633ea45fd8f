"""What only the oracle is asked: how far rounding the inputs can move a result, and the right value of one element."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from framework_workers.execute.call import Call
from framework_workers.execute.probes.nudging import Nudger, float_arrays, float_results, in_first_that_runs
from framework_workers.execute.probes.reruns import unit_cotangents
from framework_workers.execute.replies import Answer, TensorKind
from framework_workers.execute.results import Results, Value
from framework_workers.spec.dtypes import FLOAT64, coarsest

_LEAST_STEP = 2.0**-44
"""The runs are rounded to float64, in which a shorter step would hardly show."""
_AT_ZERO = 1e-6
_WORK_IN_BLAME = 3e6
"""Nobody asked for the oracle there, so it takes on less."""


def _rounding(call: Call) -> float:
    return coarsest(each.spec.dtype for each in call.inputs).eps


def condition(call: Call) -> Results:
    """Each element's size times 1 plus its condition number. That is infinite for an element with no answer."""
    backend, plain = call.backend, float_results(call.run())
    movements = in_first_that_runs(call, (FLOAT64, None), _movements).values
    scales = {}
    for name, value in plain.items():
        values = value.values(backend)
        scale = np.where(np.isfinite(values), np.abs(values), 0.0)
        if name in movements and movements[name].shape == value.shape:
            scale = np.minimum(scale + movements[name].data, FLOAT64.highest)
        scales[name] = Value.of_array(np.where(_unanswered(call, value), math.inf, scale))
    return Results(scales)


def _unanswered(call: Call, value: Value) -> np.ndarray:
    """A view keeps no record of which NaN was which."""
    backend: Any = call.backend
    return backend.unanswered(value.data) if backend.is_tensor(value.data) else np.isnan(value.data)


def _movements(call: Call) -> Results:
    """How far each element moves for a relative change of 1 in every input and cotangent.

    Each line has two steps on one side of the inputs, and the shorter movement counts: a jump lies in only one.
    """
    nudger, step = Nudger(call, cotangents=True, is_firm=True), max(_rounding(call), _LEAST_STEP)
    centre = float_arrays(call, call.run())
    movements = {name: np.zeros(values.shape) for name, values in centre.items()}
    # With several inputs, their movements may cancel by chance in one direction.
    has_one_input = call.callee.operation.traits.elementwise and len(nudger.inputs) == 1
    for line in range(0 if not nudger.inputs else 2 if has_one_input else 4):
        signed = -step if line % 2 else step
        direction = 0 if has_one_input else line
        near, far = (float_arrays(call, nudger.run(direction, steps * signed)) for steps in (1, 2))
        for name, values in centre.items():
            if all(name in each and each[name].shape == values.shape for each in (near, far)):
                moved = np.minimum(np.abs(near[name] - values), np.abs(far[name] - near[name]))
                moved = np.where(np.isfinite(moved), np.minimum(moved / step, FLOAT64.highest), 0.0)
                movements[name] = np.maximum(movements[name], moved)
    return Results({name: Value.of_array(values) for name, values in movements.items()})


def answer(
    call: Call, name: str, shape: tuple[int, ...], index: int, nearby: bool, is_pointwise: bool
) -> Results:
    """One element of the result that has this name and shape. `nearby` costs four more runs, and gives its spread."""
    backend: Any = call.backend
    shape, place = tuple(shape), np.unravel_index(index, shape)
    if is_pointwise:
        call.restrict(shape, place)
        shape, place = (1,) * len(shape), (0,) * len(shape)
    with backend.limited_to(_WORK_IN_BLAME):
        results = call.run(gradients=name.startswith("grad."))
        found = results.values.get(name)
        if found is None or found.shape != shape or not found.compare.by_element:
            return Results(failure=results.failure)
        element = _element(found, place)
        if found.dtype.inexact and _unanswered(call, element).item():
            return Results()
        value = element.values(backend).item()
        slope = None
        if is_pointwise and _is_one_slope(results, found):
            slope = unit_cotangents(call).values[name].values(backend)[place].item()
        spread = _spread(call, name, place) if nearby and found.dtype.inexact else 0.0
    return Results(figures=Answer(value, spread, slope))


def _element(value: Value, place: tuple[Any, ...]) -> Value:
    """Rounding all the oracle's elements would cost as much as computing them."""
    if not place:
        return value
    index = tuple(slice(at, at + 1) for at in map(int, place))
    return replace(value, data=value.data[index], shape=(1,) * len(place))


def _is_one_slope(results: Results, found: Value) -> bool:
    """Whether it is the gradient of one real number."""
    outputs = [each for each in results.values.values() if each.kind is TensorKind.OUTPUT]
    is_real = all(each.dtype.kind == "float" for each in (found, *outputs))
    is_one_number = sum(math.prod(each.shape) for each in outputs) == 1
    return found.kind is TensorKind.GRADIENT and is_real and is_one_number


def _spread(call: Call, name: str, place: tuple[Any, ...]) -> float:
    step = max(_rounding(call), 8 * FLOAT64.eps)
    call.widen()
    nudger = Nudger(call, cotangents=True, at_zero=_AT_ZERO, is_firm=True)
    around = [nudger.run(line // 2, -step if line % 2 else step) for line in range(4)]
    values = np.array(
        [_element(float_results(each)[name], place).values(call.backend).item() for each in around]
    )
    gaps = np.abs(values[:, None] - values) / 2
    return float(gaps.max(where=np.isfinite(gaps), initial=0.0))
