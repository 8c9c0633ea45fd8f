"""Translates JAX's indexing into the catalog's. JAX gives every index a meaning, also one that is out of range."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.indexing.conventions import subscript_on_axis
from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec import Unsupported


def where(xp: Any, op: Any, condition: Any) -> Any:
    is_tensor = hasattr(condition, "shape")
    return op(condition=xp.astype(condition, xp.bool_) if is_tensor else xp.full((), condition, xp.bool_))


def select_n(xp: Any, op: Any, which: Any, cases: Any) -> Any:
    which = xp.astype(which, xp.int64) if hasattr(which, "shape") else xp.full((), int(which), xp.int64)
    result = cases[0]
    for number, case in enumerate(cases[1:], start=1):
        result = op(condition=which >= number, x=case, y=result)
    return result


def _positions(xp: Any, index: Any, length: int, mode: Any) -> tuple[Any, Any]:
    """Positions within the axis, and where they stand for the index. None there means everywhere."""
    if mode == "wrap":
        return index % length, None
    if mode not in (None, "fill", "clip", "promise_in_bounds"):
        raise Unsupported(f"indexing is not bound in the mode {mode}")
    counted = xp.where(index < 0, index + length, index)
    positions = xp.clip(counted, 0, length - 1)
    return positions, positions == counted if mode in (None, "fill") else None


def _filled(xp: Any, result: Any, is_inside: Any, fill_value: Any) -> Any:
    if is_inside is None:
        return result
    if fill_value is None:
        dtype = dtype_description(result.dtype)
        fill_value = math.nan if dtype.inexact else dtype.kind == "bool" or dtype.lowest or dtype.highest
    return xp.where(is_inside, result, xp.full((), fill_value, result.dtype))


def take(xp: Any, op: Any, x: Any, index: Any, axis: Any, mode: Any, fill_value: Any) -> Any:
    x, axis = (xp.reshape(x, (-1,)), 0) if axis is None else (x, axis_index(axis, x.ndim))
    if mode == "clip":  # Here alone, a negative index does not count from the end.
        index = xp.clip(index, 0, None)
    positions, is_inside = _positions(xp, xp.reshape(index, (-1,)), x.shape[axis], mode)
    if is_inside is not None:
        is_inside = xp.reshape(is_inside, (positions.shape[0], *[1] * (x.ndim - axis - 1)))
    result = _filled(xp, op(x=x, index=positions, axis=axis), is_inside, fill_value)
    return xp.reshape(result, (*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]))


def take_along_axis(xp: Any, op: Any, arr: Any, indices: Any, axis: Any, mode: Any, fill_value: Any) -> Any:
    if axis is None:
        arr, axis = xp.reshape(arr, (-1,)), 0
    positions, is_inside = _positions(xp, indices, arr.shape[axis], mode)
    return _filled(xp, op(arr=arr, indices=positions, axis=axis), is_inside, fill_value)


def static_slice(op: Any, start_indices: Any, limit_indices: Any, strides: Any) -> Any:
    return op(item=tuple(map(slice, start_indices, limit_indices, strides or [1] * len(start_indices))))


def index_in_dim(xp: Any, op: Any, x: Any, index: Any, axis: Any, keepdims: Any) -> Any:
    result = op(item=subscript_on_axis(axis_index(axis, x.ndim), index))
    return xp.expand_dims(result, axis_index(axis, x.ndim)) if keepdims else result


def _fitting_starts(shape: Sequence[int], starts: Any, sizes: Sequence[int]) -> list[int]:
    """A dynamic slice is moved until it lies within the array."""
    return [
        min(max(start + length if start < 0 else start, 0), length - size)
        for length, start, size in zip(shape, ints(starts), sizes, strict=True)
    ]


def _only_on(axis: int, start: Any, ndim: int) -> list[Any]:
    return [start if at == axis_index(axis, ndim) else 0 for at in range(ndim)]


def dynamic_slice(op: Any, x: Any, start_indices: Any, slice_sizes: Any) -> Any:
    starts = _fitting_starts(x.shape, start_indices, slice_sizes)
    return op(item=tuple(slice(start, start + size) for start, size in zip(starts, slice_sizes, strict=True)))


def dynamic_slice_in_dim(op: Any, x: Any, start_index: Any, slice_size: Any, axis: Any) -> Any:
    sizes = [slice_size if at == axis_index(axis, x.ndim) else length for at, length in enumerate(x.shape)]
    return dynamic_slice(op, x, _only_on(axis, start_index, x.ndim), sizes)


def dynamic_update_slice(op: Any, x: Any, value: Any, start_indices: Any) -> Any:
    starts = _fitting_starts(x.shape, start_indices, value.shape)
    ends = [start + size for start, size in zip(starts, value.shape, strict=True)]
    return op(axes=list(range(x.ndim)), starts=starts, ends=ends, strides=[1] * x.ndim)


def dynamic_update_slice_in_dim(op: Any, x: Any, value: Any, start_index: Any, axis: Any) -> Any:
    return dynamic_update_slice(op, x, value, _only_on(axis, start_index, x.ndim))
