"""Translates torch's sparse tensors into dense ones."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.formulas import accumulating


@accumulating
def from_coordinates(xp: Any, size: Any, indices: Any, values: Any) -> Any:
    coordinates = tuple(indices[at] for at in range(indices.shape[0]))
    return xp.add_at(xp.zeros(tuple(size), dtype=values.dtype), coordinates, values)
