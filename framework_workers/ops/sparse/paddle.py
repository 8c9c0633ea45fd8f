"""Paddle's own sparse ops, where a role cannot tell the layouts because they depend on the shapes.

These are formulas for Paddle alone, so `xp` is the module `paddle`.
"""

from __future__ import annotations

from typing import Any

from framework_workers.ops.sparse.formulas import is_bias


def add(xp: Any, x: Any, y: Any) -> Any:
    """A bias stays dense, and so does the axis of `x` that it is added to."""
    if is_bias(x, y):
        return xp.sparse.add(x.to_sparse_coo(x.ndim - 1), y)
    operands = [each.to_sparse_coo(each.ndim) if hasattr(each, "ndim") else each for each in (x, y)]
    return xp.sparse.add(*operands)
