"""Probes for places where an op has no single gradient."""

from __future__ import annotations

import numpy as np

from framework_workers.execute.call import Call
from framework_workers.execute.inputs import Input
from framework_workers.execute.probes.nudging import (
    Nudger,
    float_arrays,
    in_first_that_runs,
    largest_finite,
    step_for,
)
from framework_workers.execute.results import Results, Value
from framework_workers.spec.dtypes import FLOAT32, FLOAT64, coarsest

_AT_ZERO = 1e-6
_TIE_BREAKS = 8


def envelope(call: Call, name: str) -> Results:
    """The least and greatest gradient just beside the inputs. At a kink, all between them is valid."""
    rounding = 2 * coarsest(each.dtype for each in call.inputs).eps

    def probe(call: Call) -> Results:
        nudger, least = Nudger(call, cotangents=False, at_zero=_AT_ZERO), step_for(call.precision or FLOAT64)
        steps = (least, least, least, rounding, rounding, rounding)
        around = [
            float_arrays(call, nudger.run(direction, sign * step))[name]
            for direction, step in enumerate(steps)
            for sign in (1, -1)
        ]
        parts = np.array([[each.real, each.imag] for each in around])
        return Results({"low": Value.of_array(parts.min(axis=0)), "high": Value.of_array(parts.max(axis=0))})

    return in_first_that_runs(call, (FLOAT64, FLOAT32), probe)


def ties(call: Call) -> Results:
    """For each gradient: the number of the tie that each element is in, or -1.

    A tie is a set of equal input elements within one slice, among which a gradient moves as the tie is broken
    one way or another. Slices are as fine as those moves allow: for a maximum over rows, each row is one.
    """
    return in_first_that_runs(call, (FLOAT64, FLOAT32), _ties)


def _ties(call: Call) -> Results:
    sources = [each for each in call.inputs if each.spec.need_grad and each.dtype.kind == "float"]
    if not sources:
        return Results()
    values = np.concatenate([each.values.reshape(-1) for each in sources])
    distinct, groups = np.unique(values, return_inverse=True)
    if distinct.size == values.size:
        return Results()
    # Far less than the gap between two unequal inputs, so that only ties are broken.
    step = min(coarsest(each.spec.dtype for each in sources).eps / 64, step_for(FLOAT32))
    step = max(step, 2.0**-44)
    nudger = Nudger(call, cotangents=False, at_zero=_AT_ZERO)
    gradients = []
    for direction in range(_TIE_BREAKS):
        for sign in (1, -1):
            found = float_arrays(call, nudger.run(direction, sign * step))
            if any(np.shape(found.get(e.gradient_name, 0)) != e.spec.shape for e in sources):
                return Results()
            gradients.append(np.concatenate([found[each.gradient_name].reshape(-1) for each in sources]))
    smooth = max(256 * step, 1e-6) * largest_finite(gradients[0])
    moves = np.nan_to_num(np.array(gradients[1:]) - gradients[0])
    moves[np.abs(moves) <= smooth] = 0
    moving = np.flatnonzero(moves.any(axis=0))

    def stay_within(groups: np.ndarray) -> bool:
        return all(np.abs(np.bincount(groups[moving], each[moving])).max() <= 4 * smooth for each in moves)

    if call.callee.operation.traits.ties:
        groups = _sliced_by_axis(call, sources, groups)
    elif moving.size and stay_within(groups):
        for positions in _positions_along_shared_axes(sources).values():
            finer = _refined(groups, positions)
            groups = finer if stay_within(finer) else groups
        groups = np.where(np.isin(groups, groups[moving]), groups, -1)
    else:
        return Results()
    groups = groups.astype(np.int64)
    parts = np.split(groups, np.cumsum([each.spec.size for each in sources])[:-1])
    return Results(
        {
            each.gradient_name: Value.of_array(part.reshape(each.spec.shape))
            for each, part in zip(sources, parts, strict=True)
        }
    )


def _refined(groups: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.unique(groups * (positions.max(initial=0) + 1) + positions, return_inverse=True)[1]


def _sliced_by_axis(call: Call, sources: list[Input], groups: np.ndarray) -> np.ndarray:
    """For ties that the catalog states: slices run along the call's `axis`, or else the last one."""
    arguments = call.signature.with_defaults(call.given)
    axis = arguments.get("axis", arguments.get("dim", -1))
    if type(axis) is int:
        for other, positions in _positions_along_shared_axes(sources).items():
            if other not in (axis, axis - sources[0].spec.ndim):
                groups = _refined(groups, positions)
    return np.where(np.bincount(groups)[groups] > 1, groups, -1)


def _positions_along_shared_axes(sources: list[Input]) -> dict[int, np.ndarray]:
    """For each axis, counted back from -1, that has one length in all inputs: every element's position on it."""
    shapes = [each.spec.shape for each in sources]
    return {
        axis: np.concatenate(
            [np.broadcast_to(np.indices(s, sparse=True)[axis], s).reshape(-1) for s in shapes]
        )
        for axis in range(-1, -min(map(len, shapes)) - 1, -1)
        if len({shape[axis] for shape in shapes}) == 1
    }
