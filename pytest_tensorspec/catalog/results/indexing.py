"""The shapes of what subscripts, slices and indices select. A mask may select everything."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.indexing.conventions import (
    axes_consumed,
    is_advanced,
    is_mask,
    parts_with_axes,
    shape_of,
    slices_on_axes,
)
from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.results.common import (
    Shape,
    along,
    broadcast,
    broadcast_shapes,
    length,
    lengths,
    plain,
)
from pytest_tensorspec.catalog.results.sorting import nonzero


def _sliced_length(part: slice, whole: int) -> int:
    """A bound that a tensor gives is left open, unless its value is fixed."""
    bounds = [
        None if each is None or (type(each) is TensorSpec and each.elements is None) else length(each)
        for each in (part.start, part.stop, part.step)
    ]
    return len(range(*slice(*bounds).indices(whole)))


def subscripted(x: TensorSpec, item: Any) -> Shape:
    """The axes that index tensors make come where the first of them stands."""
    if type(item) is list and any(part is None or part is ... or type(part) is slice for part in item):
        item = tuple(item)
    shape: list[int] = []
    indices: list[Shape] = []
    place = used = 0
    for axis, part in parts_with_axes(item, x.ndim):
        shape += x.shape[used:axis]
        used = axis + axes_consumed(part)
        if part is None:
            shape.append(1)
        elif type(part) is slice:
            shape.append(_sliced_length(part, x.shape[axis]))
        elif is_advanced(part):
            place = place if indices else len(shape)
            indices.append(shape_of(part) if not is_mask(part) else (math.prod(shape_of(part)),))
    try:
        selected = broadcast_shapes(indices)
    except ValueError:  # A mask selects as many elements as the other indices have.
        selected = min(indices, key=math.prod)
    return *shape[:place], *selected, *shape[place:], *x.shape[used:]


def indexed(x: TensorSpec, item: Any) -> Shape:
    """ATen's list of indices, in which None leaves an axis whole."""
    return subscripted(x, tuple(slice(None) if part is None else part for part in item))


def sliced(x: TensorSpec, starts: Any, ends: Any, axes: Any = None, strides: Any = None) -> Shape:
    axes = range(x.ndim) if axes is None else lengths(axes)
    return subscripted(x, slices_on_axes(x.ndim, axes, plain(starts), plain(ends), plain(strides)))


def sliced_along(x: TensorSpec, dim: int, start: Any, end: Any, step: Any) -> Shape:
    return along(x, _sliced_length(slice(start, end, step), x.shape[dim]), dim)


def cropped(x: TensorSpec, shape: Any, offsets: Any) -> Shape:
    wanted = (-1,) * x.ndim if shape is None else lengths(shape)
    starts = (0,) * x.ndim if offsets is None else lengths(offsets)
    return tuple(old - at if new == -1 else new for old, new, at in zip(x.shape, wanted, starts, strict=True))


def selected(x: TensorSpec, index: Any, axis: Any) -> Shape:
    """Whole slices along an axis. Paddle takes the index and the axis in either order."""
    if type(index) is int and type(axis) is TensorSpec:
        index, axis = axis, index
    at = axis_index(plain(axis) or 0, x.ndim)
    return *x.shape[:at], *shape_of(index), *x.shape[at + 1 :]


def taken(x: TensorSpec, index: Any, axis: Any) -> Shape:
    """As in numpy, where no axis means that `x` is flattened."""
    return shape_of(index) if axis is None else selected(x, index, axis)


def gathered(x: TensorSpec, index: Any, axis: Any, dim: Any) -> Shape:
    """With torch's order of arguments or its keyword, Paddle's `gather` is torch's too."""
    if type(index) is int:
        return axis.shape
    return selected(x, index, axis) if dim is None else index.shape


def by_coordinates(x: TensorSpec, index: TensorSpec) -> Shape:
    return *index.shape[:-1], *x.shape[index.shape[-1] :]


def along_axis(x: TensorSpec, indices: TensorSpec, axis: Any, broadcast: bool = True) -> Shape:
    if axis is None or not broadcast:
        return indices.shape
    return broadcast_shapes([along(x, 1, axis), indices.shape])


def multiplexed(inputs: Any, index: TensorSpec) -> Shape:
    return index.shape[0], *inputs[0].shape[1:]


def chosen(condition: TensorSpec, x: Any, y: Any) -> list[Shape]:
    return [] if x is None and y is None else [broadcast(condition, x, y)]


def positions(condition: TensorSpec, x: Any, y: Any) -> list[Shape]:
    """What `where` returns without values to choose from."""
    return [nonzero(condition)] if x is None and y is None else []
