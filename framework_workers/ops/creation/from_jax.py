"""Translates JAX's new arrays into the catalog's. With 64 bits enabled, those are its default dtypes."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.arguments import ints


def _default_dtype(xp: Any, *numbers: Any) -> Any:
    kinds = {complex: xp.complex128, float: xp.float64, int: xp.int64, bool: xp.bool_}
    return next(dtype for kind, dtype in kinds.items() if kind in map(type, numbers))


def filled(xp: Any, op: Any, shape: Any, dtype: Any) -> Any:
    return op(shape=ints(shape), dtype=dtype or xp.float64)


def full(xp: Any, op: Any, shape: Any, fill_value: Any, dtype: Any) -> Any:
    return op(shape=ints(shape), dtype=dtype or _default_dtype(xp, fill_value))


def eye(xp: Any, op: Any, num_rows: Any, num_columns: Any, dtype: Any, k: Any = 0) -> Any:
    """Another diagonal is the main one of a larger matrix."""
    columns = num_rows if num_columns is None else num_columns
    larger = op(num_rows=num_rows + max(k, 0), num_columns=columns + max(-k, 0), dtype=dtype or xp.float64)
    return larger[max(k, 0) :, max(-k, 0) :]


def arange(xp: Any, op: Any, start: Any, end: Any, step: Any, dtype: Any) -> Any:
    return op(step=1 if step is None else step, dtype=dtype or _default_dtype(xp, start, end, step))


def spaced(xp: Any, op: Any, start: Any, stop: Any, num: Any, endpoint: Any, dtype: Any) -> Any:
    """JAX rounds down for an integer dtype."""
    points = op(num=num if endpoint else num + 1, dtype=_default_dtype(xp, start, stop, 1.0))[:num]
    is_whole = dtype in (xp.uint8, xp.int8, xp.int16, xp.int32, xp.int64)
    return xp.astype(xp.floor(points) if is_whole else points, dtype or points.dtype)


def iota(xp: Any, op: Any, dtype: Any, end: Any) -> Any:
    return xp.astype(op(start=0, end=end, dtype=xp.int64), dtype)


def broadcasted_iota(xp: Any, op: Any, dtype: Any, shape: Any, dimension: Any) -> Any:
    counts = iota(xp, op, dtype, shape[dimension])
    lengths = [length if axis == dimension else 1 for axis, length in enumerate(shape)]
    return xp.broadcast_to(xp.reshape(counts, lengths), tuple(shape))


def stop_gradient(xp: Any, x: Any) -> Any:
    return xp.stop_gradient(x)
