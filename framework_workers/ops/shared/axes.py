"""Paddle's ways of naming axes, and the shapes that reducing or scanning along them gives."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints, number


def axis_index(axis: Any, ndim: int) -> int:
    """An axis counted from 0. A 0-d tensor takes 0 and -1."""
    axis, ndim = int(number(axis)), max(ndim, 1)
    if not -ndim <= axis < ndim:
        raise IndexError(f"axis {axis} is out of range for {ndim} dimension(s)")
    return axis % ndim


def reduced_axes(axis: Any, ndim: int) -> tuple[int, ...]:
    """The axes of a reduction. None and an empty list mean all of them; a 0-d tensor has none."""
    axes = tuple(axis_index(each, ndim) for each in ([] if axis is None else ints(axis)))
    return axes if axes and ndim else tuple(range(ndim))


def reduced_shape(shape: Sequence[int], axis: Any, keepdim: bool) -> list[int]:
    axes = reduced_axes(axis, len(shape))
    return [1 if at in axes else length for at, length in enumerate(shape) if keepdim or at not in axes]


def reduced_count(shape: Sequence[int], axis: Any) -> int:
    """How many elements go into each result."""
    return math.prod(shape[at] for at in reduced_axes(axis, len(shape)))


def as_rows(xp: Any, x: Any, axis: Any) -> Any:
    """`x` with the reduced axes merged into a last one, for functions that take a single axis."""
    axes = reduced_axes(axis, x.ndim)
    moved = xp.moveaxis(x, axes, tuple(range(x.ndim - len(axes), x.ndim)))
    return moved.reshape([*reduced_shape(x.shape, axis, False), reduced_count(x.shape, axis)])


def along_one_axis(x: Any, axis: Any) -> tuple[Any, int, tuple[int, ...]]:
    """What a scan or a sort runs over, its axis, and the result's shape. The axis None flattens."""
    if axis is None:
        return x.reshape(-1), 0, (math.prod(x.shape),)
    return x if x.ndim else x.reshape(1), axis_index(axis, x.ndim), tuple(x.shape)
