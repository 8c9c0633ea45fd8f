"""The forms that Paddle's subscripts, indices and scatters take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.ops.shared.axes import axis_index

WHOLE = slice(None)

REDUCTIONS = {
    **{name: name for name in ("assign", "sum", "prod", "mean", "amin", "amax")},
    "add": "sum",
    "mul": "prod",
    "multiply": "prod",
}


# What a subscript means in Paddle.
#
# As in torch, and unlike in numpy, integers and slices apply first, and index tensors apply to what is left.
# So `x[0, :, [1, 2]]` is `x[0][:, [1, 2]]`. A 0-d integer tensor counts as an integer.


def shape_of(part: Any) -> tuple[int, ...]:
    """The shape of a tensor, a number or a nest of lists."""
    if isinstance(part, (list, tuple)):
        return (len(part), *shape_of(part[0])) if part else (0,)
    return tuple(getattr(part, "shape", ()))


def is_mask(part: Any) -> bool:
    if isinstance(part, (list, tuple)):
        return bool(part) and is_mask(part[0])
    return isinstance(part, bool) or "bool" in str(getattr(part, "dtype", ""))


def is_advanced(part: Any) -> bool:
    """Whether a part of a subscript is a mask or an array of indices, as in numpy's advanced indexing."""
    return is_mask(part) or shape_of(part) != ()


def axes_consumed(part: Any) -> int:
    """How many axes a part of a subscript uses up."""
    if part is None or part is ...:
        return 0
    return len(shape_of(part)) if is_mask(part) else 1


def parts_with_axes(item: Any, ndim: int) -> list[tuple[int, Any]]:
    """A subscript's parts, each after the first axis that it applies to."""
    parts = item if isinstance(item, tuple) else (item,)
    spare = ndim - sum(map(axes_consumed, parts))
    if spare < 0 or sum(part is ... for part in parts) > 1:
        raise IndexError(f"too many indices for {ndim} dimension(s)")
    found, axis = [], 0
    for part in parts:
        found.append((axis, part))
        axis += spare if part is ... else axes_consumed(part)
    return found


def in_two_steps(parts: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The subscript without its index tensors, and then theirs, if there are any. Both read as in numpy."""
    first: list[Any] = []
    second: list[Any] = []
    for part in parts:
        first += [WHOLE] * axes_consumed(part) if is_advanced(part) else [part]
        if is_advanced(part) or part is ...:
            second.append(part)
        elif part is None or isinstance(part, slice):
            second.append(WHOLE)
    return tuple(first), tuple(second) if any(map(is_advanced, parts)) else ()


def plain_slice(part: slice) -> slice:
    """A slice with numbers in the place of tensors."""
    return slice(*(end.item() if hasattr(end, "item") else end for end in (part.start, part.stop, part.step)))


def subscript_on_axis(axis: int, part: Any) -> tuple[Any, ...]:
    """A subscript that applies `part` to one axis, counted from 0."""
    return (*[WHOLE] * axis, part)


def slices_on_axes(ndim: int, axes: Sequence[int], starts: Any, ends: Any, strides: Any) -> tuple[slice, ...]:
    """The subscript that slices the given axes and leaves the others whole."""
    parts, steps = [WHOLE] * ndim, [1] * len(axes) if strides is None else ints(strides)
    for axis, *bounds in zip(axes, ints(starts), ints(ends), steps, strict=True):
        parts[axis_index(axis, ndim)] = slice(*bounds)
    return tuple(parts)


# The forms that Paddle's index arguments take.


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
    """The shape with another length along one axis."""
    return (*shape[:axis], length, *shape[axis + 1 :])


def checked_axis(shape: Sequence[int], index_shape: Sequence[int], axis: int) -> int:
    """The axis of an index that has one position for each element that it reads or writes."""
    if len(shape) != len(index_shape):
        raise ValueError(f"an index of the shape {tuple(index_shape)} does not fit {tuple(shape)}")
    return axis_index(axis, len(shape))


def leading_block(x: Any, shape: Sequence[int]) -> Any:
    """The block of this shape at the start of x."""
    if any(wanted > length for wanted, length in zip(shape, x.shape, strict=True)):
        raise ValueError(f"the shape {tuple(shape)} does not fit into {tuple(x.shape)}")
    return x[tuple(slice(length) for length in shape)]


def split_coordinates(index: Any) -> tuple[Any, ...]:
    """Coordinates along the last axis, as one index for each axis that they address."""
    return tuple(index[..., at] for at in range(index.shape[-1]))


# The forms that Paddle's scatters take.


def torch_style_scatter(
    index: Any, updates: Any, overwrite: Any, dim: int | None
) -> tuple[Any, Any, int] | None:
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
    return index, leading_block(updates, with_length(updates.shape, 0, index.shape[0]))


def written_shape(shape: Sequence[int], index_shape: Sequence[int], axis: int) -> tuple[int, ...]:
    """What put_along_axis broadcasts its indices and values to."""
    return with_length(shape, axis, index_shape[axis])


def optional_subscript(indices: Sequence[Any]) -> tuple[Any, ...]:
    """ATen's list of indices, in which None leaves an axis whole, as a subscript."""
    return tuple(slice(None) if each is None else each for each in indices)
