"""Translates JAX's activations into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.axes import as_rows, reduced_axes
from framework_workers.ops.shared.formulas import accumulating


def over_axes(xp: Any, op: Any, x: Any, axis: Any, where: Any = None) -> Any:
    """A softmax over any number of axes. An element outside `where` gets what minus infinity would."""
    if where is None:
        return _over_axes(xp, op, x, axis)
    lowest = xp.full((), -math.inf, x.dtype)
    result = _over_axes(xp, op, xp.where(where, x, lowest), axis)
    # That is 0 or minus infinity, also in a row that has no element inside.
    outside = op(x=xp.stack([lowest, xp.zeros_like(lowest)]), axis=0)[0]
    return xp.where(where, result, outside)


def _over_axes(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    if isinstance(axis, int):
        return op(x=x)
    axes = reduced_axes(axis, x.ndim)
    last = tuple(range(x.ndim - len(axes), x.ndim))
    shape = tuple(xp.moveaxis(x, axes, last).shape)
    return xp.moveaxis(xp.reshape(op(x=as_rows(xp, x, axes), axis=-1), shape), last, axes)


@accumulating
def squareplus(xp: Any, x: Any, b: Any) -> Any:
    return (x + xp.sqrt(x * x + b)) / 2


@accumulating
def sparse_plus(xp: Any, x: Any) -> Any:
    return xp.where(x <= -1, xp.zeros_like(x), xp.where(x >= 1, x, (x + 1) * (x + 1) / 4))
