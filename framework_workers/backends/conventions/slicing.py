"""What a subscript means in Paddle.

As in torch, and unlike in numpy, integers and slices apply first, and index tensors apply to what is left.
So `x[0, :, [1, 2]]` is `x[0][:, [1, 2]]`. A 0-d integer tensor counts as an integer.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions import axis_index, ints

WHOLE = slice(None)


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
    return is_mask(part) or shape_of(part) != ()


def width(part: Any) -> int:
    """How many axes a part of a subscript uses up."""
    if part is None or part is ...:
        return 0
    return len(shape_of(part)) if is_mask(part) else 1


def addressed(item: Any, ndim: int) -> list[tuple[int, Any]]:
    """A subscript's parts, each after the first axis that it applies to."""
    parts = item if isinstance(item, tuple) else (item,)
    spare = ndim - sum(map(width, parts))
    if spare < 0 or sum(part is ... for part in parts) > 1:
        raise IndexError(f"too many indices for {ndim} dimension(s)")
    found, axis = [], 0
    for part in parts:
        found.append((axis, part))
        axis += spare if part is ... else width(part)
    return found


def in_two_steps(parts: Sequence[Any]) -> tuple[tuple[Any, ...], tuple[Any, ...]]:
    """The subscript without its index tensors, and then theirs, if there are any. Both read as in numpy."""
    first: list[Any] = []
    second: list[Any] = []
    for part in parts:
        first += [WHOLE] * width(part) if is_advanced(part) else [part]
        if is_advanced(part) or part is ...:
            second.append(part)
        elif part is None or isinstance(part, slice):
            second.append(WHOLE)
    return tuple(first), tuple(second) if any(map(is_advanced, parts)) else ()


def plain_slice(part: slice) -> slice:
    """A slice with numbers in the place of tensors."""
    return slice(*(end.item() if hasattr(end, "item") else end for end in (part.start, part.stop, part.step)))


def along(axis: int, part: Any) -> tuple[Any, ...]:
    """A subscript that applies `part` to one axis, counted from 0."""
    return (*[WHOLE] * axis, part)


def slices(ndim: int, axes: Sequence[int], starts: Any, ends: Any, strides: Any) -> tuple[slice, ...]:
    parts, steps = [WHOLE] * ndim, [1] * len(axes) if strides is None else ints(strides)
    for axis, *bounds in zip(axes, ints(starts), ints(ends), steps, strict=True):
        parts[axis_index(axis, ndim)] = slice(*bounds)
    return tuple(parts)
