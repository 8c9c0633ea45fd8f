"""Translates torch's searches for distinct elements into the catalog's."""

from __future__ import annotations

from typing import Any


def unique(xp: Any, op: Any, x: Any, return_inverse: Any, axis: Any) -> Any:
    """Without an axis, torch's inverse has the shape of the input."""
    found = op()
    if not return_inverse or axis is not None:
        return found
    return found[0], xp.reshape(found[1], tuple(x.shape)), *found[2:]
