"""Paddle's spellings and defaults in linear algebra."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints

# How Paddle spells the axes of a contraction.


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


# Paddle's defaults for decompositions.


def estimated_rank(q: int | None, shape: Sequence[int]) -> int:
    """The number of singular triplets that a randomised decomposition gives."""
    most = min(shape[-2:])
    if q is not None and most and not 0 <= q <= most:
        raise ValueError(f"q must lie between 0 and {most}, not {q}")
    return min(6 if q is None else q, most)


# Paddle's ways of giving tolerances to solvers.


def rank_tolerances(tol: Any, atol: Any, rtol: Any) -> tuple[Any, Any]:
    """The absolute and the relative tolerance of matrix_rank. A relative None is the dtype's default."""
    if tol is None:
        return 0.0 if atol is None else atol, rtol
    if atol is not None or rtol is not None:
        raise ValueError("tol cannot be combined with atol or rtol")
    return tol, 0.0
