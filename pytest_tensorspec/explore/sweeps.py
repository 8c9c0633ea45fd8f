"""Variants that are too valuable to leave to chance: every pair of special values, and every empty axis."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.spec import DTYPES, DType, SpecError
from framework_workers.spec.dtypes import widened
from pytest_tensorspec.explore.space import Point, Space, bare, holding, values_of, within_stats
from pytest_tensorspec.explore.values import special_values
from pytest_tensorspec.explore.variants import repaired

_GRID = 1024
"""The most pairs in one call."""
_GRID_DTYPES = ("float32", "float64", "int32", "int64")


def sweeps(space: Space, rng: Random) -> Iterator[Point]:
    return filter(space.is_valid, itertools.chain(_empty_axes(space), _grids(space, rng)))


def _with_gradients(space: Space, point: Point, wanted: bool) -> Point:
    tensors = (
        replace(spec, need_grad=wanted and space.differentiable(at, spec))
        for at, spec in enumerate(point.tensors)
    )
    return replace(point, tensors=tuple(tensors))


def _empty_axes(space: Space) -> Iterator[Point]:
    """Equal lengths are taken to be tied to each other. Those of a lone tensor need not be."""
    shapes = {at: spec.shape for at, spec in enumerate(space.start.tensors) if space.is_data(at)}
    axes = [(at, axis) for at, shape in shapes.items() for axis in range(len(shape))]
    tied = [tuple((a, b) for a, b in axes if shapes[a][b] == shapes[at][axis]) for at, axis in axes]
    for group in dict.fromkeys([*tied, *((each,) for each in axes if len(shapes) == 1)]):
        emptied = [
            tuple(0 if (at, axis) in group else length for axis, length in enumerate(spec.shape))
            for at, spec in enumerate(space.start.tensors)
        ]
        with contextlib.suppress(SpecError):
            yield _with_gradients(space, space.ordinary(space.reshaped(space.start, emptied), "empty"), True)


def _grids(space: Space, rng: Random) -> Iterator[Point]:
    tensors = space.start.tensors
    if not (space.op.traits.elementwise and 0 < len(tensors) <= 2 and all(slot.free for slot in space.slots)):
        return
    if len({spec.dtype for spec in tensors}) > 1 or tensors[0].dtype.kind not in ("float", "int"):
        return
    fractions = any(type(value) is float for value in space.start.options.values())
    for dtype in dict.fromkeys([tensors[0].dtype, *map(DTYPES.__getitem__, _GRID_DTYPES)]):
        if fractions and dtype.kind != tensors[0].dtype.kind:
            continue
        rows = list(itertools.product(itertools.chain(*special_values(dtype)), repeat=len(tensors)))
        rng.shuffle(rows)
        for start in range(0, len(rows), _GRID):
            with contextlib.suppress(SpecError):
                yield _grid(space, dtype, np.array(rows[start : start + _GRID], storage_of(widened(dtype))))


def _grid(space: Space, dtype: DType, rows: np.ndarray) -> Point:
    blank = tuple(
        replace(bare(replace(spec, dtype=dtype)), shape=(len(rows),)) for spec in space.start.tensors
    )
    point = ordinary = _with_gradients(
        space, space.ordinary(replace(space.start, tensors=blank), "grid"), False
    )
    for at, (slot, spec) in enumerate(zip(space.slots, ordinary.tensors, strict=True)):
        column = np.where(within_stats(slot.written, rows[:, at]), rows[:, at], values_of(spec))
        point = point.with_tensor(at, holding(spec, column))
    return repaired(space, point, ordinary)
