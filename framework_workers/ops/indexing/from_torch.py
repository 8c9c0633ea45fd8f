"""Translates torch's indexing into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.indexing.conventions import optional_subscript, subscript_on_axis
from framework_workers.ops.shared.axes import axis_index


def index(op: Any, item: Any) -> Any:
    return op(item=optional_subscript(item))


def index_put(xp: Any, op: Any, x: Any, indices: Any, value: Any, accumulate: Any) -> Any:
    """An index of None leaves its axis whole."""
    if all(each is not None for each in indices):
        return op(indices=tuple(indices))
    size = math.prod(x.shape)
    places = xp.reshape(xp.arange(size), tuple(x.shape))[optional_subscript(indices)]
    written = xp.reshape(xp.broadcast_to(value, tuple(places.shape)), (-1,))
    flat = op(
        x=xp.reshape(x, (size,)), indices=(xp.reshape(places, (-1,)),), value=written, accumulate=accumulate
    )
    return xp.reshape(flat, tuple(x.shape))


def select(op: Any, x: Any, dim: Any, index: Any) -> Any:
    return op(item=subscript_on_axis(axis_index(dim, x.ndim), index))


def sliced(op: Any, x: Any, dim: Any, start: Any, end: Any, step: Any) -> Any:
    return select(op, x, dim, slice(*slice(start, end, step).indices(x.shape[dim])))


def slice_scatter(op: Any, x: Any, dim: Any, start: Any, end: Any, step: Any) -> Any:
    start, end, step = slice(start, end, step).indices(x.shape[dim])
    return op(x=x, axes=[axis_index(dim, x.ndim)], starts=[start], ends=[max(start, end)], strides=[step])


def slice_backward(
    xp: Any, op: Any, value: Any, input_sizes: Any, dim: Any, start: Any, end: Any, step: Any
) -> Any:
    return slice_scatter(op, xp.zeros(tuple(input_sizes), dtype=value.dtype), dim, start, end, step)


def select_backward(xp: Any, op: Any, values: Any, input_sizes: Any) -> Any:
    return op(x=xp.zeros(tuple(input_sizes), dtype=values.dtype))


# torch takes a tensor of no dimensions for one of a single element.


def _lifted(xp: Any, x: Any) -> Any:
    return xp.reshape(x, (1,)) if hasattr(x, "shape") and not x.ndim else x


def gather(xp: Any, op: Any, arr: Any, indices: Any) -> Any:
    if 0 in indices.shape:
        return xp.reshape(xp.reshape(arr, (-1,))[:0], tuple(indices.shape))
    return xp.reshape(op(arr=_lifted(xp, arr), indices=_lifted(xp, indices)), tuple(indices.shape))


def take_along_dim(xp: Any, op: Any, arr: Any, indices: Any, axis: Any) -> Any:
    if axis is None:
        return op(arr=xp.reshape(arr, (-1,)), indices=xp.reshape(indices, (-1,)), axis=0)
    return op()


def along_index(xp: Any, op: Any, x: Any, index: Any, value: Any) -> Any:
    is_source = hasattr(value, "shape") and not x.ndim
    result = op(x=_lifted(xp, x), index=_lifted(xp, index), value=_lifted(xp, value) if is_source else value)
    return xp.reshape(result, tuple(x.shape))


def index_select(xp: Any, op: Any, x: Any, index: Any) -> Any:
    result = op(x=_lifted(xp, x), index=_lifted(xp, index))
    return result if x.ndim else xp.reshape(result, ())


def scatter(xp: Any, op: Any, arr: Any, indices: Any, values: Any) -> Any:
    if 0 in indices.shape:
        return arr
    result = op(arr=_lifted(xp, arr), indices=_lifted(xp, indices), values=_lifted(xp, values))
    return xp.reshape(result, tuple(arr.shape))


def scatter_reduce(xp: Any, op: Any, input: Any, index: Any, src: Any) -> Any:
    if 0 in index.shape:
        return input
    result = op(input=_lifted(xp, input), index=_lifted(xp, index), src=_lifted(xp, src))
    return xp.reshape(result, tuple(input.shape))


def index_copy(xp: Any, x: Any, dim: Any, index: Any, source: Any) -> Any:
    rows, written = (xp.moveaxis(_lifted(xp, each), dim, 0) for each in (x, source))
    return xp.reshape(xp.moveaxis(xp.set_at(rows, _lifted(xp, index), written), 0, dim), tuple(x.shape))
