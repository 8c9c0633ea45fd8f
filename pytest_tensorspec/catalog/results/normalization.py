"""The shapes of distances between vectors."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.axes import reduced_shape
from pytest_tensorspec.catalog.results.common import (
    Shape,
    broadcast,
)


def distance(x: Any, y: Any, axis: int = -1, keepdim: bool = False) -> Shape:
    return tuple(reduced_shape(broadcast(x, y), axis, keepdim))
