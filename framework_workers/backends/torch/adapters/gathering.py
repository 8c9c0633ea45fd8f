"""Reading by index."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor

from framework_workers.backends.conventions.gathering import (
    as_vector,
    checked_axis,
    index_and_axis,
    with_length,
)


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
