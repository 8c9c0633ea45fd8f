"""Paddle's defaults for decompositions."""

from __future__ import annotations

from collections.abc import Sequence


def estimated_rank(q: int | None, shape: Sequence[int]) -> int:
    """The number of singular triplets that a randomised decomposition gives."""
    most = min(shape[-2:])
    if q is not None and most and not 0 <= q <= most:
        raise ValueError(f"q must lie between 0 and {most}, not {q}")
    return min(6 if q is None else q, most)
