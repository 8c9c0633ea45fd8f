"""Translates JAX's ways of moving elements into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.axes import axis_index
from framework_workers.ops.shared.translations import reshape


def permute_and_reshape(xp: Any, op: Any, x: Any, shape: Any, dimensions: Any) -> Any:
    if dimensions is not None:
        x = xp.transpose(x, list(dimensions))
    return reshape(xp, op, x, shape)


def expand_dims(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    """JAX counts the new axes in the result, where Paddle inserts one after the other."""
    added, shape = ints(axis), list(x.shape)
    for at in sorted(axis_index(each, x.ndim + len(added)) for each in added):
        shape.insert(at, 1)
    return reshape(xp, op, x, shape)


def transpose(op: Any, x: Any, perm: Any) -> Any:
    return op(perm=list(reversed(range(x.ndim))) if perm is None else [axis_index(at, x.ndim) for at in perm])


def flip(op: Any, x: Any, axis: Any) -> Any:
    axes = list(range(x.ndim)) if axis is None else ints(axis)
    return op(axis=axes) if axes else x


def roll(op: Any, shifts: Any, axis: Any) -> Any:
    """JAX broadcasts the shifts against the axes."""
    if axis is None:
        return op(shifts=sum(ints(shifts)))
    shifts, axes = ints(shifts), ints(axis)
    count = max(len(shifts), len(axes))
    return op(shifts=shifts * (count // len(shifts)), axis=axes * (count // len(axes)))


def broadcast_to(op: Any, shape: Any) -> Any:
    return op(shape=ints(shape))


def broadcast(op: Any, x: Any, shape: Any) -> Any:
    return op(shape=[*shape, *x.shape])


def broadcast_in_dim(xp: Any, op: Any, x: Any, shape: Any, broadcast_dimensions: Any) -> Any:
    lengths = dict(zip(broadcast_dimensions, x.shape, strict=True))
    return op(x=xp.reshape(x, [lengths.get(axis, 1) for axis in range(len(shape))]), shape=list(shape))


def tile(op: Any, repeat_times: Any) -> Any:
    return op(repeat_times=ints(repeat_times))


def concatenate(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    """The axis None flattens."""
    return op(x=[xp.reshape(each, (-1,)) for each in x], axis=0) if axis is None else op(x=list(x))


def append(xp: Any, op: Any, arr: Any, values: Any, axis: Any) -> Any:
    return concatenate(xp, op, [arr, values], axis)


def bitcast(xp: Any, op: Any, x: Any, shape_or_dtype: Any) -> Any:
    """A narrower dtype adds a last axis, and a wider one takes it away."""
    before, after = (dtype_description(each).itemsize for each in (x.dtype, shape_or_dtype))
    shape = (*x.shape, before // after) if after < before else x.shape[: x.ndim - (after > before)]
    return xp.reshape(op(x=xp.reshape(x, (-1,))), tuple(shape))
