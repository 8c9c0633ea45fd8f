"""Slices."""

from __future__ import annotations

from typing import Any

from framework_workers.backends.conventions import ints


def crop(xp: Any, x: Any, shape: Any, offsets: Any) -> Any:
    """A length of -1 reaches to the end of the axis."""
    lengths = [-1] * x.ndim if shape is None else ints(shape)
    starts = [0] * x.ndim if offsets is None else ints(offsets)
    parts = []
    for start, length, whole in zip(starts, lengths, x.shape, strict=True):
        stop = whole if length == -1 else start + length
        if not 0 <= start <= stop <= whole:
            raise IndexError(f"{length} elements from {start} do not fit a length of {whole}")
        parts.append(slice(start, stop))
    return x[tuple(parts)]
