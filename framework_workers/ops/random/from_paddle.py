"""Translations of Paddle's kernels."""

from __future__ import annotations

from typing import Any


def gaussian(xp: Any, op: Any, dtype: Any) -> Any:
    return xp.astype(op(), dtype)
