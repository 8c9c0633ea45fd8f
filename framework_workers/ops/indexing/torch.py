"""torch's adapters for subscripts, gathers and scatters."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from framework_workers.ops.indexing.conventions import (
    REDUCTIONS,
    as_vector,
    checked_axis,
    index_and_axis,
    is_mask,
    leading_block,
    parts_with_axes,
    plain_slice,
    rows_and_updates,
    slices_on_axes,
    torch_style_scatter,
    with_length,
    written_shape,
)
from framework_workers.spec.nests import leaves

_LOSSLESS_DTYPES = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


# Subscripts and slices. torch has no negative steps, so they become positive ones on a flipped tensor.


def cast_like(value: Any, x: Tensor) -> Tensor:
    """A number or a tensor, as a tensor with the dtype of x."""
    return torch.as_tensor(value, dtype=_LOSSLESS_DTYPES.get(type(value))).to(x.dtype)


def _index_tensor(part: Any) -> Tensor:
    if isinstance(part, (list, tuple)) and any(map(torch.is_tensor, leaves(part))):
        return torch.stack([_index_tensor(each) for each in part])
    return torch.as_tensor(part, dtype=torch.bool if is_mask(part) else torch.int64)


def _subscript(x: Tensor, item: Any) -> tuple[tuple[Any, ...], list[int]]:
    """The subscript in torch's terms, and the axes to flip for it."""
    parts, flipped = [], []
    for axis, part in parts_with_axes(item, x.ndim):
        if isinstance(part, (list, tuple)):
            part = _index_tensor(part)
        elif isinstance(part, slice):
            part = plain_slice(part)
            if part.step is not None and part.step < 0:
                start, stop, step = part.indices(x.shape[axis])
                part = slice(x.shape[axis] - 1 - start, x.shape[axis] - 1 - stop, -step)
                flipped.append(axis)
        parts.append(part)
    return tuple(parts), flipped


def get_item(x: Tensor, item: Any) -> Tensor:
    parts, flipped = _subscript(x, item)
    return (x.flip(flipped) if flipped else x)[parts]


def set_item(x: Tensor, item: Any, value: Any) -> Tensor:
    parts, flipped = _subscript(x, item)
    target = x.flip(flipped) if flipped else x
    target[parts] = cast_like(value, x)
    return target.flip(flipped) if flipped else target


def strided_slice(x: Tensor, axes: Sequence[int], starts: Any, ends: Any, strides: Any = None) -> Tensor:
    return get_item(x, slices_on_axes(x.ndim, axes, starts, ends, strides))


def slice_scatter(
    x: Tensor, value: Tensor, axes: Sequence[int], starts: Any, ends: Any, strides: Any
) -> Tensor:
    return set_item(x.clone(), slices_on_axes(x.ndim, axes, starts, ends, strides), value)


def select_scatter(x: Tensor, values: Tensor, axis: int, index: int) -> Tensor:
    return torch.select_scatter(x, cast_like(values, x), axis, index)


# Reading by index.


def from_start(index: Tensor, length: int) -> Tensor:
    """Paddle counts a negative index from the end, where most of torch's functions refuse it."""
    return torch.where(index < 0, index + length, index)


def index_select(x: Tensor, index: Any, axis: Any) -> Tensor:
    index, axis = index_and_axis(index, axis, x.ndim)
    selected = torch.index_select(x, axis, from_start(as_vector(index), x.shape[axis]))
    return selected if index.ndim else selected.squeeze(axis)


def gather(x: Tensor, index: Any, axis: Any, dim: int | None) -> Tensor:
    if dim is None and not isinstance(index, int):
        return index_select(x, index, axis)
    return take_along_axis(x, *index_and_axis(index, axis if dim is None else dim, x.ndim), broadcast=False)


def take_along_axis(arr: Tensor, indices: Tensor, axis: int, broadcast: bool) -> Tensor:
    axis = checked_axis(arr.shape, indices.shape, axis)
    if broadcast:
        shape = torch.broadcast_shapes(with_length(arr.shape, axis, 1), with_length(indices.shape, axis, 1))
        arr, indices = (each.expand(with_length(shape, axis, -1)) for each in (arr, indices))
    return torch.gather(arr, axis, from_start(indices, arr.shape[axis]))


def take(x: Tensor, index: Tensor, mode: str) -> Tensor:
    if mode == "wrap":
        index = index % x.numel()
    elif mode == "clip":
        index = index.clamp(0, x.numel() - 1)
    elif mode != "raise":
        raise ValueError(f"there is no mode {mode!r}")
    return torch.take(x, index)


# Writing by index or by mask.


def scatter(
    x: Tensor, index: Any, updates: Any, overwrite: Any, dim: int | None, reduce: str | None
) -> Tensor:
    if arguments := torch_style_scatter(index, updates, overwrite, dim):
        return put_along_axis(x, *arguments, reduce or "assign", include_self=True, broadcast=False)
    index, updates = rows_and_updates(x, index, updates)
    index = from_start(index, x.shape[0])
    if overwrite:
        return torch.index_copy(x, 0, index, updates)
    return torch.index_add(torch.index_fill(x, 0, index, 0), 0, index, updates)


def put_along_axis(
    arr: Tensor, indices: Tensor, values: Any, axis: int, reduce: str, include_self: bool, broadcast: bool
) -> Tensor:
    axis, values = checked_axis(arr.shape, indices.shape, axis), cast_like(values, arr)
    if broadcast:
        indices = indices.expand(written_shape(arr.shape, indices.shape, axis))
    values = (
        values.expand(indices.shape) if broadcast or not values.ndim else leading_block(values, indices.shape)
    )
    indices = from_start(indices.long(), arr.shape[axis])
    if REDUCTIONS[reduce] == "assign":
        return torch.scatter(arr, axis, indices, values)
    return torch.scatter_reduce(arr, axis, indices, values, REDUCTIONS[reduce], include_self=include_self)


def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Any, reduce: str, include_self: bool
) -> Tensor:
    return put_along_axis(input, index, src, dim, reduce, include_self, broadcast=False)


def index_add(x: Tensor, index: Any, axis: Any, value: Tensor, alpha: float) -> Tensor:
    index, axis = index_and_axis(index, axis, x.ndim)
    return torch.index_add(x, axis, from_start(as_vector(index), x.shape[axis]), value, alpha=alpha)


def index_fill(x: Tensor, index: Tensor, axis: int, value: Any) -> Tensor:
    return torch.index_fill(x, axis, index, cast_like(value, x).reshape(()))


def masked_fill(x: Tensor, mask: Tensor, value: Any) -> Tensor:
    mask, value = mask.bool(), cast_like(value, x)
    return torch.where(mask, value, x) if value.ndim else torch.masked_fill(x, mask, value)
