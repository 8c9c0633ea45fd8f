"""What a tensor is, and its values as Python's own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description

_PYTHON_TYPES: dict[str, Callable[[Any], Any]] = {kind.__name__: kind for kind in (bool, int, float, complex)}


def shape(xp: Any, input: Any) -> Any:
    return xp.asarray(list(input.shape), dtype=xp.int64)


def rank(xp: Any, input: Any) -> Any:
    return xp.asarray(input.ndim, dtype=xp.int32)


def length(xp: Any, x: Any) -> int:
    return len(x)


def element_size(xp: Any, x: Any) -> int:
    return x.dtype.itemsize


def is_empty(xp: Any, x: Any) -> bool:
    return 0 in x.shape


def is_floating_point(xp: Any, x: Any) -> bool:
    return bool(xp.is_floating(x))


def is_integer(xp: Any, x: Any) -> bool:
    return dtype_description(x.dtype).kind == "int"


def tolist(xp: Any, x: Any) -> Any:
    return x.tolist()


def item(xp: Any, x: Any, position: tuple[int, ...]) -> Any:
    """One number counts through all elements; more are one for each axis."""
    if len(position) == 1:
        x = x.reshape(-1)
    if not all(-size <= at < size for at, size in zip(position, x.shape, strict=False)):
        raise IndexError(f"{position} is out of range")
    return x[tuple(position)].item()


def as_python(xp: Any, x: Any, kind: str) -> Any:
    """Paddle converts any tensor of one element, whatever its rank."""
    return _PYTHON_TYPES[kind](x.reshape(()))
