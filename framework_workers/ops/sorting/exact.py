"""What sorting and selecting by rank mean. NaN is the largest number."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.ops.definitions import by_formula, defines
from framework_workers.ops.shared.arguments import number
from framework_workers.ops.shared.axes import along_one_axis, reduced_shape

by_formula("argmax", "argmin")


def _ranked(x: Array, axis: int | None, ranks: slice, *, descending: bool) -> tuple[Array, Array]:
    """The elements of those ranks along an axis, and their indices."""
    rows, at, _ = along_one_axis(x, -1 if axis is None else axis)
    indices = xp.argsort(rows, at, descending=descending)[(*[slice(None)] * at, ranks)]
    shape = indices.shape if x.ndim else ()
    return xp.take_along_axis(rows, indices, at).reshape(shape), indices.reshape(shape)


@defines("sort", ignore=("stable",))
@defines("msort", rename={"input": "x"}, fixed={"axis": 0, "descending": False})
def sort(x: Array, axis: int, descending: bool) -> Array:
    return _ranked(x, axis, slice(None), descending=descending)[0]


@defines("argsort", ignore=("stable",))
def argsort(x: Array, axis: int, descending: bool) -> Array:
    return _ranked(x, axis, slice(None), descending=descending)[1]


@defines("topk", ignore=("sorted",))
def topk(x: Array, k: Any, axis: int | None, largest: bool) -> tuple[Array, Array]:
    return _ranked(x, axis, slice(int(number(k))), descending=largest)


@defines("kthvalue")
def kthvalue(x: Array, k: int, axis: int | None, keepdim: bool) -> list[Array]:
    shape = reduced_shape(x.shape, -1 if axis is None else axis, keepdim)
    return [each.reshape(shape) for each in _ranked(x, axis, slice(k - 1, k), descending=False)]
