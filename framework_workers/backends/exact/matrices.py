"""Products, norms and linear systems: the `xp.linalg` of formulas."""

from __future__ import annotations

import functools
import operator
import string
from typing import Any

import numpy as np

from framework_workers.backends.exact import reductions, tape
from framework_workers.backends.exact.arrays import Array, astype, broadcast_to, result_type, total
from framework_workers.backends.exact.numbers import INF, real
from framework_workers.backends.exact.pointwise import log, sign, sqrt, where
from framework_workers.backends.exact.structure import arange, concatenate, eye, ones, roll, stack
from framework_workers.spec import Unsupported


def vector_norm(x: Array, ord: float = 2, axis: Any = None, keepdims: bool = False) -> Array:
    if ord == 0:
        return astype(reductions.count_nonzero(x, axis, keepdims), x.real.dtype)
    if abs(ord) == INF:
        return (reductions.max if ord > 0 else reductions.min)(abs(x), axis, keepdims)
    if ord == 2:
        return sqrt(total((x * x.conj()).real, axis, keepdims))
    return total(abs(x) ** ord, axis, keepdims) ** (1 / real(ord))


def einsum(equation: str, *tensors: Array) -> Array:
    """Every operand is spread over all the letters, and their product is summed over those not in the result."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    terms = given.split(",")
    spare = [letter for letter in string.ascii_letters if letter not in equation]
    hidden = [x.ndim - len(term) + 3 if "..." in term else 0 for term, x in zip(terms, tensors, strict=True)]
    batch = "".join(spare[: max(hidden)])
    terms = [t.replace("...", batch[len(batch) - n :]) for t, n in zip(terms, hidden, strict=True)]
    alone = "".join(sorted(e for e in set(given) if e.isalpha() and given.count(e) == 1))
    result = result.replace("...", batch) if arrow else batch + alone
    letters = "".join(dict.fromkeys(result + "".join(terms)))

    def spread(term: str, data: np.ndarray) -> np.ndarray:
        own = "".join(each for each in letters if each in term)
        places = np.einsum(f"{term}->{own}", np.arange(data.size).reshape(data.shape))
        absent = [at for at, each in enumerate(letters) if each not in term]
        return data.reshape(-1)[np.expand_dims(places, absent)]

    factors = [tape.rearranged(functools.partial(spread, t), x) for t, x in zip(terms, tensors, strict=True)]
    product = functools.reduce(operator.mul, factors)
    return total(product, tuple(range(len(result), len(letters))), dtype=product.dtype)


def matmul(x: Array, y: Array) -> Array:
    return astype(x @ y, result_type(x, y))


def dot(x: Array, y: Array) -> Array:
    return matmul(x, y)


def outer(x: Array, y: Array) -> Array:
    return x[:, None] * y


def vecdot(x: Array, y: Array, axis: int) -> Array:
    return total(x.conj() * y, axis)


def cross(x: Array, y: Array, axis: int) -> Array:
    return roll(x, -1, axis) * roll(y, 1, axis) - roll(x, 1, axis) * roll(y, -1, axis)


def tensordot(x: Array, y: Array, axes: tuple[Any, Any]) -> Array:
    of_x, of_y = list(string.ascii_lowercase[: x.ndim]), list(string.ascii_uppercase[: y.ndim])
    for first, second in zip(*axes, strict=True):
        of_y[second] = of_x[first]
    kept = [letter for letter in (*of_x, *of_y) if (letter in of_x) != (letter in of_y)]
    return einsum(f"{''.join(of_x)},{''.join(of_y)}->{''.join(kept)}", x, y)


def norm(x: Array, ord: float | str, axis: tuple[int, int], keepdims: bool) -> Array:
    """Of matrices."""
    if ord == "fro":
        return vector_norm(x, 2, axis, keepdims)
    if isinstance(ord, str) or abs(ord) not in (1, INF):
        raise Unsupported("singular values are not defined here")
    sums = total(abs(x), axis[abs(ord) == INF], keepdims=True)
    return (reductions.max if ord > 0 else reductions.min)(sums, axis, keepdims)


def _eliminated(matrix: Array, right: Array) -> tuple[Array, Array]:
    """One matrix's determinant, and the solution for a right-hand side, by the method of Gauss and Jordan."""
    rows, size, determinant = concatenate([matrix, right], 1), len(matrix), ones((), matrix.dtype)
    for step in range(size):
        best = step + int(np.argmax(np.abs(rows[step:, step].tolist())))
        order = list(range(size))
        order[step], order[best] = best, step
        rows = rows[order]
        pivot = rows[step, step]
        if pivot == 0:
            raise Unsupported("the matrix is singular")
        determinant, row = determinant * (pivot if best == step else -pivot), rows[step] / pivot
        rows = where(arange(size)[:, None] == step, row, rows - rows[:, step, None] * row)
    return determinant, rows[:, size:]


def _for_each_matrix(x: Array, y: Array, part: int) -> Array:
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    if 0 in batch or x.shape[-1] != x.shape[-2]:
        raise Unsupported("it is defined here only for one or more square matrices")
    x, y = (broadcast_to(each, (*batch, *each.shape[-2:])) for each in (x, y))
    found = stack([_eliminated(x[at], y[at])[part] for at in np.ndindex(batch)])
    return found.reshape((*batch, *found.shape[1:]))


def solve(x: Array, y: Array) -> Array:
    return _for_each_matrix(x, y, 1)


def inv(x: Array) -> Array:
    return solve(x, eye(x.shape[-1], x.dtype))


def det(x: Array) -> Array:
    return _for_each_matrix(x, x[..., :0], 0)


def slogdet(x: Array) -> tuple[Array, Array]:
    determinant = det(x)
    return sign(determinant), log(abs(determinant))
