"""Formulas for subscripts, gathers and scatters."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.indexing.conventions import split_coordinates
from framework_workers.ops.shared.arguments import ints

_NUMBER_DTYPES = {bool: "bool_", int: "int64", float: "float32", complex: "complex64"}


# Slices.


def crop(xp: Any, x: Any, shape: Any, offsets: Any) -> Any:
    """A length of -1 reaches to the end of the axis."""
    lengths = [-1] * x.ndim if shape is None else ints(shape)
    starts = [0] * x.ndim if offsets is None else ints(offsets)
    parts = []
    for start, length, whole in zip(starts, lengths, x.shape, strict=True):
        stop = whole if length == -1 else start + length
        if not 0 <= start <= stop <= whole:
            raise IndexError(f"{length} elements from {start} do not fit a length of {whole}")
        parts.append(slice(start, stop))
    return x[tuple(parts)]


# Reading by index or by condition.


def gather_nd(xp: Any, x: Any, index: Any) -> Any:
    if index.shape[-1] == 0:
        return xp.broadcast_to(x, (*index.shape[:-1], *x.shape))
    return x[split_coordinates(index)]


def index_sample(xp: Any, x: Any, index: Any) -> Any:
    if x.ndim != 2 or index.ndim != 2 or x.shape[0] != index.shape[0]:
        raise ValueError("x and index must be matrices with the same number of rows")
    return x[xp.arange(x.shape[0])[:, None], index]


def multiplex(xp: Any, inputs: Sequence[Any], index: Any) -> Any:
    rows = index.shape[0]
    if rows > inputs[0].shape[0]:
        raise IndexError(f"the index has {rows} rows, and the inputs have {inputs[0].shape[0]}")
    return xp.stack(inputs)[index.reshape(rows), xp.arange(rows)]


def where(xp: Any, condition: Any, x: Any, y: Any) -> Any:
    """A number has the dtype that `to_tensor` gives it, and counts in the promotion as a tensor does."""
    if x is None and y is None:
        return xp.where(condition)
    dtypes = (getattr(xp, _NUMBER_DTYPES[type(v)]) if type(v) in _NUMBER_DTYPES else v.dtype for v in (x, y))
    dtype = xp.promote_types(*dtypes)
    x, y = (xp.full((), v, dtype) if type(v) in _NUMBER_DTYPES else xp.astype(v, dtype) for v in (x, y))
    return xp.where(condition, x, y)


def shard_index(xp: Any, input: Any, index_num: int, nshards: int, shard_id: int, ignore_value: int) -> Any:
    if not 0 <= shard_id < nshards:
        raise ValueError(f"there is no shard {shard_id} among {nshards}")
    size = (index_num + nshards - 1) // nshards
    return xp.where(input // size == shard_id, input % size, ignore_value)


# Writing by coordinates.


def scatter_nd_add(xp: Any, x: Any, index: Any, updates: Any) -> Any:
    *batch, depth = index.shape
    if tuple(updates.shape) != (*batch, *x.shape[depth:]):
        raise ValueError(f"updates must have the shape {(*batch, *x.shape[depth:])}")
    if depth == 0:
        return x + xp.astype(xp.sum(updates.reshape((math.prod(batch), *x.shape)), 0), x.dtype)
    return xp.add_at(x, split_coordinates(index), updates)


def scatter_nd(xp: Any, index: Any, updates: Any, shape: Any) -> Any:
    return scatter_nd_add(xp, xp.full(ints(shape), 0, updates.dtype), index, updates)


def index_put(xp: Any, x: Any, indices: Sequence[Any], value: Any, accumulate: bool) -> Any:
    if value.shape == (1,):
        value = value[0]
    return (xp.add_at if accumulate else xp.set_at)(x, tuple(indices), value)
