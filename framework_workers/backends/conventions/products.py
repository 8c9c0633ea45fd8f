"""How Paddle spells the axes of a contraction."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import ints


def paired_axes(axes: Any, ndim: int) -> tuple[list[int], list[int]]:
    """tensordot's axes of `x`, which has `ndim`, and of `y`. The shorter list goes on as the longer."""
    if isinstance(axes, int):
        if not 0 <= axes <= ndim:
            raise ValueError(f"cannot contract {axes} axes of {ndim}")
        return list(range(ndim - axes, ndim)), list(range(axes))
    if not axes or isinstance(axes[0], int):
        return ints(axes), ints(axes)
    first, second = ints(axes[0]), ints(axes[1:2])
    return first + second[len(first) :], second + first[len(second) :]
