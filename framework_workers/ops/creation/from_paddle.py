"""Translations of Paddle's kernels."""

from __future__ import annotations

from typing import Any


def refill(op: Any, output: Any) -> Any:
    """`full_` gives `output` the shape and the dtype that it is told, so nothing of it remains."""
    return op()
