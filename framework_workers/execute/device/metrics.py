"""The figures of `metrics`, computed by a framework where the tensors lie.

Only a few numbers for each chunk or row come to the host.
"""

from __future__ import annotations

import functools
import math
from dataclasses import astuple, replace
from typing import Any

import numpy as np

from framework_workers.backends import DeviceBackend
from framework_workers.datagen.storage import encode, storage_of
from framework_workers.execute import metrics, weighing
from framework_workers.execute.device.chunks import ChunkRunner, Span
from framework_workers.execute.device.kernels import ROW, Figures, count_by_row, measure_chunk, weigh_chunk
from framework_workers.execute.metrics import BINS, Location, Metrics, Stored, Totals
from framework_workers.execute.weighing import Budget, Weighed
from framework_workers.spec import DType
from framework_workers.spec.dtypes import FLOAT64, coarsest
from framework_workers.spec.tensors import Element
from framework_workers.transport.cuda_driver import CudaError, Driver

_SAFE_TO_SQUARE = (1e-100, 1e100)
_RESCALE = 2.0**600
"""Multiplying or dividing by it brings any other float64 near enough to 1 to be squared."""


def can_measure(dtype: DType) -> bool:
    """Frameworks lack arithmetic on float8, and on unsigned integers past a byte."""
    return not dtype.name.startswith(("float8", "uint16", "uint32", "uint64"))


class DeviceMetrics:
    def __init__(self, backend: DeviceBackend, driver: Driver) -> None:
        self.backend, self.driver = backend, driver
        self.chunks = ChunkRunner(backend, driver)
        self._proven: set[tuple[DType, DType]] = set()
        self._proven_weighing: set[tuple[DType, ...]] = set()

    def measure(self, a: Span, b: Span, rtol: float) -> Metrics:
        """One read of both. A second follows if they seem equal, or if their squares leave float64's range."""
        self._prove(a.dtype, b.dtype)
        found = self._measure(a, b, rtol, 1.0)
        if a.dtype is b.dtype and not (found.max_abs or found.misplaced) and self._same_bits(a, b):
            return Metrics(identical=True, all_nan=found.all_nan)
        smallest, largest = _SAFE_TO_SQUARE
        size = max(found.peak, found.max_abs)
        if size > largest:
            return self._measure(a, b, rtol, 1 / _RESCALE)
        if 0 < size < smallest:
            return self._measure(a, b, rtol, _RESCALE)
        return found

    def _measure(self, a: Span, b: Span, rtol: float, scale: float) -> Metrics:
        totals, nans, precision = Totals(), 0, coarsest([a.dtype, b.dtype])
        scalars = self._scalars(rtol, scale, precision.smallest_normal)
        for maxima, sums in self.chunks.run(measure_chunk, [a, b], scalars):
            found = Figures(*maxima.tolist(), *sums.tolist())
            totals.add(found.max_abs, found.sum_abs / a.count / scale, found.peak, found.excess)
            if a.dtype.inexact:
                totals.add_ulps(found.of_binade, precision)
            if found.squared_sizes:
                totals.squares.append((1.0, found.squared_errors, found.squared_sizes))
            totals.misplaced += int(found.misplaced)
            nans += int(found.nans)
        return totals.metrics(all_nan=nans == a.count and not totals.misplaced)

    def _same_bits(self, a: Span, b: Span) -> bool:
        """For tensors of equal values, which may still differ in a zero's sign, a NaN or a flushed subnormal."""
        if not a.dtype.inexact:
            return True
        return self.measure(_as_words(a), _as_words(b), 0.0).identical

    def locate_bits(self, a: Span, b: Span) -> Location:
        """For a dtype of up to 8 bytes."""
        found = self.locate(_as_words(a), _as_words(b), 0.0, 0.0)
        return replace(found, a=self.element(a, found.index), b=self.element(b, found.index))

    def weigh(self, a: Span, b: Span, budget: Budget, scale: Span | None = None) -> Weighed:
        spans = [a, b, scale] if scale else [a, b]
        self._prove_weighing([span.dtype for span in spans])
        return self._weigh(spans, budget)

    def _weigh(self, spans: list[Span], budget: Budget) -> Weighed:
        found = self.chunks.run(weigh_chunk, spans, self._scalars(*astuple(budget)))
        return Weighed.of_parts((maxima.tolist(), sums.tolist()) for maxima, sums in found)

    def element(self, span: Span, index: int) -> Element:
        return metrics.element(self._fetch(span, index, 1), 0)

    def locate(self, a: Span, b: Span, rtol: float, atol: float, scale: Span | None = None) -> Location:
        """One read of each. The rows that hold the worst element or a bin's edge are looked at on the host."""
        found = self.chunks.run(count_by_row, [a, b, scale] if scale else [a, b], self._scalars(rtol, atol))
        rows = -(-a.count // ROW)  # Any more are padding.
        largest_in_row, bad_in_row = (np.concatenate(parts)[:rows] for parts in zip(*found, strict=True))
        bad_before_row = np.concatenate([[0], np.cumsum(bad_in_row)])

        @functools.cache
        def excess_in(row: int) -> np.ndarray:
            first, second = (self._fetch(span, row * ROW, ROW) for span in (a, b))
            sizes = self._fetch(scale, row * ROW, ROW) if scale else None
            return np.concatenate(list(metrics.excess_by_block(first, second, sizes, rtol)))

        def bad_before(index: int) -> int:
            row, column = divmod(index, ROW)
            splits_errors = column > 0 and bad_in_row[row] > 0
            in_this_row = np.count_nonzero(excess_in(row)[:column] > atol) if splits_errors else 0
            return int(bad_before_row[row] + in_this_row)

        bins = min(BINS, a.count)
        in_bins = np.diff([bad_before(-(-edge * a.count // bins)) for edge in range(bins + 1)]).tolist()
        worst_row = int(largest_in_row.argmax())
        index = worst_row * ROW + int(excess_in(worst_row).argmax())
        first = -1
        if bad_in_row.any():
            first_row = int((bad_in_row > 0).argmax())
            first = first_row * ROW + int((excess_in(first_row) > atol).argmax())
        worst = self.element(a, index), self.element(b, index)
        return Location(sum(in_bins), index, *worst, tuple(in_bins), first)

    def _scalars(self, *values: float) -> list[Any]:
        """As tensors, since a compiler would make a new kernel for each new Python number."""
        return [self.backend.tensor(np.array(value, np.float64), FLOAT64) for value in values]

    def _fetch(self, span: Span, start: int, most: int) -> Stored:
        array = np.empty(min(most, span.count - start), storage_of(span.dtype))
        self.driver.read(array.ctypes.data, span.pointer + start * array.itemsize, array.nbytes)
        return Stored(array, span.dtype)

    def _prove(self, first: DType, second: DType) -> None:
        """Measure a pair whose figures are known, once for each pair of dtypes.

        The framework that compares may be the very build under test, and a wrong figure could be a pass.
        """
        if (first, second) in self._proven:
            return
        pair = [Stored(_sample(first, 7), first), Stored(_sample(second, 5), second)]
        (a, b), _tensors = self._on_the_card(pair)
        found, right = self._measure(a, b, 0.25, 1.0), metrics.measure(*pair, 0.25)
        rounded = {name: getattr(right, name) for name in ("mean_abs", "rel", "max_ulp")}
        are_close = all(math.isclose(getattr(found, name), rounded[name], rel_tol=1e-5) for name in rounded)
        if not are_close or replace(found, **rounded) != right:
            raise CudaError(f"its figures for a known {first.name} pair are wrong: {found}, not {right}")
        self._proven.add((first, second))

    def _prove_weighing(self, dtypes: list[DType]) -> None:
        if tuple(dtypes) in self._proven_weighing:
            return
        a, b, *scale = known = [Stored(_sample(dtype, 7 - 2 * at), dtype) for at, dtype in enumerate(dtypes)]
        for each in scale:
            np.nan_to_num(each.array, copy=False)
        spans, _tensors = self._on_the_card(known)
        budget = Budget(unit=0.25, floor=0.125, stretch_bias=0.3, outlier=3.3)
        found, right = self._weigh(spans, budget), weighing.weigh(a, b, next(iter(scale), None), budget)
        if not np.allclose(astuple(found), astuple(right), rtol=1e-3):
            raise CudaError(f"its figures for a known {dtypes[0].name} pair are wrong: {found}, not {right}")
        self._proven_weighing.add(tuple(dtypes))

    def _on_the_card(self, arrays: list[Stored]) -> tuple[list[Span], list[Any]]:
        """The spans of copies on the GPU, and the tensors that must be kept for as long as those are used."""
        tensors = [self.backend.contiguous(self.backend.tensor(each.array, each.dtype)) for each in arrays]
        self.driver.synchronize()
        pointers = map(self.backend.pointer, tensors)
        return [
            Span(at, each.array.size, each.dtype) for at, each in zip(pointers, arrays, strict=True)
        ], tensors


def _as_words(span: Span) -> Span:
    word = metrics.word_of(span.dtype)
    return Span(span.pointer, span.count * span.dtype.itemsize // word.itemsize, word)


def _sample(dtype: DType, period: int) -> np.ndarray:
    """Whole numbers that every dtype holds, over more than a row, and a NaN where there can be one."""
    values = (np.arange(ROW + 3) % period).astype(np.float64)
    if dtype.inexact:
        values[period] = math.nan
    return encode(values, dtype)
