"""One element of a gradient by finite differences."""

from __future__ import annotations

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute.call import Call
from framework_workers.execute.probes.nudging import float_arrays, largest_finite
from framework_workers.execute.probes.reruns import unviewed
from framework_workers.execute.replies import Slopes, TensorKind
from framework_workers.execute.results import Results
from framework_workers.spec.dtypes import FLOAT64
from framework_workers.views import View

_ROUNDINGS = 8
"""How many roundings an output and its weight may put into a difference."""


def slopes(call: Call, name: str, index: int) -> Results:
    """From the left and from the right, in float64."""
    call.widen()
    source = next((each for each in call.inputs if each.gradient_name == name), None)
    at_centre = unviewed(call)
    outputs = {key: value for key, value in at_centre.values.items() if value.kind is TensorKind.OUTPUT}
    view = call.view_of(outputs) or View({}, {})
    if source is None or view.direction(np.zeros_like(source.stored)) is None:
        return Results(figures=Slopes(()))
    view.weights = {
        key: decode(call.cotangent(key, each), each.dtype)
        for key, each in call.differentiable(outputs).items()
    }
    weights = view.cotangents(dict(view.weights))
    centre, original = float_arrays(call, at_centre), source.stored
    length = 1e-5 * max(abs(original.flat[index]), 0.1)
    found, largest_changed = [0j, 0j], 0.0
    for direction in (1, 1j) if source.dtype.kind == "complex" else (1,):
        for side, step in enumerate((-length, length)):
            change = np.zeros_like(original)
            change.flat[index] = step * direction
            source.stored = np.asarray(original + view.direction(change))
            moved = float_arrays(call, unviewed(call))
            for key, weight in weights.items():
                same = (moved[key] == centre[key]) | (np.isnan(moved[key]) & np.isnan(centre[key]))
                rise = np.vdot(weight, np.where(same, 0, moved[key] - centre[key])).real
                found[side] += complex(direction * rise / step)
                # Where nothing moved, any of the outputs may have hidden the change in its rounding.
                largest_changed = max(
                    largest_changed, largest_finite(centre[key] if same.all() else centre[key][~same])
                )
    return Results(figures=Slopes(tuple(found), float(_ROUNDINGS * FLOAT64.eps * largest_changed / length)))
