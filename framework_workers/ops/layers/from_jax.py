"""Translates JAX's encodings into array functions."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.formulas import indicator


def one_hot(xp: Any, x: Any, num_classes: Any, dtype: Any, axis: Any) -> Any:
    """A label outside the classes gives a row of zeros, where the catalog's op refuses it."""
    rows = indicator(xp, xp.astype(x, xp.int64), num_classes)
    return xp.moveaxis(xp.astype(rows, dtype or xp.float64), -1, axis)
