"""Where a tensor's elements lie in its memory."""

from __future__ import annotations

import math
from typing import NamedTuple


class Layout(NamedTuple):
    """Strides and the offset count elements."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @property
    def span(self) -> int:
        """How many elements the memory must hold."""
        if 0 in self.shape:
            return self.offset
        return (
            self.offset
            + 1
            + sum((length - 1) * stride for length, stride in zip(self.shape, self.strides, strict=True))
        )

    @property
    def may_overlap(self) -> bool:
        """False where no two elements can have one place."""
        reach = 0
        for stride, length in sorted(zip(self.strides, self.shape, strict=True)):
            if length > 1 and stride <= reach:
                return True
            reach += (length - 1) * stride
        return False


def row_major(shape: tuple[int, ...], step: int = 1) -> tuple[int, ...]:
    return tuple(step * math.prod(max(each, 1) for each in shape[axis + 1 :]) for axis in range(len(shape)))
