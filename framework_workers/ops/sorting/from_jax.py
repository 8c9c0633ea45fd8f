"""Translates JAX's sorting and searching into the catalog's."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import Unsupported


def sort(xp: Any, op: Any, x: Any, axis: Any) -> Any:
    """The axis None flattens."""
    return op(x=xp.reshape(x, (-1,)), axis=0) if axis is None else op()


def sort_by_first(xp: Any, op: Any, operand: Any, dimension: Any, is_stable: Any) -> Any:
    """One array, or several in the order of the first."""
    is_several = isinstance(operand, (tuple, list))
    arrays = list(operand) if is_several else [operand]
    if len(arrays) > 1 and not is_stable:
        raise Unsupported("an unstable sort of several arrays has many right answers")
    order = op(x=xp.stop_gradient(arrays[0]), axis=dimension, stable=True)
    results = [xp.take_along_axis(each, order, dimension) for each in arrays]
    return results if is_several else results[0]


def top_k(xp: Any, op: Any) -> Any:
    values, indices = op()
    return values, xp.astype(indices, xp.int32)


def unique(xp: Any, op: Any, x: Any, return_index: Any, return_inverse: Any, axis: Any) -> Any:
    """Without an axis, JAX's inverse has the shape of the input."""
    found = op()
    if not return_inverse or axis is not None:
        return found
    at = 1 + bool(return_index)
    return *found[:at], xp.reshape(found[at], tuple(x.shape)), *found[at + 1 :]


def nonzero(op: Any, x: Any) -> Any:
    positions = op()
    return tuple(positions[:, axis] for axis in range(x.ndim))


def flatnonzero(xp: Any, op: Any, x: Any) -> Any:
    return op(x=xp.reshape(x, (-1,)))[:, 0]


def digitize(xp: Any, op: Any, sorted_sequence: Any, right: Any) -> Any:
    """`right` names the closed end of a bin, which is the opposite of Paddle's. The bins may also descend."""
    ascending = op(right=not right, out_int32=True)
    descending = op(sorted_sequence=xp.flip(sorted_sequence, [0]), right=not right, out_int32=True)
    return xp.where(
        sorted_sequence[-1] >= sorted_sequence[0], ascending, sorted_sequence.shape[0] - descending
    )
