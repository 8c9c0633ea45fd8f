"""Rules that many families share, and what all rules read arguments with."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

from framework_workers.ops.indexing.conventions import shape_of, with_length
from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import leaves, specs_in
from framework_workers.spec.stats import FloatStats, IntStats

Shape = tuple[int, ...]
_MOST_NUMBERS = 1 << 12
"""A larger tensor holds data, and no sizes or axes."""


def largest(spec: TensorSpec) -> Any:
    """No element of the tensor is above this."""
    if spec.elements is not None:
        return max(spec.elements, default=0)  # ty: ignore[invalid-argument-type]
    if isinstance(spec.constraints, IntStats):
        return spec.constraints.limits(spec.dtype, spec.size)[1] - 1
    return spec.constraints.limits(spec.dtype)[1] if isinstance(spec.constraints, FloatStats) else 1


def plain(value: Any) -> Any:
    """An argument with numbers in the place of its tensors: their values, or else the largest that they may have."""
    kind = type(value)
    if kind is list or kind is tuple:
        return [plain(item) for item in value]
    if kind is not TensorSpec:
        return value
    if value.size > _MOST_NUMBERS:
        raise ValueError("too many values to list")
    if value.shape and value.elements is not None and len(value.elements) == value.size:
        return list(value.elements)
    return [largest(value)] * value.size if value.shape else largest(value)


def lengths(value: Any) -> Shape:
    """The whole numbers that an argument holds, in any of the forms that Paddle takes."""
    return (value,) if type(value) is int else tuple(map(int, leaves(plain(value))))


def length(value: Any) -> int:
    (only,) = lengths(value)
    return only


def broadcast_shapes(shapes: Iterable[Shape]) -> Shape:
    """Raises ValueError where they do not broadcast."""
    found: Shape = ()
    for shape in shapes:
        if not found:
            found = shape
        elif shape != found:
            spare = len(shape) - len(found)
            pairs = list(zip((1,) * spare + found, (1,) * -spare + shape, strict=True))
            if any(one != other and 1 not in (one, other) for one, other in pairs):
                raise ValueError("the shapes do not broadcast")
            found = tuple(other if one == 1 else one for one, other in pairs)
    return found


def broadcast(x: Any, y: Any = None, z: Any = None) -> Shape:
    """Of all the tensors in these arguments."""
    return broadcast_shapes(spec.shape for spec in specs_in((x, y, z)))


def each(x: Any, y: Any = None, z: Any = None) -> list[Shape]:
    """A result for each tensor in these arguments."""
    return [spec.shape for spec in specs_in((x, y, z))]


def flat(x: Any, y: Any = None, z: Any = None) -> Shape:
    """All the elements of these arguments' tensors."""
    return (sum(map(math.prod, each(x, y, z))),)


def as_written(x: Any) -> Shape:
    """Of a tensor, a number, or nested lists of them."""
    return shape_of(x)


def along(x: TensorSpec, count: Any, axis: Any = None) -> Shape:
    """With another length along one axis, which is the last unless it is given."""
    return with_length(x.shape, axis_index(-1 if axis is None else plain(axis), x.ndim), length(count))


def halved(x: TensorSpec, axis: Any = -1, parts: int = 2) -> Shape:
    """With one axis cut into parts that are then combined, as by a gate."""
    return along(x, x.shape[length(axis)] // parts, axis)


def one_for_each_axis(x: TensorSpec) -> Shape:
    return (x.ndim,)
