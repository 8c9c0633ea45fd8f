"""Diagonals with options that only Paddle has."""

from __future__ import annotations

from typing import Any


def diag(xp: Any, x: Any, offset: int, padding_value: float) -> Any:
    result = xp.diag(x, offset)
    if x.ndim != 1 or padding_value == 0:
        return result
    on_diagonal = xp.diag(xp.full(x.shape, True, xp.bool_), offset)
    return xp.where(on_diagonal, result, xp.full((), padding_value, x.dtype))


def fill_diagonal(xp: Any, x: Any, value: float, offset: int, wrap: bool) -> Any:
    """The offset moves along the last axis. With `wrap`, a tall matrix skips a row and starts again."""
    if x.ndim < 2 or (x.ndim > 2 and len(set(x.shape)) > 1):
        raise ValueError(f"a diagonal needs a matrix or equal lengths, not the shape {tuple(x.shape)}")
    first, *middle, last = (
        xp.arange(length).reshape(length, *[1] * (x.ndim - 1 - axis)) for axis, length in enumerate(x.shape)
    )
    if wrap:
        first = first % (x.shape[-1] + 1)
    on_diagonal = last == first + offset
    for positions in middle:
        on_diagonal = on_diagonal & (positions == first)
    return xp.where(on_diagonal, xp.full((), value, x.dtype), x)
