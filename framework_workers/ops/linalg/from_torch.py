"""Translates torch's linear algebra into the catalog's."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.shared.arguments import dtype_description, ints
from framework_workers.ops.shared.formulas import accumulating
from framework_workers.spec import Unsupported


def vdot(xp: Any, op: Any, x: Any) -> Any:
    return op(x=xp.conj(x))


def cross(xp: Any, op: Any, x: Any, y: Any) -> Any:
    shape = tuple(xp.broadcast_shapes(tuple(x.shape), tuple(y.shape)))
    return op(x=xp.broadcast_to(x, shape), y=xp.broadcast_to(y, shape))


@accumulating
def add_product(xp: Any, op: Any, input: Any, x: Any, y: Any, beta: Any) -> Any:
    """With a `beta` of 0, torch does not read the input."""
    input = xp.broadcast_to(input, (*x.shape[:-1], y.shape[-1]))
    return op(input=input if beta else xp.zeros_like(input), x=x, y=y)


def addmv(xp: Any, op: Any, input: Any, x: Any, y: Any, beta: Any) -> Any:
    column = xp.expand_dims(xp.broadcast_to(input, (x.shape[0],)), 1)
    return add_product(xp, op, column, x, xp.expand_dims(y, 1), beta)[:, 0]


def addr(xp: Any, op: Any, input: Any, x: Any, y: Any, beta: Any) -> Any:
    return add_product(xp, op, input, xp.expand_dims(x, 1), xp.expand_dims(y, 0), beta)


def addbmm(xp: Any, op: Any, input: Any, x: Any, y: Any, beta: Any) -> Any:
    (batch, rows, inner), columns = x.shape, y.shape[2]
    side_by_side = xp.reshape(xp.swapaxes(x, 0, 1), (rows, batch * inner))
    return add_product(xp, op, input, side_by_side, xp.reshape(y, (batch * inner, columns)), beta)


def tensordot(op: Any, x: Any, axes: Any) -> Any:
    """Paddle fills up the shorter of two lists of axes, and takes a flat list for the axes of both tensors."""
    return op(axes=axes if isinstance(axes, int) else [ints(each) for each in axes])


def _widened(xp: Any, x: Any) -> Any:
    return x if dtype_description(x.dtype).inexact else xp.astype(x, xp.int64)


def trace(xp: Any, op: Any, x: Any) -> Any:
    return op(x=_widened(xp, x))


def vander(xp: Any, op: Any, x: Any) -> Any:
    return op(x=_widened(xp, x))


def norm(xp: Any, op: Any, x: Any, p: Any, axis: Any, keepdim: Any) -> Any:
    """With a number for `p`, `torch.norm` is a vector norm over any axes."""
    if isinstance(p, str) or axis is None or len(ints(axis)) != 2:
        return op(axis=axis if axis is None or ints(axis) else None)
    shape = [1 if at - x.ndim in axis or at in axis else length for at, length in enumerate(x.shape)]
    moved = xp.moveaxis(x, list(axis), [-2, -1])
    norms = op(x=xp.reshape(moved, (*moved.shape[:-2], math.prod(moved.shape[-2:]))), axis=-1, keepdim=False)
    return xp.reshape(norms, shape) if keepdim else norms


def cov(op: Any, correction: Any) -> Any:
    if correction not in (0, 1):
        raise Unsupported("cov is bound only with a correction of 0 or 1")
    return op(ddof=bool(correction))


def qr(xp: Any, op: Any, x: Any, mode: Any) -> Any:
    return (xp.zeros((0,), dtype=x.dtype), op()) if mode == "r" else op()


def pinv(op: Any, x: Any, rcond: Any) -> Any:
    return op(rcond=dtype_description(x.dtype).eps * max(x.shape[-2:]) if rcond is None else rcond)


def solve_triangular(xp: Any, op: Any, y: Any, left: Any) -> Any:
    return op() if left else xp.swapaxes(op(y=xp.swapaxes(y, -1, -2), transpose=True), -1, -2)


def logdet(xp: Any, op: Any) -> Any:
    """That of a negative determinant is NaN, whatever the matrix, and so has no gradient."""
    both = op()
    if not xp.is_floating(both):
        return xp.log(both[0]) + both[1]
    return xp.where(both[0] < 0, xp.full_like(both[1], math.nan), both[1])


def with_status(xp: Any, op: Any, x: Any) -> Any:
    """The status of each matrix is 0 for one that the op is defined for."""
    result, status = op(), xp.zeros(tuple(x.shape[:-2]), dtype=xp.int32)
    return (*result, status) if isinstance(result, (tuple, list)) else (result, status)
