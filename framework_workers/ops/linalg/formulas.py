"""Formulas for linear algebra."""

from __future__ import annotations

import string
from typing import Any

from framework_workers.ops.linalg.conventions import paired_axes
from framework_workers.ops.shared.arguments import ints, number
from framework_workers.ops.shared.axes import axis_index, reduced_axes

# Products and contractions. Most only translate Paddle's arguments for the framework's own function.


def matmul(xp: Any, x: Any, y: Any, transpose_x: bool = False, transpose_y: bool = False) -> Any:
    """A vector is never transposed, and the product of int8 matrices is int32."""
    if x.dtype == xp.int8:
        x, y = xp.astype(x, xp.int32), xp.astype(y, xp.int32)
    return xp.matmul(x.mT if transpose_x and x.ndim > 1 else x, y.mT if transpose_y and y.ndim > 1 else y)


def dot(xp: Any, x: Any, y: Any) -> Any:
    """Matrices are batches of vectors. Neither side is conjugated."""
    if x.shape != y.shape:
        raise ValueError(f"dot needs equal shapes, not {tuple(x.shape)} and {tuple(y.shape)}")
    return xp.einsum("bi,bi->b", x, y) if x.ndim > 1 else xp.dot(x.reshape(-1), y.reshape(-1))


def outer(xp: Any, x: Any, y: Any) -> Any:
    return xp.outer(xp.ravel(x), xp.ravel(y))


def vecdot(xp: Any, x: Any, y: Any, axis: int) -> Any:
    """The axis is one of the broadcast shape. Integers are summed as int64."""
    shape = xp.broadcast_shapes(x.shape, y.shape) or (1,)
    x, y = xp.broadcast_to(x, shape), xp.broadcast_to(y, shape)
    if xp.is_floating(xp.real(x)):
        return xp.linalg.vecdot(x, y, axis=axis)
    return xp.sum(x * y, axis=axis, dtype=xp.int64)


def cross(xp: Any, x: Any, y: Any, axis: int | None) -> Any:
    if axis in (None, 9):
        if 3 not in x.shape:
            raise ValueError(f"no axis of the shape {tuple(x.shape)} has length 3")
        axis = tuple(x.shape).index(3)
    return xp.linalg.cross(x, y, axis=axis)


def add_product(xp: Any, input: Any, x: Any, y: Any, beta: float, alpha: float) -> Any:
    product = xp.matmul(x, y)
    return xp.astype(beta * xp.broadcast_to(input, product.shape) + alpha * product, product.dtype)


def tensordot(xp: Any, x: Any, y: Any, axes: Any) -> Any:
    """A contracted axis of length 1 is broadcast against its partner."""
    of_x, of_y = paired_axes(axes, x.ndim)
    shape_x, shape_y = list(x.shape), list(y.shape)
    for first, second in zip(of_x, of_y, strict=True):
        if shape_x[first] == 1:
            shape_x[first] = shape_y[second]
        elif shape_y[second] == 1:
            shape_y[second] = shape_x[first]
    return xp.tensordot(xp.broadcast_to(x, shape_x), xp.broadcast_to(y, shape_y), (of_x, of_y))


def einsum(xp: Any, equation: str, operands: Any) -> Any:
    """Labels are uncased. One that is repeated in the output puts the result on a diagonal."""
    inputs, arrow, output = equation.replace(" ", "").lower().partition("->")
    labels = output.replace("...", ".")
    distinct = "".join(dict.fromkeys(labels))
    result = xp.einsum(inputs + arrow + distinct.replace(".", "..."), *operands)
    if distinct == labels:
        return result
    terms, factors, spread = [distinct], [result], ""
    for position, label in enumerate(labels):
        if label not in spread:
            spread += label
            continue
        axis = distinct.index(label)
        length = result.shape[axis - len(distinct) if "." in distinct[:axis] else axis]
        spread += string.ascii_uppercase[position]
        terms.append(label + spread[-1])
        factors.append(xp.eye(length, dtype=result.dtype))
    return xp.einsum(f"{','.join(terms)}->{spread}".replace(".", "..."), *factors)


def trace(xp: Any, x: Any, offset: int, axis1: int, axis2: int) -> Any:
    return xp.sum(xp.diagonal(x, offset, axis1, axis2), axis=-1, dtype=x.dtype)


# Norms and distances, through the framework's own `linalg`.


def vector_norm(xp: Any, x: Any, p: float, axis: Any = None, keepdim: bool = False, dtype: Any = None) -> Any:
    x = x if dtype is None else xp.astype(x, dtype)
    if not x.ndim:
        return xp.linalg.vector_norm(x[None], ord=p, axis=0)
    return xp.linalg.vector_norm(x, ord=p, axis=reduced_axes(axis, x.ndim), keepdims=keepdim)


def matrix_norm(xp: Any, x: Any, p: float | str, axis: Any, keepdim: bool) -> Any:
    rows, columns = ints(axis)
    return xp.linalg.norm(x, p, (rows, columns), keepdim)


def norm(xp: Any, x: Any, p: float | str | None, axis: Any, keepdim: bool, dtype: Any) -> Any:
    """Two axes make a matrix norm. None flattens, except for the nuclear norm."""
    x = x if dtype is None else xp.astype(x, dtype)
    if axis is None and p == "nuc":
        axis = list(range(x.ndim))
    if (isinstance(p, str) and p != "fro") or (axis is not None and len(ints(axis)) == 2):
        return matrix_norm(xp, x, "fro" if p is None else p, axis, keepdim)
    return vector_norm(xp, x, 2 if p is None or isinstance(p, str) else p, axis, keepdim)


def renorm(xp: Any, x: Any, p: float, axis: int, max_norm: float) -> Any:
    within = tuple(1 + each for each in range(x.ndim) if each != axis_index(axis, x.ndim))
    norms = xp.linalg.vector_norm(x[None], ord=p, axis=(0, *within), keepdims=True)[0]
    over = norms > max_norm
    return xp.where(over, x * (max_norm / xp.where(over, norms, 1)), x)


def corrcoef(xp: Any, x: Any, rowvar: bool) -> Any:
    return xp.corrcoef(x if rowvar or x.ndim < 2 else x.mT)


# Linear systems and inverses, through the framework's own `linalg`.


def solve(xp: Any, x: Any, y: Any, left: bool) -> Any:
    """A `y` of the shape of x less its last axis is a batch of vectors."""
    if not left:
        return solve(xp, x.mT, y.mT[(None,) * (x.ndim - y.ndim)], True).mT
    if y.ndim == 1 or y.shape == x.shape[:-1]:
        return xp.linalg.solve(x, y[(None,) * (x.ndim - 1 - y.ndim)][..., None])[..., 0]
    return xp.linalg.solve(x, y)


def pinv(xp: Any, x: Any, rcond: Any, hermitian: bool) -> Any:
    return xp.linalg.pinv(x, rtol=float(number(rcond)), hermitian=hermitian)


def cholesky_inverse(xp: Any, x: Any, upper: bool) -> Any:
    return xp.linalg.inv(x.mT @ x if upper else x @ x.mT)


def slogdet(xp: Any, x: Any) -> Any:
    """The sign and the logarithm are stacked into one tensor of the input's dtype."""
    sign, logarithm = xp.linalg.slogdet(x)
    return xp.stack([sign, xp.astype(logarithm, sign.dtype)])
