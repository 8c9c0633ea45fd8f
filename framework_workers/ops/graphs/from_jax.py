"""Translates JAX's segment reductions into array functions."""

from __future__ import annotations

from typing import Any

from framework_workers.ops.shared.formulas import accumulating


@accumulating
def segment_sum(xp: Any, data: Any, segment_ids: Any, num_segments: Any) -> Any:
    """The ids need not be sorted, and a row whose id is out of range is dropped."""
    is_kept = (segment_ids >= 0) & (segment_ids < num_segments)
    places = xp.where(is_kept, segment_ids, xp.full_like(segment_ids, num_segments))
    sums = xp.zeros((num_segments + 1, *data.shape[segment_ids.ndim :]), dtype=data.dtype)
    return xp.add_at(sums, (places,), data)[:num_segments]
