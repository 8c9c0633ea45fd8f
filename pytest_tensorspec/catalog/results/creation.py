"""The shapes of ranges, and of other tensors that are made from numbers."""

from __future__ import annotations

from typing import Any

from framework_workers.spec import TensorSpec
from framework_workers.spec.nests import leaves
from pytest_tensorspec.catalog.results.common import (
    Shape,
    length,
    lengths,
    plain,
)


def arange(start: Any = 0, end: Any = None, step: Any = None) -> Shape:
    if end is None:
        start, end = 0, start
    start, end, step = leaves(plain([start, end, 1 if step is None else step]))
    return (max(int(-((start - end) // step)), 0),)


def eye(num_rows: Any, num_columns: Any = None) -> Shape:
    return length(num_rows), length(num_rows if num_columns is None else num_columns)


def triangle_indices(row: int, col: int | None, offset: int, upper: bool = False) -> Shape:
    col = row if col is None else col

    def triangle(side: int) -> int:
        return max(side, 0) * (side + 1) // 2

    # The triangle under a diagonal, less its parts above the first row and beyond the last column.
    reach = offset - upper
    lower = triangle(row + reach) - triangle(reach) - triangle(row + reach - col) + triangle(reach - col)
    return 2, row * col - lower if upper else lower


def set_to(source: TensorSpec | None, shape: Any) -> Shape:
    if source is None:
        return (0,)
    return source.shape if shape is None else lengths(shape)
