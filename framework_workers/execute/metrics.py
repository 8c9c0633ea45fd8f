"""How far one tensor is from another, measured on the host a block at a time. Nothing here judges."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from framework_workers.datagen.storage import decode
from framework_workers.spec import DTYPES, DType
from framework_workers.spec.dtypes import BOOL, FLOAT32, FLOAT64, coarsest

_BLOCK = {4: 1 << 15, 8: 1 << 13}
"""Elements in a block, by their size: it fits the cache, and BLAS does not start threads for it."""
BINS = 64
_EXPONENT_BITS = {4: np.uint32(0x7F80_0000), 8: np.uint64(0x7FF0_0000_0000_0000)}
"""Of a float, by its size. With only these left, it is the power of two at or below its magnitude."""
_MIN_EXPONENT = {4: FLOAT32.min_exponent, 8: FLOAT64.min_exponent}
_memcmp = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)(
    ("memcmp", ctypes.CDLL(None))
)


@dataclass(frozen=True, slots=True)
class Stored:
    array: np.ndarray
    dtype: DType


@dataclass(frozen=True, slots=True)
class Metrics:
    """Of `a` against `b`, over the elements that are finite in both."""

    max_abs: float = 0.0
    mean_abs: float = 0.0
    rel: float = 0.0
    peak: float = 0.0
    """The largest `|b|`. It is not measured where the two are identical."""
    excess: float = 0.0
    """The largest `|a - b| - rtol * |b|`, and at least 0."""
    misplaced: int = 0
    """Elements where a NaN or an infinity is not matched by the same on the other side."""
    identical: bool = False
    """Whether all bits are the same."""
    all_nan: bool = False
    max_ulp: float = 0.0
    """The largest `|a - b|` in gaps between neighbouring numbers at `|b|`, in the coarser dtype. 0 for integers."""


@dataclass(frozen=True, slots=True)
class Location:
    """Where `|a - b|` exceeds `atol + rtol * |b|`. An element's scale, if larger, takes the place of `|b|`."""

    count: int
    index: int
    """The worst element, in row-major order."""
    a: bool | int | float | complex
    b: bool | int | float | complex
    bins: tuple[int, ...] = ()
    """How many of them lie in each of up to 64 equal stretches of the tensor."""
    first: int = -1
    """The first of them, if there is any."""


@dataclass(slots=True)
class Totals:
    """Sums over blocks. Squares are kept relative to a scale, so that neither 1e200 nor 1e-200 is lost."""

    max_abs: float = 0.0
    mean_abs: float = 0.0
    peak: float = 0.0
    excess: float = 0.0
    misplaced: int = 0
    max_ulp: float = 0.0
    squares: list[tuple[float, float, float]] = field(default_factory=list)

    def add(self, max_abs: float, mean_abs: float, peak: float, excess: float) -> None:
        self.max_abs, self.peak = max(self.max_abs, max_abs), max(self.peak, peak)
        self.excess = max(self.excess, excess)
        self.mean_abs += mean_abs

    def merge(self, other: Totals) -> None:
        self.add(other.max_abs, other.mean_abs, other.peak, other.excess)
        self.misplaced, self.max_ulp = self.misplaced + other.misplaced, max(self.max_ulp, other.max_ulp)
        self.squares += other.squares

    def add_ulps(self, of_binade: float, precision: DType) -> None:
        """`of_binade` is the largest `|a - b|` over the power of two at or below `|b|`."""
        self.max_ulp = max(self.max_ulp, min(of_binade / precision.eps, FLOAT64.highest))

    def metrics(self, *, identical: bool = False, all_nan: bool = False) -> Metrics:
        top = max((scale for scale, _, _ in self.squares), default=1.0)
        errors = math.fsum(error * (scale / top) ** 2 for scale, error, _ in self.squares)
        sizes = math.fsum(size * (scale / top) ** 2 for scale, _, size in self.squares)
        rel = errors / sizes if errors else 0.0
        figures = self.max_abs, self.mean_abs, rel, self.peak, self.excess
        return Metrics(*figures, self.misplaced, identical, all_nan, self.max_ulp)


def _work_type(a: DType, b: DType) -> np.dtype:
    if "complex" in (a.kind, b.kind):
        return np.dtype(np.complex128)
    if not a.inexact and a is b:
        return np.dtype(np.uint64 if a.name == "uint64" else np.int64)
    narrow = all(dtype.kind == "float" and dtype.itemsize <= 4 for dtype in (a, b))
    return np.dtype(np.float32 if narrow else np.float64)


def _blocks(a: Stored, b: Stored) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    work = _work_type(a.dtype, b.dtype)
    first, second, step = a.array.reshape(-1), b.array.reshape(-1), _BLOCK[min(work.itemsize, 8)]
    ready = first.dtype == second.dtype == work
    for start in range(0, first.size, step):
        x, y = first[start : start + step], second[start : start + step]
        if not ready:
            x, y = decode(x, a.dtype).astype(work, copy=False), decode(y, b.dtype).astype(work, copy=False)
        yield x, y


def same_bits(a: np.ndarray, b: np.ndarray) -> bool:
    first, second = np.ascontiguousarray(a), np.ascontiguousarray(b)
    if a.nbytes < 1 << 14:
        return first.tobytes() == second.tobytes()
    return _memcmp(first.ctypes.data, second.ctypes.data, a.nbytes) == 0


def is_all_nan(a: Stored) -> bool:
    if not a.dtype.inexact or not a.array.size:
        return False
    first = decode(a.array.reshape(-1)[:1], a.dtype).item()
    return first != first and all(np.isnan(block).all() for block, _ in _blocks(a, a))


def _differences(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`|x - y|`, `|x|` and `|y|` in float64, 0 where either is not finite; and where that is misplaced."""
    if x.dtype.kind in "iu":
        apart = np.maximum(x, y).view(np.uint64) - np.minimum(x, y).view(np.uint64)
        return apart.astype(np.float64), np.abs(x * 1.0), np.abs(y * 1.0), np.zeros(x.shape, np.bool_)
    finite = np.isfinite(x) & np.isfinite(y)
    misplaced = np.zeros(x.shape, np.bool_)
    if not finite.all():
        for first, second in ((x.real, y.real), (x.imag, y.imag)):
            same = (first == second) | (np.isnan(first) & np.isnan(second))
            misplaced |= ~same & ~(np.isfinite(first) & np.isfinite(second))
        x, y = np.where(finite, x, 0), np.where(finite, y, 0)
    if x.dtype == np.float32:
        x, y = x.astype(np.float64), y.astype(np.float64)
    return np.minimum(np.abs(x - y), np.finfo(np.float64).max), np.abs(x), np.abs(y), misplaced


def _largest(values: np.ndarray) -> float:
    return values.item(values.argmax())  # Faster than max.


def _binades(values: np.ndarray, room: np.ndarray) -> np.ndarray:
    """The power of two at or below each magnitude, written into `room`. It is 0 for a subnormal."""
    exponent_bits = _EXPONENT_BITS[values.itemsize]
    np.bitwise_and(values.view(exponent_bits.dtype), exponent_bits, out=room.view(exponent_bits.dtype))
    return room


def _of_binade(apart: np.ndarray, y: np.ndarray, precision: DType, room: np.ndarray) -> float:
    """The largest quotient of `apart` and y's binade. Subnormals are spaced as the smallest normal numbers are."""
    binades = np.maximum(_binades(y, room), precision.smallest_normal, out=room)
    largest = _largest(np.divide(apart, binades))
    return largest if largest < math.inf else _largest(np.divide(apart, binades, dtype=np.float64))


def _add_ordinary(
    totals: Totals,
    x: np.ndarray,
    y: np.ndarray,
    scratch: np.ndarray,
    rtol: float,
    size: int,
    precision: DType,
) -> bool:
    """The fast way, for real floats whose squares are safe. Return False to leave the block to the other."""
    apart, magnitude = scratch[0, : x.size], scratch[1, : x.size]
    products = float(x.dot(y))  # First, because it brings both into the cache fastest.
    np.subtract(x, y, out=apart)
    errors = float(apart.dot(apart))
    sizes = errors + 2 * products
    if not 1e-12 < sizes < 1e30:
        return False
    max_abs = _largest(np.abs(apart, out=apart))
    if 0 < max_abs < 1e-17:
        return False
    sum_abs = float(apart.dot(_ONES[x.itemsize][: x.size]))
    peak = _largest(np.abs(y, out=magnitude))
    # No relative error is above this. `fmax` passes over the 0 / 0 of two zeros.
    relative = float(np.fmax.reduce(np.divide(apart, _binades(y, magnitude), out=magnitude)))
    meets_no_subnormal = relative < math.inf and precision.min_exponent == _MIN_EXPONENT[y.itemsize]
    totals.add_ulps(relative if meets_no_subnormal else _of_binade(apart, y, precision, magnitude), precision)
    if relative <= rtol or not rtol:
        excess = 0.0 if rtol else max_abs
    else:
        np.abs(y, out=magnitude)
        magnitude *= rtol
        apart -= magnitude
        excess = _largest(apart)
    totals.add(max_abs, sum_abs / size, peak, excess)
    totals.squares.append((1.0, errors, sizes))
    return True


_ONES = {size: np.ones(count, f"f{size}") for size, count in _BLOCK.items()}


def _scratch(length: int, dtype: np.dtype) -> np.ndarray:
    """Two rows. Long ones start on a cache line, since a store across two lines costs twice."""
    if length < 1 << 13:
        return np.empty((2, length), dtype)
    room = np.empty(2 * length + 64, dtype)
    return room[-room.ctypes.data % 64 // dtype.itemsize :][: 2 * length].reshape(2, length)


def measure(a: Stored, b: Stored, rtol: float) -> Metrics:
    """Compare two tensors of the same shape."""
    if a.dtype is b.dtype and same_bits(a.array, b.array):
        return Metrics(identical=True, all_nan=is_all_nan(a))
    totals = totals_of(a, b, rtol, a.array.size)
    return totals.metrics(all_nan=not totals.misplaced and is_all_nan(a))


def totals_of(a: Stored, b: Stored, rtol: float, size: int) -> Totals:
    """Of a stretch of two tensors that have `size` elements."""
    totals, work = Totals(), _work_type(a.dtype, b.dtype)
    scratch = _scratch(min(size, _BLOCK[min(work.itemsize, 8)]), work)
    precision = coarsest([a.dtype, b.dtype])
    with np.errstate(all="ignore"):
        for x, y in _blocks(a, b):
            if x.dtype.kind == "f" and _add_ordinary(totals, x, y, scratch, rtol, size, precision):
                continue
            apart, first, second, misplaced = _differences(x, y)
            totals.misplaced += int(np.count_nonzero(misplaced))
            peak, excess = float(second.max()), float((apart - rtol * second).max())
            totals.add(float(apart.max()), float((apart / size).sum()), peak, excess)
            if a.dtype.inexact:
                totals.add_ulps(_of_binade(apart, second, precision, np.empty_like(apart)), precision)
            if scale := max(peak, float(first.max())):
                squares = [float(np.square(part / scale).sum()) for part in (apart, first, second)]
                totals.squares.append((scale, squares[0], squares[1] + squares[2]))
    return totals


def excess_by_block(a: Stored, b: Stored, scale: Stored | None, rtol: float) -> Iterator[np.ndarray]:
    """`|a - b| - rtol * max(|b|, scale)` for each element. It is infinite where a NaN or an infinity is misplaced."""
    start = 0
    for x, y in _blocks(a, b):
        with np.errstate(all="ignore"):
            apart, _, size, misplaced = _differences(x, y)
            if scale is not None:
                size = np.maximum(size, scale.array.reshape(-1)[start : start + x.size])
            excess = np.where(misplaced, math.inf, apart - rtol * size)
        start += x.size
        yield excess


def locate(a: Stored, b: Stored, rtol: float, atol: float, scale: Stored | None = None) -> Location:
    """Count and place the elements that are too far apart. Where there is none, give the farthest."""
    size = a.array.size
    bins = np.zeros(min(BINS, size), np.int64)
    start, index, worst, first = 0, 0, -math.inf, -1
    for excess in excess_by_block(a, b, scale, rtol):
        places = np.flatnonzero(excess > atol) + start
        bins += np.bincount(places * bins.size // size, minlength=bins.size)
        if first < 0 and places.size:
            first = int(places[0])
        if excess.max() > worst:
            index, worst = start + int(excess.argmax()), float(excess.max())
        start += excess.size
    return Location(int(bins.sum()), index, element(a, index), element(b, index), tuple(bins.tolist()), first)


def word_of(dtype: DType) -> DType:
    """The integer type in which a dtype's bits are compared. A complex128 takes two of it."""
    return DTYPES[f"int{8 * min(dtype.itemsize, 8)}"]


def locate_bits(a: Stored, b: Stored) -> Location:
    """Count and place the elements whose bits differ, in two tensors of one dtype."""
    word = word_of(a.dtype)
    first, second = (np.ascontiguousarray(each.array).reshape(-1).view(word.name) for each in (a, b))
    if word.itemsize < a.dtype.itemsize:
        first = (first != second).reshape(a.array.size, -1).any(axis=1)
        second, word = np.zeros_like(first), BOOL
    found = locate(Stored(first, word), Stored(second, word), 0.0, 0.0)
    return replace(found, a=element(a, found.index), b=element(b, found.index))


def element(stored: Stored, index: int) -> bool | int | float | complex:
    return decode(stored.array.reshape(-1)[index : index + 1], stored.dtype).item()
