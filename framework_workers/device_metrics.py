"""The figures of `metrics`, computed by a framework where the tensors lie, a chunk at a time.

Only a few numbers a chunk come to the host, all at once.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from framework_workers.backends import DeviceBackend
from framework_workers.datagen.storage import decode, storage_of
from framework_workers.metrics import BINS, Location, Metrics, Totals
from framework_workers.spec import DTYPES, DType
from framework_workers.spec.dtypes import FLOAT64, INT64, part_of
from framework_workers.transport.dlpack import Borrowed

CHUNK = 1 << 22
"""Elements at a time. Unfused, a dozen float64 temporaries of that length take 400 MB."""
FUSED_CHUNK = 1 << 25
FUSE_FROM = 1 << 27
"""From this many elements, compiling the chunk's kernels into one pays."""


@dataclass(frozen=True, slots=True)
class Span:
    pointer: int
    count: int
    dtype: DType


def can_measure(dtype: DType) -> bool:
    """Frameworks lack arithmetic on float8, and on unsigned integers past a byte."""
    return not dtype.name.startswith(("float8", "uint16", "uint32", "uint64"))


def _differences(xp: Any, cast: Callable[..., Any], kind: str, a: Any, b: Any) -> tuple[Any, ...]:
    """As `metrics._differences`, and where `a` is NaN. A complex tensor comes as pairs of reals."""
    if kind in ("int", "bool"):
        a, b = cast(a, INT64), cast(b, INT64)
        apart = cast(xp.maximum(a, b) - xp.minimum(a, b), FLOAT64)
        never = a != a
        return (
            xp.where(apart < 0, apart + 2.0**64, apart),
            xp.abs(cast(a, FLOAT64)),
            xp.abs(cast(b, FLOAT64)),
            never,
            never,
        )
    a, b = cast(a, FLOAT64), cast(b, FLOAT64)
    finite, nan = xp.isfinite(a) & xp.isfinite(b), xp.isnan(a)
    misplaced = ~(finite | (a == b) | (nan & xp.isnan(b)))
    if kind == "complex":
        finite, misplaced, nan = (
            finite[0::2] & finite[1::2],
            misplaced[0::2] | misplaced[1::2],
            nan[0::2] | nan[1::2],
        )
        sizes = [xp.hypot(pairs[0::2], pairs[1::2]) for pairs in (a - b, a, b)]
    else:
        sizes = [xp.abs(each) for each in (a - b, a, b)]
    apart, first, second = (xp.where(finite, each, xp.zeros_like(each)) for each in sizes)
    return xp.minimum(apart, xp.full_like(apart, FLOAT64.highest)), first, second, misplaced, nan


def _figures(xp: Any, cast: Callable[..., Any], kind: str, scaled: bool, a: Any, b: Any, rtol: Any) -> Any:
    apart, first, second, misplaced, nan = _differences(xp, cast, kind, a, b)
    peak = xp.max(second)
    figures = [xp.max(apart), xp.sum(apart / apart.shape[0]), peak, xp.max(apart - rtol * second)]
    scale = xp.ones_like(peak)
    if scaled:  # Only the squares of float64 values can leave float64's range.
        top = xp.maximum(peak, xp.max(first))
        scale = xp.where(top > 0, top, scale)
        apart, first, second = apart / scale, first / scale, second / scale
    squares = [scale, xp.sum(apart * apart), xp.sum(first * first + second * second)]
    return xp.stack([*figures, *squares, xp.sum(cast(misplaced, FLOAT64)), xp.sum(cast(nan, FLOAT64))])


class DeviceMetrics:
    def __init__(
        self, backend: DeviceBackend, device: tuple[int, int], read: Callable[[int, int, int], None]
    ) -> None:
        """`read` copies from the device to an address on the host."""
        self.backend, self.xp, self.device, self._read = backend, backend.namespace, device, read
        self.copied = False
        """Whether the framework has copied memory that it was only asked to read."""
        self._kernel = functools.cache(self._make_kernel)

    def _make_kernel(self, kind: str, scaled: bool, fused: bool) -> Callable[..., Any]:
        kernel = functools.partial(_figures, self.xp, self.backend.cast, kind, scaled)
        return self.backend.fuse(kernel) if fused else kernel

    def _tensor(self, span: Span, start: int, count: int, *, check: bool = True) -> Any:
        pointer, part = span.pointer + start * span.dtype.itemsize, part_of(span.dtype)
        part = DTYPES["uint8"] if part.kind == "bool" else part
        tensor = self.backend.borrow(
            Borrowed(pointer, count * span.dtype.itemsize // part.itemsize, part, self.device)
        )
        self.copied |= check and self.backend.pointer(tensor) != pointer
        return tensor

    def _chunks(self, a: Span, b: Span, step: int) -> Iterator[tuple[int, Any, Any]]:
        for start in range(0, a.count, step):
            count = min(step, a.count - start)
            yield count, self._tensor(a, start, count), self._tensor(b, start, count)

    def _on_host(self, rows: list[Any]) -> list[Any]:
        return self.backend.to_host(self.xp.stack(rows)).tolist()

    def measure(self, a: Span, b: Span, rtol: float) -> Metrics:
        fused = a.count >= FUSE_FROM
        scaled = any(each.dtype.mantissa_bits == 52 for each in (a, b))
        kernel = self._kernel(a.dtype.kind, scaled, fused)
        allowance = self.backend.tensor(np.array(rtol), FLOAT64)
        counts, rows = [], []
        for count, first, second in self._chunks(a, b, FUSED_CHUNK if fused else CHUNK):
            counts.append(count)
            rows.append(kernel(first, second, allowance))
        totals, nans = Totals(), 0
        for count, row in zip(counts, self._on_host(rows), strict=True):
            max_abs, mean_abs, peak, excess, scale, errors, sizes, misplaced, nan = row
            totals.add(max_abs, mean_abs * (count / a.count), peak, excess)
            if sizes:
                totals.squares.append((scale, errors, sizes))
            totals.misplaced += int(misplaced)
            nans += int(nan)
        all_nan = nans == a.count and not totals.misplaced
        if not totals.max_abs and not totals.misplaced and a.dtype is b.dtype and self._same_bits(a, b):
            return Metrics(identical=True, all_nan=all_nan)
        return totals.metrics(all_nan=all_nan)

    def _same_bits(self, a: Span, b: Span) -> bool:
        word = DTYPES[f"int{8 * min(a.dtype.itemsize, 8)}"]
        first, second = (
            Span(each.pointer, each.count * each.dtype.itemsize // word.itemsize, word) for each in (a, b)
        )
        differing = [
            self.backend.cast(self.xp.any(x != y), FLOAT64)
            for _, x, y in self._chunks(first, second, FUSED_CHUNK)
        ]
        return not any(self._on_host(differing))

    def locate(self, a: Span, b: Span, rtol: float, atol: float) -> Location:
        xp, cast, bins = self.xp, self.backend.cast, min(BINS, a.count)
        edges = [-(-each * a.count // bins) for each in range(bins + 1)]
        places, rows = [], []
        for number in range(bins):
            for start in range(edges[number], edges[number + 1], CHUNK):
                count = min(CHUNK, edges[number + 1] - start)
                pair = (self._tensor(each, start, count, check=False) for each in (a, b))
                apart, _, second, misplaced, _ = _differences(xp, cast, a.dtype.kind, *pair)
                over = xp.where(misplaced, xp.full_like(apart, math.inf), apart - rtol * second)
                places.append((number, start))
                rows.append(
                    xp.stack(
                        [xp.sum(cast(over > atol, FLOAT64)), xp.max(over), cast(xp.argmax(over), FLOAT64)]
                    )
                )
        counts, index, worst = [0] * bins, 0, -math.inf
        for (number, start), (count, over, at) in zip(places, self._on_host(rows), strict=True):
            counts[number] += int(count)
            if over > worst:
                index, worst = start + int(at), over
        return Location(sum(counts), index, self._element(a, index), self._element(b, index), tuple(counts))

    def _element(self, span: Span, index: int) -> Any:
        stored = np.empty(1, storage_of(span.dtype))
        self._read(stored.ctypes.data, span.pointer + index * stored.itemsize, stored.itemsize)
        return decode(stored, span.dtype).item()
