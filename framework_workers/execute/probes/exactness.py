"""Finds the results that leave no room for rounding: copies of the inputs, and whole numbers."""

from __future__ import annotations

import math

import numpy as np

from framework_workers.execute.call import Call
from framework_workers.execute.probes.nudging import Nudger, float_results, in_first_that_runs, step_for
from framework_workers.execute.replies import Exact, Exactness, TensorKind
from framework_workers.execute.results import Results, Value
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, coarsest

_DIRECTIONS = 2
"""A computed number may equal one of many inputs by chance, but hardly twice."""
_HEAD = 256
_LARGEST_WHOLE = 2.0**22
"""Soon after this, every float32 is a whole number."""


def exactness(call: Call) -> Results:
    """The inputs are nudged to numbers with many digits, which arithmetic does not give back."""
    return in_first_that_runs(call, (FLOAT64, FLOAT32), _exactness)


def _exactness(call: Call) -> Results:
    nudger, centre = Nudger(call, cotangents=True), float_results(call.run())
    # float32 must hold the nudged inputs, so that they survive a reference that casts them.
    narrow = coarsest(each.spec.dtype for each in call.inputs).mantissa_bits <= FLOAT32.mantissa_bits
    candidates = {
        name for name, value in centre.items() if value.dtype.mantissa_bits >= FLOAT32.mantissa_bits
    }
    found: dict[str, Exact] = {}
    for direction in range(_DIRECTIONS if nudger.inputs else 1):
        moved = float_results(
            nudger.run(direction, step_for(FLOAT32), rounded_to=FLOAT32 if narrow else None)
        )
        kinds = {
            name: _kind(call, centre[name], moved[name], nudger.last_moved)
            for name in candidates & set(moved)
        }
        found = {name: kind for name, kind in kinds.items() if kind}
        candidates = set(found)
        if not candidates:
            break
    # The gradient of a sum copies its cotangent, but a sound kernel may reach that by arithmetic.
    if not all(name in found for name, value in centre.items() if value.kind is TensorKind.OUTPUT):
        found = {name: kind for name, kind in found.items() if centre[name].kind is not TensorKind.GRADIENT}
    return Results(figures=Exactness(found))


def _kind(call: Call, centre: Value, moved: Value, sources: list[np.ndarray]) -> Exact | None:
    if centre.shape != moved.shape:
        return None
    # Most results are ruled out by one element, without being fetched whole.
    for number in _changed(_reals(call, centre, _HEAD), _reals(call, moved, _HEAD))[:1]:
        if not any((np.abs(source) == number).any() for source in sources):
            return None
    after = _reals(call, moved)
    changed = _changed(_reals(call, centre), after)
    if not changed.size:
        return Exact.WHOLE if _is_whole(after).all() else None
    return Exact.COPIED if sources and np.isin(changed, np.abs(np.concatenate(sources))).all() else None


def _reals(call: Call, value: Value, most: int | None = None) -> np.ndarray:
    if (
        most
        and math.prod(value.shape) > max(call.largest_on_host, most)
        and call.backend.is_tensor(value.data)
    ):
        value = Value.of_tensor(value.data.reshape((-1,))[:most], call.backend)
    return value.values(call.backend).reshape(-1)[:most].view(np.float64)


def _is_whole(values: np.ndarray) -> np.ndarray:
    return ~np.isfinite(values) | ((values == np.floor(values)) & (np.abs(values) < _LARGEST_WHOLE))


def _changed(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """The sizes of the numbers that followed the nudge, apart from whole ones."""
    return np.abs(after[(after != before) & ~_is_whole(after)])
