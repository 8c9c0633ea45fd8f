"""`metrics` for large tensors: the same figures, on several threads, and with less work where the bits are equal."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.execute import metrics
from framework_workers.execute.metrics import BINS, Location, Metrics, Stored, Totals, same_bits
from framework_workers.threads import over_ranges

_STRETCH = 1 << 22
_BLOCK = 1 << 15
"""Elements. BLAS starts no threads for so many in float32, nor for a quarter of them in float64."""
_SIGN_AND_FLOAT16 = np.uint32(0x8FFF_E000).view(np.int32)
_SUBNORMAL = np.float32(1e-40)


def _stretch(stored: Stored, start: int, stop: int) -> Stored:
    return Stored(stored.array.reshape(-1)[start:stop], stored.dtype)


def _floats(stored: Stored) -> np.ndarray:
    """Of a float dtype of at most four bytes, in float32."""
    if stored.dtype.name != "float16":
        return decode(stored.array, stored.dtype)
    # numpy converts one at a time. Moving the bits into a float32's places leaves only the exponent's bias to mend.
    bits = stored.array.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= _SIGN_AND_FLOAT16
    values = bits.view(np.float32)
    values *= np.float32(2.0**112)
    are_finite = max(values.max(), -values.min()) <= stored.dtype.highest
    keeps_subnormals = _SUBNORMAL * np.float32(2.0**112) > 0
    return values if are_finite and keeps_subnormals else stored.array.astype(np.float32)


def _is_same(a: Stored, b: Stored) -> bool:
    return a.dtype is b.dtype and same_bits(a.array, b.array)


def _are_integers(a: Stored, b: Stored) -> bool:
    return a.dtype is b.dtype and not a.dtype.inexact


def _integer_blocks(a: Stored, b: Stored) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Both tensors' elements, and how far apart they are. All keep their own width, which is much faster."""
    first, second = (
        each.array.view(np.uint8) if each.dtype.kind == "bool" else each.array for each in (a, b)
    )
    step = _BLOCK if first.itemsize <= 4 else _BLOCK // 4
    for start in range(0, first.size, step):
        x, y = first[start : start + step], second[start : start + step]
        yield x, y, (np.maximum(x, y) - np.minimum(x, y)).view(f"u{x.itemsize}")


def _integer_totals(a: Stored, b: Stored, size: int) -> Totals:
    totals, errors, sizes = Totals(), 0.0, 0.0
    work = np.float32 if a.dtype.itemsize <= 4 else np.float64
    ones = np.ones(_BLOCK, work)
    for x, y, apart in _integer_blocks(a, b):
        theirs, largest = y.astype(work), float(apart.max())
        peak, their_squares = max(float(y.max()), -float(y.min())), float(theirs.dot(theirs))
        if not largest:
            totals.add(0.0, 0.0, peak, 0.0)
            sizes += 2 * their_squares
            continue
        ours, gaps = x.astype(work), apart.astype(work)
        totals.add(largest, float(gaps.dot(ones[: gaps.size])) / size, peak, largest)
        errors, sizes = errors + float(gaps.dot(gaps)), sizes + their_squares + float(ours.dot(ours))
    totals.squares.append((1.0, errors, sizes))
    return totals


def measure(a: Stored, b: Stored, rtol: float) -> Metrics:
    size, differing = a.array.size, []

    def look_for_a_difference(start: int, stop: int) -> None:
        if not (differing or _is_same(_stretch(a, start, stop), _stretch(b, start, stop))):
            differing.append(start)

    over_ranges(look_for_a_difference, size, _STRETCH)
    if not differing:
        return Metrics(identical=True, all_nan=metrics.is_all_nan(a))

    def totals_of(start: int, stop: int) -> Totals:
        ours, theirs = _stretch(a, start, stop), _stretch(b, start, stop)
        if _are_integers(a, b) and not rtol:
            return _integer_totals(ours, theirs, size)
        if not a.dtype.name == b.dtype.name == "float16":
            return metrics.totals_of(ours, theirs, rtol, size)
        totals = Totals()
        for at in range(0, stop - start, 2 * _BLOCK):
            x, y = (Stored(_floats(_stretch(each, at, at + 2 * _BLOCK)), a.dtype) for each in (ours, theirs))
            totals.merge(metrics.totals_of(x, y, rtol, size))
        return totals

    totals = Totals()
    for each in over_ranges(totals_of, size, _STRETCH):
        totals.merge(each)
    return totals.metrics(all_nan=not totals.misplaced and metrics.is_all_nan(a))


class _Found(NamedTuple):
    """In one block. The indices are the whole tensor's."""

    count: int
    first: int
    worst: float
    index: int


def _excess_by_block(a: Stored, b: Stored, scale: Stored | None, rtol: float) -> Iterator[np.ndarray]:
    """As `metrics.excess_by_block`, but in the narrowest type that holds the differences."""
    if _are_integers(a, b) and not rtol:
        yield from (apart for _, _, apart in _integer_blocks(a, b))
        return
    is_narrow = scale is None and all(
        each.dtype.kind == "float" and each.dtype.itemsize <= 4 for each in (a, b)
    )
    if not is_narrow:
        yield from metrics.excess_by_block(a, b, scale, rtol)
        return
    for start in range(0, a.array.size, _BLOCK):
        pair = [_stretch(each, start, start + _BLOCK) for each in (a, b)]
        x, y = map(_floats, pair)
        excess, allowed = x - y, np.abs(y)
        np.abs(excess, out=excess)
        allowed *= rtol
        excess -= allowed
        if math.isfinite(excess.max()):
            yield excess
        else:
            yield from metrics.excess_by_block(*pair, None, rtol)


def locate(a: Stored, b: Stored, rtol: float, atol: float, scale: Stored | None = None) -> Location:
    """Where no element is too far apart, it gives the farthest of the stretches that differ at all."""
    size = a.array.size
    edges = [-(-edge * size // BINS) for edge in range(BINS + 1)]

    def in_stretch(start: int, stop: int) -> Iterator[_Found]:
        ours, theirs = _stretch(a, start, stop), _stretch(b, start, stop)
        if _is_same(ours, theirs):
            return
        for excess in _excess_by_block(ours, theirs, scale and _stretch(scale, start, stop), rtol):
            at = int(excess.argmax())
            if (worst := float(excess[at])) > atol:
                is_over = excess > (atol if excess.dtype.kind == "f" else int(atol))
                yield _Found(int(np.count_nonzero(is_over)), start + int(is_over.argmax()), worst, start + at)
            else:
                yield _Found(0, -1, worst, start + at)
            start += excess.size

    def in_bin(number: int, _: int) -> list[_Found]:
        begin, end = edges[number : number + 2]
        with np.errstate(all="ignore"):
            starts = range(begin, end, _STRETCH)
            return [found for start in starts for found in in_stretch(start, min(start + _STRETCH, end))]

    by_bin = over_ranges(in_bin, BINS, 1)
    blocks = [found for each in by_bin for found in each]
    index = max(blocks, key=lambda found: found.worst).index if blocks else 0
    bins = tuple(sum(found.count for found in each) for each in by_bin)
    first = next((found.first for found in blocks if found.count), -1)
    return Location(sum(bins), index, metrics.element(a, index), metrics.element(b, index), bins, first)
