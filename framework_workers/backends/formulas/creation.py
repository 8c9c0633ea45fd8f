"""New tensors, through the functions that every framework has under numpy's names."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import ints, number
from framework_workers.backends.conventions.creation import described, held_by, lengths


def filled(xp: Any, shape: Any, dtype: Any, using: str) -> Any:
    return getattr(xp, using)(lengths(shape), dtype=dtype or xp.float32)


def filled_like(xp: Any, x: Any, dtype: Any, using: str) -> Any:
    return getattr(xp, using)(x, dtype=dtype)


def new_filled(xp: Any, x: Any, size: Any, dtype: Any, using: str) -> Any:
    return filled(xp, size, dtype or x.dtype, using)


def full(xp: Any, shape: Any, fill_value: Any, dtype: Any) -> Any:
    dtype = dtype or {bool: xp.bool_, complex: xp.complex128}.get(type(fill_value), xp.float32)
    return xp.full(lengths(shape), held_by(dtype, fill_value), dtype)


def full_like(xp: Any, x: Any, fill_value: Any, dtype: Any) -> Any:
    return xp.full_like(x, held_by(dtype or x.dtype, fill_value), dtype=dtype)


def new_full(xp: Any, x: Any, size: Any, fill_value: Any, dtype: Any) -> Any:
    return full(xp, size, fill_value, dtype or x.dtype)


def fill(xp: Any, x: Any, value: Any) -> Any:
    return xp.set_at(x, ..., held_by(x.dtype, value))


def eye(xp: Any, num_rows: Any, num_columns: Any, dtype: Any) -> Any:
    sizes = ints([num_rows, num_rows if num_columns is None else num_columns])
    return xp.eye(*sizes, dtype=dtype or xp.float32)


def arange(xp: Any, start: Any, end: Any, step: Any, dtype: Any) -> Any:
    """An integer dtype truncates the arguments, and a step that leads away from the end gives no values."""
    start, end, step = map(number, (0, start, step) if end is None else (start, end, step))
    dtype = dtype or (xp.float32 if float in map(type, (start, end, step)) else xp.int64)
    if not described(dtype).inexact:
        start, end, step = ints([start, end, step])
    return xp.arange(start, start if (end - start) * step < 0 else end, step, dtype=dtype)


def _whole_steps(xp: Any, start: Any, stop: Any, num: int) -> Any:
    """For integer results: the ends are truncated, and each point is measured from the nearer one."""
    start, stop = ints([start, stop])
    step, at = (stop - start) / max(num - 1, 1), xp.arange(num, dtype=xp.float64)
    return xp.where(at < max(num // 2, 1), start + step * at, stop - step * (num - 1 - at))


def linspace(xp: Any, start: Any, stop: Any, num: Any, dtype: Any) -> Any:
    dtype, num = dtype or xp.float32, int(number(num))
    if described(dtype).inexact:
        return xp.linspace(number(start), number(stop), num, dtype=dtype)
    return xp.astype(_whole_steps(xp, start, stop, num), dtype)


def logspace(xp: Any, start: Any, stop: Any, num: Any, base: Any, dtype: Any) -> Any:
    dtype, num = dtype or xp.float32, int(number(num))
    if described(dtype).inexact:
        return xp.logspace(number(start), number(stop), num, base=float(number(base)), dtype=dtype)
    return xp.astype(int(number(base)) ** _whole_steps(xp, start, stop, num), dtype)
