"""Running sums and products, through the framework's own functions."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions.reduction import along_one_axis


def running(xp: Any, x: Any, axis: Any, dtype: Any, function: str) -> Any:
    x, axis, shape = along_one_axis(x if dtype is None else xp.astype(x, dtype), axis)
    return getattr(xp, function)(x, axis, dtype=x.dtype).reshape(shape)


def cumsum(xp: Any, x: Any, axis: Any, dtype: Any) -> Any:
    if dtype is None and x.dtype in (xp.bool_, xp.uint8, xp.int8, xp.int16, xp.int32):
        dtype = xp.int64
    return running(xp, x, axis, dtype, "cumsum")
