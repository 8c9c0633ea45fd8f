"""What products, norms and linear systems mean."""

from __future__ import annotations

import functools
import itertools
import math
from typing import Any

from framework_workers.backends.exact import namespace as xp
from framework_workers.backends.exact.arrays import Array
from framework_workers.ops.definitions import by_formula, defines

by_formula("matmul", "Tensor.__matmul__", "Tensor.__rmatmul__", "mm", "dot", "outer", "vecdot", "cross")
by_formula("addmm", "baddbmm", "tensordot", "einsum", "trace", "renorm")
by_formula("linalg.norm", "linalg.vector_norm", "linalg.matrix_norm", "linalg.solve", "linalg.slogdet")

defines("bmm")(xp.matmul)
defines("mv")(lambda x, vec: xp.matmul(x, vec))
defines("inner")(lambda x, y: xp.tensordot(x, y, ([-1], [-1])) if x.ndim and y.ndim else x * y)
defines("linalg.multi_dot")(lambda x: functools.reduce(xp.matmul, x))
defines("linalg.det")(xp.linalg.det)
defines("linalg.inv")(xp.linalg.inv)


@defines("kron")
def kron(x: Array, y: Array) -> Array:
    pairs = list(itertools.zip_longest(x.shape[::-1], y.shape[::-1], fillvalue=1))[::-1]
    x = x.reshape([each for length, _ in pairs for each in (length, 1)])
    y = y.reshape([each for _, length in pairs for each in (1, length)])
    return (x * y).reshape([math.prod(pair) for pair in pairs])


@defines("linalg.matrix_power")
def matrix_power(x: Array, n: int) -> Array:
    identity = xp.broadcast_to(xp.eye(x.shape[-1], x.dtype), x.shape)
    return functools.reduce(xp.matmul, [xp.linalg.inv(x) if n < 0 else x] * abs(n), identity)


@defines("dist")
def dist(x: Array, y: Array, p: float) -> Array:
    return xp.linalg.vector_norm(x - y, p)


@defines("cdist", ignore=("compute_mode",))
def cdist(x: Array, y: Array, p: float) -> Array:
    return xp.linalg.vector_norm(x[..., None, :] - y[..., None, :, :], p, -1)


@defines("pdist")
def pdist(x: Array, p: float) -> Array:
    pairs = list(itertools.combinations(range(len(x)), 2))
    first, second = (xp.asarray([pair[side] for pair in pairs], xp.int64) for side in (0, 1))
    return xp.linalg.vector_norm(x[first] - x[second], p, -1)


@defines("vander")
def vander(x: Array, n: Any, increasing: bool) -> Array:
    columns = len(x) if n is None else n
    factors = xp.where(xp.arange(columns) == 0, 1, x[:, None])
    powers = xp.cumprod(factors, 1, x.dtype)
    return powers if increasing else powers[:, ::-1]
