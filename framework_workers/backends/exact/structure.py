"""Functions that make tensors, or only move their elements. numpy does the moving."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from framework_workers.backends.exact import tape
from framework_workers.backends.exact.arrays import (
    Array,
    asarray,
    astype,
    broadcast_to,
    plain_index,
    result_type,
)
from framework_workers.spec import DType
from framework_workers.spec.dtypes import BOOL, FLOAT32, INT64


def _moving(function: Callable[..., np.ndarray]) -> Callable[..., Array]:
    def moved(x: Array, *args: Any, **kwargs: Any) -> Array:
        options = {name: plain_index(value) for name, value in kwargs.items()}
        return tape.rearranged(lambda data: function(data, *plain_index(args), **options), x)

    return moved


def _joining(function: Callable[..., np.ndarray]) -> Callable[..., Array]:
    def joined(tensors: Sequence[Array], axis: int = 0) -> Array:
        dtype = result_type(*tensors)
        return tape.rearranged(lambda *data: function(data, axis), *(astype(each, dtype) for each in tensors))

    return joined


reshape, ravel, squeeze, expand_dims, atleast_1d = map(
    _moving, (np.reshape, np.ravel, np.squeeze, np.expand_dims, np.atleast_1d)
)
transpose, moveaxis, swapaxes, flip, roll, rot90 = map(
    _moving, (np.transpose, np.moveaxis, np.swapaxes, np.flip, np.roll, np.rot90)
)
tile, repeat, diagonal, take_along_axis = map(_moving, (np.tile, np.repeat, np.diagonal, np.take_along_axis))
concatenate, stack = _joining(np.concatenate), _joining(np.stack)
broadcast_shapes = np.broadcast_shapes


def stop_gradient(x: Array) -> Array:
    return Array(x.data, x.dtype)


def full(shape: Sequence[int], fill_value: Any, dtype: DType = FLOAT32) -> Array:
    return broadcast_to(asarray(fill_value, dtype), shape)


def zeros(shape: Sequence[int], dtype: DType = FLOAT32) -> Array:
    return full(shape, 0, dtype)


def ones(shape: Sequence[int], dtype: DType = FLOAT32) -> Array:
    return full(shape, 1, dtype)


def full_like(x: Array, fill_value: Any, dtype: DType | None = None) -> Array:
    return full(x.shape, fill_value, dtype or x.dtype)


def zeros_like(x: Array, dtype: DType | None = None) -> Array:
    return full_like(x, 0, dtype)


def ones_like(x: Array, dtype: DType | None = None) -> Array:
    return full_like(x, 1, dtype)


def arange(*bounds: int, dtype: DType = INT64) -> Array:
    return asarray(np.arange(*bounds), dtype)


def eye(size: int, dtype: DType = BOOL) -> Array:
    return asarray(np.eye(size, dtype=bool), dtype)


def set_at(x: Array, index: Any, values: Any) -> Array:
    def assigned(data: np.ndarray, new: np.ndarray) -> np.ndarray:
        data = data.copy()
        data[plain_index(index)] = new[()]
        return data

    return tape.rearranged(assigned, x, asarray(values, x.dtype))


def add_at(x: Array, indices: tuple[Any, ...], values: Array) -> Array:
    places = np.arange(x.size).reshape(x.shape)[plain_index(indices)]
    return x + tape.scattered(broadcast_to(asarray(values, x.dtype), places.shape), places, x.shape)
