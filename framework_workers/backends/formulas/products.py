"""Products and contractions. Most only translate Paddle's arguments for the framework's own function."""

from __future__ import annotations

import string
from typing import Any

from framework_workers.backends.conventions.products import paired_axes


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
