"""Paddle's ways of giving tolerances to solvers."""

from __future__ import annotations

from typing import Any


def rank_tolerances(tol: Any, atol: Any, rtol: Any) -> tuple[Any, Any]:
    """The absolute and the relative tolerance of matrix_rank. A relative None is the dtype's default."""
    if tol is None:
        return 0.0 if atol is None else atol, rtol
    if atol is not None or rtol is not None:
        raise ValueError("tol cannot be combined with atol or rtol")
    return tol, 0.0
