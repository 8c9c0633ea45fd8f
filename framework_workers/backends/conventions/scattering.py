"""The forms that Paddle's scatters take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions.gathering import as_vector, corner, with_length

REDUCTIONS = {
    **{name: name for name in ("assign", "sum", "prod", "mean", "amin", "amax")},
    "add": "sum",
    "mul": "prod",
    "multiply": "prod",
}


def along_axis(index: Any, updates: Any, overwrite: Any, dim: int | None) -> tuple[Any, Any, int] | None:
    """The indices, values and axis of a scatter in torch's form, and None for one of whole rows."""
    if isinstance(index, int):
        return updates, overwrite, index
    return None if dim is None else (index, updates, dim)


def rows_and_updates(x: Any, index: Any, updates: Any) -> tuple[Any, Any]:
    """A vector of rows, and one update for each. Paddle ignores any further updates."""
    if index.ndim == 0:
        return index[None], updates[None] if updates.ndim < x.ndim else updates[:1]
    index = as_vector(index)
    if updates.shape[1:] != x.shape[1:]:
        raise ValueError(f"updates of the shape {tuple(updates.shape)} are no rows of {tuple(x.shape)}")
    return index, corner(updates, with_length(updates.shape, 0, index.shape[0]))


def written_shape(shape: Sequence[int], index_shape: Sequence[int], axis: int) -> tuple[int, ...]:
    """What put_along_axis broadcasts its indices and values to."""
    return with_length(shape, axis, index_shape[axis])
