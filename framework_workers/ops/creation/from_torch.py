"""Translates torch's new tensors, casts and copies into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.creation.conventions import as_value_of
from framework_workers.spec.nests import leaves


def full(xp: Any, op: Any, fill_value: Any, dtype: Any) -> Any:
    return op(dtype=dtype or {int: xp.int64, complex: xp.complex64}.get(type(fill_value)))


def spaced(xp: Any, op: Any, start: Any, stop: Any, dtype: Any) -> Any:
    return op(dtype=dtype or (xp.complex64 if complex in map(type, leaves([start, stop])) else None))


def copy(xp: Any, x: Any, src: Any) -> Any:
    """The old values get a gradient of zeros."""
    return xp.where(xp.zeros(tuple(x.shape), dtype=xp.bool_), x, xp.astype(src, x.dtype))


def fill(xp: Any, x: Any, value: Any) -> Any:
    is_tensor = hasattr(value, "shape")
    return copy(xp, x, value if is_tensor else xp.full((), as_value_of(x.dtype, value), x.dtype))


def to(op: Any, x: Any, dtype: Any) -> Any:
    return op(dtype=dtype or x.dtype)
