"""Subscripts and slices. torch has no negative steps, so they become positive ones on a flipped tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions.slicing import addressed, is_mask, plain_slice, slices
from framework_workers.spec.nests import leaves

_EXACT = {bool: torch.bool, int: torch.int64, float: torch.float64, complex: torch.complex128}


def cast_like(value: Any, x: Tensor) -> Tensor:
    """A number or a tensor, as a tensor with the dtype of x."""
    return torch.as_tensor(value, dtype=_EXACT.get(type(value))).to(x.dtype)


def _index_tensor(part: Any) -> Tensor:
    if isinstance(part, (list, tuple)) and any(map(torch.is_tensor, leaves(part))):
        return torch.stack([_index_tensor(each) for each in part])
    return torch.as_tensor(part, dtype=torch.bool if is_mask(part) else torch.int64)


def _subscript(x: Tensor, item: Any) -> tuple[tuple[Any, ...], list[int]]:
    """The subscript in torch's terms, and the axes to flip for it."""
    parts, flipped = [], []
    for axis, part in addressed(item, x.ndim):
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
    return get_item(x, slices(x.ndim, axes, starts, ends, strides))


def slice_scatter(
    x: Tensor, value: Tensor, axes: Sequence[int], starts: Any, ends: Any, strides: Any
) -> Tensor:
    return set_item(x.clone(), slices(x.ndim, axes, starts, ends, strides), value)


def select_scatter(x: Tensor, values: Tensor, axis: int, index: int) -> Tensor:
    return torch.select_scatter(x, cast_like(values, x), axis, index)
