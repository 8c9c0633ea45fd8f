"""Writing by index or by mask."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions.gathering import as_vector, checked_axis, corner, index_and_axis
from framework_workers.backends.conventions.scattering import (
    REDUCTIONS,
    along_axis,
    rows_and_updates,
    written_shape,
)
from framework_workers.backends.torch.adapters.gathering import from_start
from framework_workers.backends.torch.adapters.slicing import cast_like


def scatter(
    x: Tensor, index: Any, updates: Any, overwrite: Any, dim: int | None, reduce: str | None
) -> Tensor:
    if arguments := along_axis(index, updates, overwrite, dim):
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
    values = values.expand(indices.shape) if broadcast or not values.ndim else corner(values, indices.shape)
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
