"""Changes of dtype, and copies."""

from __future__ import annotations

import itertools
import math
from typing import Any

from framework_workers.backends.conventions import ints
from framework_workers.spec import Unsupported
from framework_workers.spec.nests import leaves

_PYTHON_NUMBERS = (bool, int, float, complex)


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
