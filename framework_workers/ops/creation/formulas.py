"""Formulas for new tensors, casts and copies."""

from __future__ import annotations

import itertools
import math
from typing import Any

from framework_workers.ops.creation.conventions import as_value_of, shape_lengths
from framework_workers.ops.shared.arguments import dtype_description, ints, number
from framework_workers.spec import Unsupported
from framework_workers.spec.nests import leaves

_PYTHON_NUMBERS = (bool, int, float, complex)


# New tensors, through the functions that every framework has under numpy's names.


def filled(xp: Any, shape: Any, dtype: Any, using: str) -> Any:
    return getattr(xp, using)(shape_lengths(shape), dtype=dtype or xp.float32)


def filled_like(xp: Any, x: Any, dtype: Any, using: str) -> Any:
    return getattr(xp, using)(x, dtype=dtype)


def new_filled(xp: Any, x: Any, size: Any, dtype: Any, using: str) -> Any:
    return filled(xp, size, dtype or x.dtype, using)


def full(xp: Any, shape: Any, fill_value: Any, dtype: Any) -> Any:
    dtype = dtype or {bool: xp.bool_, complex: xp.complex128}.get(type(fill_value), xp.float32)
    return xp.full(shape_lengths(shape), as_value_of(dtype, fill_value), dtype)


def full_like(xp: Any, x: Any, fill_value: Any, dtype: Any) -> Any:
    return xp.full_like(x, as_value_of(dtype or x.dtype, fill_value), dtype=dtype)


def new_full(xp: Any, x: Any, size: Any, fill_value: Any, dtype: Any) -> Any:
    return full(xp, size, fill_value, dtype or x.dtype)


def fill(xp: Any, x: Any, value: Any) -> Any:
    return xp.set_at(x, ..., as_value_of(x.dtype, value))


def eye(xp: Any, num_rows: Any, num_columns: Any, dtype: Any) -> Any:
    sizes = ints([num_rows, num_rows if num_columns is None else num_columns])
    return xp.eye(*sizes, dtype=dtype or xp.float32)


def arange(xp: Any, start: Any, end: Any, step: Any, dtype: Any) -> Any:
    """An integer dtype truncates the arguments, and a step that leads away from the end gives no values."""
    start, end, step = map(number, (0, start, step) if end is None else (start, end, step))
    dtype = dtype or (xp.float32 if float in map(type, (start, end, step)) else xp.int64)
    if not dtype_description(dtype).inexact:
        start, end, step = ints([start, end, step])
    return xp.arange(start, start if (end - start) * step < 0 else end, step, dtype=dtype)


def _whole_steps(xp: Any, start: Any, stop: Any, num: int) -> Any:
    """For integer results: the ends are truncated, and each point is measured from the nearer one."""
    start, stop = ints([start, stop])
    step, at = (stop - start) / max(num - 1, 1), xp.arange(num, dtype=xp.float64)
    return xp.where(at < max(num // 2, 1), start + step * at, stop - step * (num - 1 - at))


def linspace(xp: Any, start: Any, stop: Any, num: Any, dtype: Any) -> Any:
    dtype, num = dtype or xp.float32, int(number(num))
    if dtype_description(dtype).inexact:
        return xp.linspace(number(start), number(stop), num, dtype=dtype)
    return xp.astype(_whole_steps(xp, start, stop, num), dtype)


def logspace(xp: Any, start: Any, stop: Any, num: Any, base: Any, dtype: Any) -> Any:
    dtype, num = dtype or xp.float32, int(number(num))
    if dtype_description(dtype).inexact:
        return xp.logspace(number(start), number(stop), num, base=float(number(base)), dtype=dtype)
    return xp.astype(int(number(base)) ** _whole_steps(xp, start, stop, num), dtype)


# Changes of dtype, and copies.


def type_as(xp: Any, x: Any, other: Any) -> Any:
    return xp.astype(x, other.dtype)


def to_named(xp: Any, x: Any, dtype: str) -> Any:
    return xp.astype(x, getattr(xp, dtype))


def _from_nest(xp: Any, nest: Any, dtypes: tuple[Any, ...]) -> Any:
    """A tensor without a gradient. Python's numbers get the one of `dtypes` that is for their widest kind."""
    items = list(leaves(nest))
    if all(type(item) in _PYTHON_NUMBERS for item in items):
        kind = max((_PYTHON_NUMBERS.index(type(item)) for item in items), default=2)
        return xp.asarray(nest, dtype=dtypes[kind])
    if isinstance(nest, (list, tuple)):
        return xp.stack([_from_nest(xp, item, dtypes) for item in nest])
    return xp.stop_gradient(nest)


def assign(xp: Any, x: Any) -> Any:
    """Numbers are read as numpy reads them, and a lone one as a list of one."""
    if type(x) in _PYTHON_NUMBERS:
        x = [x]
    if isinstance(x, (list, tuple)):
        return _from_nest(xp, x, (xp.bool_, xp.int64, xp.float64, xp.complex128))
    return xp.astype(x, x.dtype)


def to_tensor(xp: Any, data: Any, dtype: Any) -> Any:
    if dtype is None:
        return _from_nest(xp, data, (xp.bool_, xp.int64, xp.float32, xp.complex64))
    return xp.astype(_from_nest(xp, data, (xp.bool_, xp.int64, xp.float64, xp.complex128)), dtype)


def set_storage(xp: Any, x: Any, source: Any, shape: Any, stride: Any, offset: int) -> Any:
    """A strided window on `source`. Paddle counts `offset` in bytes, and `stride` in elements."""
    if source is None:
        return xp.zeros((0,), dtype=x.dtype)
    lengths = list(source.shape) if shape is None else ints(shape)
    steps = [math.prod(lengths[at + 1 :]) for at in range(len(lengths))] if stride is None else ints(stride)
    first = offset // source.dtype.itemsize
    last = first + sum((length - 1) * step for length, step in zip(lengths, steps, strict=True))
    if 0 not in lengths and last >= math.prod(source.shape):
        raise Unsupported(f"element {last} lies beyond the source, so the result is undefined")
    positions = xp.asarray(first)
    for length, step in zip(lengths, steps, strict=True):
        positions = positions[..., None] + xp.arange(length) * step
    return source.reshape(-1)[positions]


def parameters_to_vector(xp: Any, parameters: Any) -> Any:
    return xp.stop_gradient(xp.concatenate([each.reshape(-1) for each in parameters]))


def vector_to_parameters(xp: Any, vec: Any, parameters: Any) -> list[Any]:
    bounds = itertools.pairwise([0, *itertools.accumulate(math.prod(each.shape) for each in parameters)])
    return [vec[start:end].reshape(each.shape) for (start, end), each in zip(bounds, parameters, strict=True)]
