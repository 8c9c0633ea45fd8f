"""Rules for stats that tie together more elements than a block holds. They make values for which the stat holds."""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from framework_workers.datagen.draws import is_tailed, spread_evenly
from framework_workers.datagen.large.blocks import generator_for, numbers_for, rectangles
from framework_workers.datagen.large.elements import elements, integer_range
from framework_workers.datagen.large.rules import Rule
from framework_workers.datagen.storage import encode
from framework_workers.spec import TensorSpec

_NEIGHBOURS = 16
"""So many elements of a long sorted row are bunched together, toward one end or the other."""


def _scrambled(numbers: np.ndarray, bits: int, key: str) -> np.ndarray:
    """A random one-to-one map of the uint64 numbers below 2^bits, in place."""
    drawn = numbers_for(key)
    for factor, shift in zip(drawn[:3], drawn[3:6], strict=True):
        numbers *= np.uint64(factor | 1)
        numbers += np.uint64(shift)
        numbers &= np.uint64(2**bits - 1)
        numbers ^= numbers >> np.uint64(bits // 2)
    return numbers


class UniqueIntegers(Rule):
    """Each element's position is scrambled, again and again until it falls within the range."""

    replaces = True

    @classmethod
    def serves(cls, spec: TensorSpec) -> bool:
        return spec.dtype.kind == "int"

    def apply(self, block: np.ndarray, start: int) -> None:
        span, place = integer_range(self.dtype, self.stats, self.spec.size)
        bits, last = (span - 1).bit_length(), np.uint64(span - 1)
        ranks = _scrambled(np.arange(start, start + block.size, dtype=np.uint64), bits, self.key)
        outside = np.flatnonzero(ranks > last)
        while outside.size:
            ranks[outside] = again = _scrambled(ranks[outside], bits, self.key)
            outside = outside.compress(again > last)
        place(ranks, block)


class LongNormalized(Rule):
    """Each piece of a row sums to its share of the row's length."""

    draws = True
    replaces = True

    @classmethod
    def serves(cls, spec: TensorSpec) -> bool:
        given = spec.constraints.given()
        return given.get("min", 0) <= 0 and given.get("max", 1) >= 1

    def apply(self, block: np.ndarray, start: int) -> None:
        width, rng = self.spec.shape[-1], generator_for(f"{self.key}/{start}")
        for piece, _, _ in rectangles(block, start, width):
            weights = rng.integers(1 << 16, 1 << 24, piece.size)
            shares = weights * (piece.size / width / int(weights.sum()))
            if 1 / width < self.dtype.smallest_normal:  # Rounding to the nearest could leave only zeros.
                smallest = self.dtype.from_ordinal(1)
                shares = np.floor(shares / smallest + rng.random(piece.size)) * smallest
            piece[0] = encode(shares.clip(*self.stats.limits(self.dtype)), self.dtype)


def _bent(fractions: np.ndarray, bend: np.ndarray | float) -> np.ndarray:
    """Moves fractions toward 0 or 1. They keep their order while `bend` is between -1 and 1."""
    return fractions + bend * fractions * (1 - fractions)


class LongSorted(Rule):
    """An element is the quantile of its place in the row, which is moved about as far as chance would move it."""

    replaces = True
    also_meets = frozenset({"zero_ratio"})

    @classmethod
    def serves(cls, spec: TensorSpec) -> bool:
        return not spec.dtype.inexact or {"mean", "std", "nonzero"}.isdisjoint(spec.constraints.given())

    def apply(self, block: np.ndarray, start: int) -> None:
        for piece, row, first in rectangles(block, start, self.spec.shape[-1]):
            columns = np.arange(first, first + piece.size)
            if self.dtype.inexact:
                piece[0] = encode(self._floats(row, columns), self.dtype)
                piece[0][piece[0] == self.stored(-0.0)] = 0  # As in a small tensor.
            else:
                span, place = integer_range(self.dtype, self.stats, self.spec.size)
                ranks = self._fractions(row, columns, self.spec.shape[-1]) * float(span)
                place(np.minimum(ranks.astype(np.uint64), np.uint64(span - 1)), piece[0])

    def _floats(self, row: int, columns: np.ndarray) -> np.ndarray:
        width, ratio = self.spec.shape[-1], self.stats.zero_ratio or 0
        zeros = min(round((row + 1) * width * ratio) - round(row * width * ratio), width)
        others = width - zeros
        if not zeros:
            return self._quantiles(row, columns, width)
        # Negative values keep their places, and the zeros push positive ones toward the end.
        values, pushed = np.zeros(columns.size), columns >= zeros
        values[columns < others] = self._quantiles(row, columns[columns < others], others).clip(max=0)
        values[pushed] += self._quantiles(row, columns[pushed] - zeros, others).clip(min=0)
        return values

    def _quantiles(self, row: int, columns: np.ndarray, count: int) -> np.ndarray:
        bounds = None if is_tailed(self.dtype, self.stats) else self.stats.limits(self.dtype)
        values = spread_evenly(2 * self._fractions(row, columns, max(count, 1)) - 1, bounds)
        return np.rint(values) if self.stats.whole else values

    def _fractions(self, row: int, columns: np.ndarray, count: int) -> np.ndarray:
        """Of `count` ascending numbers between 0 and 1, those at the columns, which are consecutive."""
        if not columns.size:
            return np.empty(0)
        key = f"{self.key}/{row}"
        first, skipped = divmod(int(columns[0]), _NEIGHBOURS)
        groups = np.arange(first, int(columns[-1]) // _NEIGHBOURS + 1)
        bends = (_scrambled(groups.astype(np.uint64), 32, key) / 2**32 - 0.5) * 1.8
        places = groups[:, None] + _bent((np.arange(_NEIGHBOURS) + 0.5) / _NEIGHBOURS, bends[:, None])
        fractions = places.reshape(-1)[skipped : skipped + columns.size] / -(-count // _NEIGHBOURS)
        return _bent(fractions, (numbers_for(key)[-1] / 2**64 - 0.5) * 8 / math.sqrt(max(count, 64)))


class LargeRandomRank(Rule):
    """Repeats the rows of a wide matrix, or the columns of a tall one."""

    replaces = True

    def __init__(self, stat: str, spec: TensorSpec, key: str) -> None:
        super().__init__(stat, spec, key)
        self._elements = elements(spec, key)
        self._height, self._width = spec.shape[-2:]
        self._originals = lru_cache(maxsize=16)(self._choose_originals)

    @classmethod
    def unit(cls, spec: TensorSpec) -> int:
        height, width = spec.shape[-2:]
        return width if height > width else 1

    def _choose_originals(self, matrix: int) -> np.ndarray:
        """For each place along the shorter axis, the place that it copies."""
        full, rng = min(self._height, self._width), generator_for(f"{self.key}/matrix/{matrix}")
        return rng.permutation(full) % rng.integers(max(full // 2, 1), full + 1)

    def apply(self, block: np.ndarray, start: int) -> None:
        if self._height > self._width:
            self._elements.fill(block, start)
            for piece, matrix, _ in rectangles(block, start, self._height * self._width):
                rows = piece.reshape(-1, self._width)
                rows[:] = rows.take(self._originals(matrix), axis=1)
            return
        for piece, first_row, column in rectangles(block, start, self._width):
            for row, part in enumerate(piece, first_row):
                matrix, row = divmod(row, self._height)
                original = matrix * self._height + int(self._originals(matrix)[row])
                self._elements.fill(part, original * self._width + column)
