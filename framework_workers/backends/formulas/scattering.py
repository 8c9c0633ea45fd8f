"""Writing by coordinates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions import ints
from framework_workers.backends.conventions.gathering import columns


def scatter_nd_add(xp: Any, x: Any, index: Any, updates: Any) -> Any:
    *batch, depth = index.shape
    if tuple(updates.shape) != (*batch, *x.shape[depth:]):
        raise ValueError(f"updates must have the shape {(*batch, *x.shape[depth:])}")
    if depth == 0:
        return x + xp.astype(xp.sum(updates.reshape((math.prod(batch), *x.shape)), 0), x.dtype)
    return xp.add_at(x, columns(index), updates)


def scatter_nd(xp: Any, index: Any, updates: Any, shape: Any) -> Any:
    return scatter_nd_add(xp, xp.full(ints(shape), 0, updates.dtype), index, updates)


def index_put(xp: Any, x: Any, indices: Sequence[Any], value: Any, accumulate: bool) -> Any:
    if value.shape == (1,):
        value = value[0]
    return (xp.add_at if accumulate else xp.set_at)(x, tuple(indices), value)
