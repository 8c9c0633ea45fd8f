"""The shapes of products, decompositions and solutions."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.ops.linalg.conventions import estimated_rank, paired_axes
from framework_workers.ops.shared.axes import axis_index
from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.results.common import (
    Shape,
    broadcast,
    broadcast_shapes,
    lengths,
    plain,
)


def matmul(x: TensorSpec, y: TensorSpec, transpose_x: bool = False, transpose_y: bool = False) -> Shape:
    rows = x.shape[-1:] if transpose_x else x.shape[-2:-1]
    columns = y.shape[-2:-1] if transpose_y else y.shape[-1:]
    batch = broadcast_shapes([x.shape[:-2], y.shape[:-2]])
    return *batch, *(rows if x.ndim > 1 else ()), *(columns if y.ndim > 1 else ())


def _without(x: TensorSpec, axes: Any) -> Shape:
    gone = {axis_index(at, x.ndim) for at in axes}
    return tuple(size for at, size in enumerate(x.shape) if at not in gone)


def dot_as_in_numpy(x: TensorSpec, y: TensorSpec) -> Shape:
    return (*x.shape[:-1], *_without(y, [max(y.ndim - 2, 0)])) if x.ndim and y.ndim else broadcast(x, y)


def inner(x: TensorSpec, y: TensorSpec) -> Shape:
    return (*x.shape[:-1], *y.shape[:-1]) if x.ndim and y.ndim else broadcast(x, y)


def outer(x: TensorSpec, y: TensorSpec) -> Shape:
    return x.size, y.size


def kron(x: TensorSpec, y: TensorSpec) -> Shape:
    spare = y.ndim - x.ndim
    return tuple(map(math.prod, zip((1,) * spare + x.shape, (1,) * -spare + y.shape, strict=True)))


def tensordot(x: TensorSpec, y: TensorSpec, axes: Any) -> Shape:
    of_x, of_y = paired_axes(plain(axes), x.ndim)
    return *_without(x, of_x), *_without(y, of_y)


def tensordot_as_in_numpy(x: TensorSpec, y: TensorSpec, axes: Any) -> Shape:
    """Two numbers are an axis of each tensor."""
    return tensordot(x, y, axes if type(axes) is int else [lengths(each) for each in plain(axes)])


def dot_general(x: TensorSpec, y: TensorSpec, dimension_numbers: Any) -> Shape:
    (of_x, of_y), (batch_of_x, batch_of_y) = dimension_numbers
    batch = (x.shape[at] for at in batch_of_x)
    return *batch, *_without(x, (*of_x, *batch_of_x)), *_without(y, (*of_y, *batch_of_y))


def einsum(equation: str, operands: Any) -> Shape:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    sizes: dict[str, int] = {}
    batches = []
    for term, spec in zip(inputs.split(","), specs_in(operands), strict=True):
        before, _, after = term.partition("...")
        end = spec.ndim - len(after)
        batches.append(spec.shape[len(before) : end])
        for letter, size in zip(before + after, spec.shape[: len(before)] + spec.shape[end:], strict=True):
            sizes[letter] = sizes.get(letter, 1) if size == 1 else size
    if not arrow:
        output = "..." + "".join(letter for letter in sorted(sizes) if inputs.count(letter) == 1)
    before, dots, after = output.partition("...")
    batch = broadcast_shapes(batches) if dots else ()
    return *(sizes[letter] for letter in before), *batch, *(sizes[letter] for letter in after)


def multi_dot(x: Any) -> Shape:
    return *x[0].shape[:-1], *x[-1].shape[1:]


def trace(x: TensorSpec, axis1: int, axis2: int) -> Shape:
    return _without(x, (axis1, axis2))


def vander(x: TensorSpec, n: int | None) -> Shape:
    return *x.shape, x.shape[-1] if n is None else n


def cdist(x: TensorSpec, y: TensorSpec) -> Shape:
    return matmul(x, y, transpose_y=True)


def pdist(x: TensorSpec) -> Shape:
    return (math.comb(x.shape[0], 2),)


def covariance(x: TensorSpec, rowvar: bool) -> Shape:
    return (x.shape[0 if rowvar else 1],) * 2 if x.ndim > 1 else ()


def singular_values(x: TensorSpec) -> Shape:
    return *x.shape[:-2], min(x.shape[-2:])


def singular_vectors(x: TensorSpec, full_matrices: bool) -> list[Shape]:
    *batch, rows, columns = x.shape
    return [(*batch, side, side if full_matrices else min(rows, columns)) for side in (rows, columns)]


def low_rank(x: TensorSpec, q: int | None) -> list[Shape]:
    *batch, rows, columns = x.shape
    return [(*batch, side, estimated_rank(q, x.shape)) for side in (rows, 1, columns)]


def qr(x: TensorSpec, mode: str = "reduced") -> list[Shape]:
    *batch, rows, columns = x.shape
    between = rows if mode == "complete" else min(rows, columns)
    q, r = (*batch, rows, between), (*batch, between, columns)
    return [r] if mode == "r" else [q, r]


def lu_factors(x: TensorSpec) -> list[Shape]:
    """The permutation, as a matrix, and the two triangles."""
    return [(*x.shape[:-1], x.shape[-2]), *qr(x)]


def solution(x: TensorSpec, y: TensorSpec) -> Shape:
    """For the matrices `x` and the right-hand sides `y`."""
    if y.ndim == 1:
        return x.shape[:-1]
    if y.shape == x.shape[:-1] and y.shape[-2] != x.shape[-1]:  # A vector for each matrix.
        return y.shape
    return *broadcast_shapes([x.shape[:-2], y.shape[:-2]]), *y.shape[-2:]


def least_squares(x: TensorSpec, y: TensorSpec) -> list[Shape]:
    """The solution, the residuals and the singular values."""
    columns = y.shape[-1:] if y.ndim == x.ndim else ()
    return [(*x.shape[:-2], x.shape[-1], *columns), (*x.shape[:-2], *columns), singular_values(x)]
