"""Variants that are too valuable to leave to chance: every pair of special values, empty axes and odd lengths."""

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
from pytest_tensorspec.explore.layouts import with_shape
from pytest_tensorspec.explore.space import Point, Space, bare, holding, values_of, within_stats
from pytest_tensorspec.explore.values import special_values
from pytest_tensorspec.explore.variants import repaired

_GRID = 1024
"""The most pairs in one call."""
_GRID_DTYPES = ("float32", "float64", "int32", "int64")


def sweeps(space: Space, rng: Random) -> Iterator[Point]:
    return filter(
        space.is_valid, itertools.chain(_odd_lengths(space), _empty_axes(space), _grids(space, rng))
    )


def _with_gradients(space: Space, point: Point, wanted: bool) -> Point:
    tensors = (
        replace(spec, need_grad=wanted and space.differentiable(at, spec))
        for at, spec in enumerate(point.tensors)
    )
    return replace(point, tensors=tuple(tensors))


def _odd_lengths(space: Space) -> Iterator[Point]:
    """All even lengths made odd, so that no vector width divides the number of elements. Then each by itself."""
    tensors = space.start.tensors
    data = [at for at in range(len(tensors)) if space.is_data(at)]
    even = sorted({length for at in data for length in tensors[at].shape if length and length % 2 == 0})
    for changed in dict.fromkeys([tuple(even), *((length,) for length in even)]) if even else ():
        shapes = [
            tuple(length + (at in data and length in changed) for length in spec.shape)
            for at, spec in enumerate(tensors)
        ]
        with contextlib.suppress(SpecError):
            point = space.ordinary(space.reshaped(space.start, shapes), "odd")
            yield _with_gradients(space, point, wanted=True)


def _empty_axes(space: Space) -> Iterator[Point]:
    """Axes of equal length probably have to stay equal, so they become empty together.

    Those of a lone tensor also become empty one at a time.
    """
    shapes = {at: spec.shape for at, spec in enumerate(space.start.tensors) if space.is_data(at)}
    axes_by_length: dict[int, list[tuple[int, int]]] = {}
    for at, shape in shapes.items():
        for axis, length in enumerate(shape):
            axes_by_length.setdefault(length, []).append((at, axis))
    groups = [tuple(axes) for axes in axes_by_length.values()]
    if len(shapes) == 1:
        groups += [((at, axis),) for at, shape in shapes.items() for axis in range(len(shape))]
    for group in dict.fromkeys(groups):
        emptied = [
            tuple(0 if (at, axis) in group else length for axis, length in enumerate(spec.shape))
            for at, spec in enumerate(space.start.tensors)
        ]
        with contextlib.suppress(SpecError):
            point = space.ordinary(space.reshaped(space.start, emptied), "empty")
            yield _with_gradients(space, point, wanted=True)


def _grids(space: Space, rng: Random) -> Iterator[Point]:
    """For an elementwise op of one or two tensors, calls that hold every combination of special values."""
    tensors = space.start.tensors
    if not (space.op.traits.elementwise and 0 < len(tensors) <= 2 and all(slot.free for slot in space.slots)):
        return
    if len({spec.dtype for spec in tensors}) > 1 or tensors[0].dtype.kind not in ("float", "int"):
        return
    own_dtype = tensors[0].dtype
    for dtype in dict.fromkeys([own_dtype, *(space.op.dtypes or map(DTYPES.__getitem__, _GRID_DTYPES))]):
        if dtype.kind != own_dtype.kind and (
            space.start.has_float_option or dtype.kind not in ("float", "int")
        ):
            continue
        specials = [value for group in special_values(dtype) for value in group]
        rows = list(itertools.product(specials, repeat=len(tensors)))
        rng.shuffle(rows)
        for start in range(0, len(rows), _GRID):
            with contextlib.suppress(SpecError):
                yield _grid(space, dtype, np.array(rows[start : start + _GRID], storage_of(widened(dtype))))


def _grid(space: Space, dtype: DType, rows: np.ndarray) -> Point:
    """The call whose tensors are the columns of `rows`, as far as their stats and the op's rules allow."""
    blank = tuple(bare(replace(with_shape(spec, (len(rows),)), dtype=dtype)) for spec in space.start.tensors)
    ordinary = space.ordinary(replace(space.start, tensors=blank), "grid")
    point = ordinary = _with_gradients(space, ordinary, wanted=False)
    for at, (slot, spec) in enumerate(zip(space.slots, ordinary.tensors, strict=True)):
        column = np.where(within_stats(slot.written, rows[:, at]), rows[:, at], values_of(spec))
        point = point.with_tensor(at, holding(spec, column))
    return repaired(space, point, ordinary)
