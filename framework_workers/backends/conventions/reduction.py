"""The shapes and defaults of Paddle's reductions, scans and histograms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions import axis_index, number, reduced_axes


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


def ranked_rows(xp: Any, x: Any, axis: Any) -> Any:
    """`as_rows` for medians and quantiles. Those of no elements are NaN, so an empty row gets one NaN."""
    rows = as_rows(xp, x, axis)
    return rows if rows.shape[-1] else rows.mean(-1)[..., None]


def along_one_axis(x: Any, axis: Any) -> tuple[Any, int, tuple[int, ...]]:
    """What a scan or a sort runs over, its axis, and the result's shape. The axis None flattens."""
    if axis is None:
        return x.reshape(-1), 0, (math.prod(x.shape),)
    return x if x.ndim else x.reshape(1), axis_index(axis, x.ndim), tuple(x.shape)


def median_arguments(x: Any, axis: Any, mode: str | None, input: Any, dim: Any) -> tuple[Any, Any, str]:
    """The tensor, axis and mode. A call that uses one of torch's keywords gets torch's mode by default."""
    default = "avg" if input is None and dim is ... else "min"
    return x if input is None else input, axis if dim is ... else dim, mode or default


def median_is_averaged(mode: str) -> bool:
    if mode not in ("avg", "min"):
        raise ValueError(f"mode must be 'avg' or 'min', not {mode!r}")
    return mode == "avg"


def histogram_range(x: Any, low: float, high: float) -> tuple[float, float]:
    """A range of no width stands for that of the data, which is widened by 1 if it has none either."""
    if low > high:
        raise ValueError(f"min={low} is above max={high}")
    if low == high and 0 not in x.shape:
        low, high = float(x.min()), float(x.max())
    return (low - 1, high + 1) if low == high else (low, high)


def trapezoid_step(x: Any, dx: Any) -> Any:
    """The distance between samples, for where `x` does not give their positions."""
    if x is not None and dx is not None:
        raise ValueError("x and dx cannot both be given")
    return 1.0 if dx is None else number(dx)


def requested(values: Any, *extras: tuple[bool, Any]) -> Any:
    """The values alone, or a tuple of them and the extras that were asked for."""
    wanted = [extra for asked, extra in extras if asked]
    return (values, *wanted) if wanted else values
