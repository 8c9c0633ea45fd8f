"""Paddle's ways of spelling axes, shapes and paddings, in plain Python, for adapters of every framework."""

from __future__ import annotations

from typing import Any


def ints(value: Any) -> list[int]:
    """A number or a nest of numbers, which is what a `static` tensor or list of tensors becomes, as one list."""
    if isinstance(value, (list, tuple)):
        return [number for item in value for number in ints(item)]
    return [int(value)]


def number(value: Any) -> Any:
    """A number, or the only one in a nest."""
    while isinstance(value, (list, tuple)):
        (value,) = value
    return value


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
