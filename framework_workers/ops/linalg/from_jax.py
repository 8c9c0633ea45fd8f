"""Translates JAX's linear algebra into the catalog's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared import translations
from framework_workers.ops.shared.arguments import dtype_description
from framework_workers.ops.shared.translations import in_preferred_dtype
from framework_workers.spec import Unsupported

# Products.


def matmul(xp: Any, op: Any, x: Any, y: Any, preferred_element_type: Any) -> Any:
    return in_preferred_dtype(xp, lambda x, y: op(x=x, y=y), [x, y], preferred_element_type)


def dot(xp: Any, op: Any, x: Any, y: Any, preferred_element_type: Any) -> Any:
    """The last axis of x meets the last but one of y. With a scalar, it is a plain product."""
    summed = ([x.ndim - 1], [max(y.ndim - 2, 0)]) if x.ndim and y.ndim else ([], [])
    return dot_general(xp, op, x, y, (summed, ([], [])), preferred_element_type)


def dot_general(xp: Any, op: Any, x: Any, y: Any, dimension_numbers: Any, preferred_element_type: Any) -> Any:
    """As a batch of matrix products. The result has the batch axes, then the other axes of x, then those of y."""
    (x_summed, y_summed), (x_batch, y_batch) = dimension_numbers
    x_free = [axis for axis in range(x.ndim) if axis not in (*x_summed, *x_batch)]
    y_free = [axis for axis in range(y.ndim) if axis not in (*y_summed, *y_batch)]
    left, right = _merged(xp, x, x_batch, x_free, x_summed), _merged(xp, y, y_batch, y_summed, y_free)
    shape = [*(x.shape[axis] for axis in (*x_batch, *x_free)), *(y.shape[axis] for axis in y_free)]
    return xp.reshape(matmul(xp, op, left, right, preferred_element_type), shape)


def _merged(xp: Any, x: Any, *groups: Sequence[int]) -> Any:
    """With one axis for each group of axes."""
    ordered = xp.transpose(x, [axis for group in groups for axis in group])
    return xp.reshape(ordered, [math.prod(x.shape[axis] for axis in group) for group in groups])


def einsum(xp: Any, op: Any, equation: Any, operands: Any, preferred_element_type: Any) -> Any:
    def contract(*operands: Any) -> Any:
        return translations.einsum(op, equation, operands)

    return in_preferred_dtype(xp, contract, operands, preferred_element_type)


def vdot(xp: Any, op: Any, x: Any, y: Any) -> Any:
    return op(x=xp.conj(xp.reshape(x, (-1,))), y=xp.reshape(y, (-1,)))


def cross(xp: Any, op: Any, x: Any, y: Any, axis: Any) -> Any:
    if (x.shape[axis], y.shape[axis]) != (3, 3):
        raise Unsupported("cross is bound only for vectors of three elements")
    x, y = xp.moveaxis(x, axis, -1), xp.moveaxis(y, axis, -1)
    shape = tuple(xp.broadcast_shapes(tuple(x.shape), tuple(y.shape)))
    return xp.moveaxis(op(x=xp.broadcast_to(x, shape), y=xp.broadcast_to(y, shape), axis=-1), -1, axis)


def cov(op: Any, bias: Any) -> Any:
    return op(ddof=not bias)


# Decompositions.


def _adjoint(xp: Any, x: Any) -> Any:
    return xp.conj(xp.swapaxes(x, -1, -2))


def of_hermitian_part(xp: Any, op: Any, x: Any, symmetrize_input: Any = True) -> Any:
    """JAX reads both triangles, unless it is told not to."""
    return op(x=(x + _adjoint(xp, x)) / 2 if symmetrize_input else x)


def cholesky_by_triangle(xp: Any, op: Any, x: Any, lower: Any) -> Any:
    return op() if lower else _adjoint(xp, op(x=_adjoint(xp, x)))


def lu_factor(op: Any) -> Any:
    """JAX counts its pivots from 0."""
    packed, pivots = op()
    return packed, pivots - 1


def pinv(op: Any, x: Any, rcond: Any) -> Any:
    return op(rcond=10 * dtype_description(x.dtype).eps * max(x.shape[-2:]) if rcond is None else rcond)


# Solvers. JAX takes a vector where Paddle wants a matrix of one column.


def _for_columns(xp: Any, solver: Any, sides: Any) -> Any:
    return solver(sides) if sides.ndim > 1 else solver(xp.expand_dims(sides, 1))[..., 0]


def solve(xp: Any, op: Any, x: Any, y: Any) -> Any:
    """Paddle would take a matrix for a batch of vectors, if x has one axis more."""

    def solver(sides: Any) -> Any:
        return op(y=xp.reshape(sides, (*[1] * (x.ndim - sides.ndim), *sides.shape)))

    return _for_columns(xp, solver, y)


def solve_triangular(xp: Any, op: Any, x: Any, y: Any, trans: Any, lower: Any) -> Any:
    if y.ndim > 1 and x.ndim == y.ndim + 1:
        raise Unsupported("solve_triangular is not bound for a batch of vectors")
    x = xp.conj(x) if trans in (2, "C") else x
    return _for_columns(
        xp, lambda sides: op(x=x, y=sides, upper=not lower, transpose=trans not in (0, "N")), y
    )


def triangular_solve(
    xp: Any, op: Any, x: Any, y: Any, left_side: Any, lower: Any, transpose: Any, conjugate_a: Any
) -> Any:
    x = xp.conj(x) if conjugate_a else x

    def solver(sides: Any) -> Any:
        return op(x=x, y=sides, upper=not lower, transpose=bool(transpose) == bool(left_side))

    if y.ndim < x.ndim:
        return solver(xp.expand_dims(y, -1))[..., 0]
    return solver(y) if left_side else xp.swapaxes(solver(xp.swapaxes(y, -1, -2)), -1, -2)


def cho_solve(xp: Any, op: Any, c_and_lower: Any, x: Any) -> Any:
    """Only one triangle of the factor counts, also for its gradient."""
    factor, lower = c_and_lower
    factor = xp.tril(factor) if lower else xp.triu(factor)
    return _for_columns(xp, lambda sides: op(x=sides, y=factor, upper=not lower), x)


def lu_solve(xp: Any, op: Any, lu_and_piv: Any, b: Any) -> Any:
    packed, pivots = lu_and_piv
    return _for_columns(xp, lambda sides: op(b=sides, lu=packed, pivots=xp.astype(pivots + 1, xp.int32)), b)
