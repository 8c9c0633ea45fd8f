"""Norms and distances, through the framework's own `linalg`."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import axis_index, ints, reduced_axes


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
