"""Indices that lie in range."""

from __future__ import annotations

import random
from typing import Any

from framework_workers.backends.conventions import ints
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains import Arguments, common, constrained, each_tensor

_MOST_WRITTEN_OUT = 512


def positions(value: Any, call: Arguments, distinct: bool = False) -> Any:
    """Positions along the axis of x, which the call names after the index, before it, or as `dim`."""
    named = (call["index"] if type(call["index"]) is int else None, call.get("dim"), call.get("axis"), 0)
    axis = common.known(next(each for each in named if each is not None))
    return common.index(value, call, of="x", axis=axis, distinct=distinct)


def positions_if_swapped(value: Any, call: Arguments, distinct: bool = False) -> Any:
    """For the parameter after `index`, which holds the index in a call that gives the axis first."""
    return positions(value, call, distinct) if type(call["index"]) is int else value


def axis_or_positions(value: Any, call: Arguments) -> Any:
    return positions(value, call) if type(call["index"]) is int else common.axes(value, call)


@each_tensor
def coordinates(spec: TensorSpec, call: Arguments, shape: str | None = None) -> TensorSpec:
    """Coordinates along the last axis, into x or into the argument `shape`.

    Stats give all coordinates one range, so a small index gets values that reach the end of every axis.
    """
    lengths = (ints(common.known(call[shape])) if shape else call["x"].shape)[: spec.shape[-1]]
    if len(set(lengths)) == 1 or not 0 < spec.size <= _MOST_WRITTEN_OUT:
        return constrained(spec, {"low": 0, "high": max(min(lengths), 1)})
    draw = random.Random(spec.size).random
    lengths = [min(length, int(spec.dtype.highest)) for length in lengths]
    return spec.with_values([int(draw() * lengths[at % len(lengths)]) for at in range(spec.size)])


@each_tensor
def flat_positions(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """Positions among all elements of x, from either end, and beyond them where the mode allows it."""
    reach = max(call["x"].size, 1) * (1 if call["mode"] == "raise" else 2)
    return constrained(spec, {"low": -reach // (4 if call["mode"] == "clip" else 1), "high": reach})


@each_tensor
def choices(spec: TensorSpec, call: Arguments) -> TensorSpec:
    return constrained(spec, {"low": 0, "high": len(call["inputs"])})


@each_tensor
def below(spec: TensorSpec, call: Arguments, bound: str) -> TensorSpec:
    return constrained(spec, {"low": 0, "high": call[bound]})
