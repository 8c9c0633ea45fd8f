"""Weighted sums along the spatial axes of a channels-first tensor, for pooling and resizing."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.windows import Spans, Taps
from framework_workers.spec import Unsupported


def take_positions(xp: Any, x: Any, axis: int, positions: Sequence[Any]) -> Any:
    return x[(*[slice(None)] * axis, xp.asarray(positions, dtype=xp.int64))]


def widened_for_sums(xp: Any, x: Any) -> Any:
    """Half precision is summed in float32, and rounded once."""
    if not xp.is_floating(x):
        raise Unsupported("how a weighted mean of integers is rounded is not defined")
    return xp.astype(x, xp.promote_types(x.dtype, xp.float32))


def weighted(xp: Any, x: Any, taps: Sequence[Taps]) -> Any:
    """Along each spatial axis in turn, make each output position the weighted sum of its taps."""
    out = widened_for_sums(xp, x)
    for axis, rows in enumerate(taps, 2):
        weights = xp.asarray([[weight for _, weight in row] for row in rows], dtype=out.dtype)
        gathered = take_positions(xp, out, axis, [[source for source, _ in row] for row in rows])
        out = xp.sum(gathered * weights.reshape(*weights.shape, *[1] * (x.ndim - axis - 1)), axis + 1)
    return xp.astype(out, x.dtype)


def span_means(xp: Any, x: Any, spans: Spans) -> Any:
    """The mean of each window."""
    taps = []
    for each in spans:
        width = max(map(len, each))
        taps.append(
            [[(at, 1 / len(span)) for at in span] + [(span[0], 0.0)] * (width - len(span)) for span in each]
        )
    return weighted(xp, x, taps)
