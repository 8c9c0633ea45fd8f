"""Translations of Paddle's kernels."""

from __future__ import annotations

from typing import Any


def over_axes(op: Any, axis: Any) -> Any:
    """To a kernel, an empty list of axes means all of them."""
    return op(axis=None if axis in ([], ()) else axis)


def over_all_or_axes(op: Any, axis: Any, reduce_all: bool) -> Any:
    return over_axes(op, None if reduce_all else axis)


def running(xp: Any, op: Any, x: Any, axis: Any, flatten: bool) -> Any:
    """It is the public function that widens small integers, and not the kernel."""
    return xp.astype(op(axis=None if flatten else axis), x.dtype)
