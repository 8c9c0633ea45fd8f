"""The forms that Paddle's index arguments take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions import axis_index


def index_and_axis(index: Any, axis: Any, ndim: int) -> tuple[Any, int]:
    """An index and its axis, which Paddle takes in either order. The axis may be None or a tensor."""
    if isinstance(index, int):
        index, axis = axis, index
    return index, axis_index(axis.item() if hasattr(axis, "item") else axis or 0, ndim)


def as_vector(index: Any) -> Any:
    """An index of at most one dimension. Paddle also takes a column."""
    if index.ndim > 2 or (index.ndim == 2 and index.shape[1] > 1):
        raise ValueError(f"an index must be a vector or a column, not of the shape {tuple(index.shape)}")
    return index.reshape(index.shape[0] * index.shape[1]) if index.ndim == 2 else index


def with_length(shape: Sequence[int], axis: int, length: int) -> tuple[int, ...]:
    return (*shape[:axis], length, *shape[axis + 1 :])


def checked_axis(shape: Sequence[int], index_shape: Sequence[int], axis: int) -> int:
    """The axis of an index that has one position for each element that it reads or writes."""
    if len(shape) != len(index_shape):
        raise ValueError(f"an index of the shape {tuple(index_shape)} does not fit {tuple(shape)}")
    return axis_index(axis, len(shape))


def corner(x: Any, shape: Sequence[int]) -> Any:
    """The block of this shape at the start of x."""
    if any(wanted > length for wanted, length in zip(shape, x.shape, strict=True)):
        raise ValueError(f"the shape {tuple(shape)} does not fit into {tuple(x.shape)}")
    return x[tuple(slice(length) for length in shape)]


def columns(index: Any) -> tuple[Any, ...]:
    """Coordinates along the last axis, as one index for each axis that they address."""
    return tuple(index[..., at] for at in range(index.shape[-1]))
