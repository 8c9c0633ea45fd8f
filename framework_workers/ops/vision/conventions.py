"""Which cells of a feature map fall into each bin of a region, along one axis."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from typing import Any

from framework_workers.ops.shared.arguments import ints

Span = tuple[int, int]


def round_to_float32(value: float) -> float:
    """Rounded to float32. That decides which cell a bin's edge takes, where it falls on a whole number."""
    return ctypes.c_float(value).value


def as_pair(value: Any) -> list[int]:
    return (ints(value) * 2)[:2]


def _nearest(value: float) -> int:
    """Halves round away from 0."""
    return int(value + math.copysign(0.5, value))


def _clipped(first: int, end: int, length: int) -> Span:
    return min(max(first, 0), length), min(max(end, 0), length)


def bilinear_bins(
    start: float, end: float, bins: int, length: int, *, scale: float, samples: int, aligned: bool
) -> list[list[float]]:
    """Each bin's weight on each cell: the mean of linear interpolations at evenly spread points."""
    origin, extent = start * scale - 0.5 * aligned, (end - start) * scale
    width = (extent if aligned else max(extent, 1.0)) / bins
    count = samples if samples > 0 else math.ceil(width)
    weights = [[0.0] * length for _ in range(bins)]
    for at, row in enumerate(weights):
        for point in (origin + width * (at + (sample + 0.5) / count) for sample in range(count)):
            if length and -1 <= point <= length:
                cell, share = divmod(min(max(point, 0), length - 1), 1)
                row[int(cell)] += (1 - share) / count
                row[min(int(cell) + 1, length - 1)] += share / count
    return weights


def averaging_bins(
    start: float, end: float, bins: int, length: int, *, scale: float, rounded: Callable[[float], float]
) -> list[list[float]]:
    """Each bin's weight on each cell. The region is rounded to pixels, both ends included, then scaled."""
    origin, last = (
        rounded(pixel * round_to_float32(scale)) for pixel in (_nearest(start), _nearest(end) + 1)
    )
    width = rounded(max(rounded(last - origin), 0.1) / bins)
    edges = [rounded(rounded(at * width) + origin) for at in range(bins + 1)]
    spans = [_clipped(math.floor(edges[at]), math.ceil(edges[at + 1]), length) for at in range(bins)]
    return [[1 / (b - a) if a <= cell < b else 0.0 for cell in range(length)] for a, b in spans]


def pooling_bins(start: float, end: float, bins: int, length: int, scale: float) -> list[Span]:
    """Each bin's cells. The region is scaled, and then rounded to cells, both ends included."""
    origin = _nearest(start * scale)
    width = round_to_float32(max(_nearest(end * scale) - origin + 1, 1) / bins)
    edges = [round_to_float32(at * width) + origin for at in range(bins + 1)]
    return [_clipped(math.floor(edges[at]), math.ceil(edges[at + 1]), length) for at in range(bins)]
