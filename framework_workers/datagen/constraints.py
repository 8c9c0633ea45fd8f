"""Constraints that go beyond each element's bounds: one class for each, named by its stat."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np

from framework_workers.datagen.draws import BLOCK, choose
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DType
from framework_workers.spec.stats import FloatStats


class Constraint:
    """Reshapes drawn values so that one stat holds, keeping those applied before it."""

    stat: ClassVar[str]

    def __init__(self, dtype: DType, stats: Any, rng: np.random.Generator) -> None:
        self.dtype, self.stats, self.rng = dtype, stats, rng

    def apply(self, values: np.ndarray) -> np.ndarray:
        """Take values of at least one dimension and one element. They may be changed in place."""
        raise NotImplementedError


def _mirrored(values: np.ndarray) -> np.ndarray:
    """Copy the lower triangle, conjugated, over the upper one."""
    for row in range(values.shape[-1] - 1):
        values[..., row, row + 1 :] = values[..., row + 1 :, row].conj()
    return values


def _diagonal(values: np.ndarray) -> np.ndarray:
    """A writable view of each matrix's diagonal."""
    length = min(values.shape[-2:])
    return np.einsum("...ii->...i", values[..., :length, :length])


class Whole(Constraint):
    """Whole numbers, on which sums and products are exact. Zeros come with either sign, if the bounds allow."""

    stat = "whole"

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.rint(values)


class Nonzero(Constraint):
    stat = "nonzero"

    def apply(self, values: np.ndarray) -> np.ndarray:
        if isinstance(self.stats, FloatStats):  # Integers are drawn without zeros.
            low, high = self.stats.limits(self.dtype)
            values[values == 0] = min(high, 1.0) if high > 0 else max(low, -1.0)
        return values


def _strictly_ascending(ranks: np.ndarray, first: int, last: int) -> np.ndarray:
    """Moves sorted ranks apart until all differ, keeping them from `first` to `last`.

    Ranks ascend strictly exactly if their slack, which is a rank's distance from `first` less its position,
    never falls. Distances from `first` fit uint64 for every dtype.
    """
    base, positions = np.uint64(first % 2**64), np.arange(ranks.size, dtype=np.uint64)
    slack = np.maximum(ranks.view(np.uint64) - base, positions) - positions
    most_slack = np.uint64(last - first - (ranks.size - 1))
    slack = np.minimum(np.maximum.accumulate(slack), most_slack)
    return (base + positions + slack).view(ranks.dtype)


class Unique(Constraint):
    """Moves repeated values apart by the fewest steps, so that the distribution stays.

    It works on ranks, which number a dtype's values in order: an integer is its own rank, and a float's is
    `DType.ordinal`.
    """

    stat = "unique"

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.dtype.inexact:
            first, last = map(self.dtype.ordinal, self.stats.limits(self.dtype, open_ended=True))
            ranks = self._float_ranks(values.reshape(-1))
        else:
            first, end = self.stats.limits(self.dtype, values.size)
            last = end - 1
            ranks = values.reshape(-1).astype(np.uint64 if self.dtype.lowest == 0 else np.int64)
        skip_zero = self.stats.nonzero and first <= 0 <= last
        if skip_zero:  # Close the gap at zero, and open it again afterwards.
            ranks -= ranks > 0
            last -= 1
        ranks.sort()
        ranks = _strictly_ascending(ranks, first, last)
        if skip_zero:
            ranks += ranks >= 0
        self.rng.shuffle(ranks)
        return (self._floats(ranks) if self.dtype.inexact else ranks).reshape(values.shape)

    def _float_ranks(self, values: np.ndarray) -> np.ndarray:
        ranks = encode(np.abs(values), self.dtype).view(f"u{self.dtype.itemsize}").astype(np.int64)
        return np.where(values < 0, -ranks, ranks)

    def _floats(self, ranks: np.ndarray) -> np.ndarray:
        bits = np.abs(ranks).astype(f"u{self.dtype.itemsize}")
        sizes = decode(bits.view(storage_of(self.dtype)), self.dtype)
        return np.where(ranks < 0, -sizes, sizes)


class Normalized(Constraint):
    """Probabilities: none is negative, and they sum to 1 along the last axis."""

    stat = "normalized"

    def apply(self, values: np.ndarray) -> np.ndarray:
        weights = self.rng.integers(1 << 16, 1 << 24, values.shape)  # Their sum is exact in any order.
        shares = weights / weights.sum(axis=-1, keepdims=True)
        # Shares that pass a bound are all drawn toward the even share, which keeps their sum.
        even, low, high = 1 / values.shape[-1], self.stats.min or 0.0, self.stats.max or 1.0
        spread = 1.0
        if shares.min() < low:
            spread = (even - low) / (even - shares.min())
        if shares.max() > high:
            spread = min(spread, (high - even) / (shares.max() - even))
        if spread != 1:
            shares = even + spread * (shares - even)
        return np.clip(shares, *self.stats.limits(self.dtype))


class ZeroRatio(Constraint):
    stat = "zero_ratio"

    def apply(self, values: np.ndarray) -> np.ndarray:
        values[choose(values.size, self.stats.zero_ratio, self.rng).reshape(values.shape)] = 0
        return values


class Special(Constraint):
    """Puts special values into about one element in sixteen, and into at least one."""

    def specials(self) -> list[float]:
        raise NotImplementedError

    def apply(self, values: np.ndarray) -> np.ndarray:
        specials = self.specials()
        if self.dtype.kind == "complex":
            return self._in_either_part(values, specials)
        free = np.isfinite(values)
        if self.stats.symmetric:  # The upper triangle is about to be overwritten.
            free &= np.tri(values.shape[-1], dtype=np.bool_)
        places = np.flatnonzero(free)
        count = len(specials) if self.stats.unique else max(len(specials), values.size // 16)
        chosen = self.rng.choice(places, min(count, places.size), replace=False)
        values.reshape(-1)[chosen] = np.resize(specials, chosen.size)
        return values

    def _in_either_part(self, values: np.ndarray, specials: list[float]) -> np.ndarray:
        """Real and imaginary parts take turns, and the other part stays finite, since a kernel may read only one."""
        places = np.flatnonzero(np.isfinite(values))
        chosen = self.rng.choice(places, min(max(2, values.size // 16), places.size), replace=False)
        flat = values.reshape(-1)
        for part, indices in ((flat.real, chosen[0::2]), (flat.imag, chosen[1::2])):
            part[indices] = self.rng.choice(specials, indices.size)
        return values


class HasNan(Special):
    stat = "has_nan"

    def specials(self) -> list[float]:
        return [np.nan]


class HasInf(Special):
    stat = "has_inf"

    def specials(self) -> list[float]:
        if self.dtype.kind == "complex":
            return [np.inf, -np.inf]
        infinities = []
        if self.stats.max is None:
            infinities.append(np.inf)
        if self.stats.min is None and not self.stats.positive:
            infinities.append(-np.inf)
        return infinities


class Sorted(Constraint):
    stat = "sorted"

    def apply(self, values: np.ndarray) -> np.ndarray:
        values += values.dtype.type(0)  # -0.0 becomes 0.0: sorts differ in where they put it.
        values.sort(axis=-1)
        if self.dtype.inexact:
            values[np.isnan(values)] = np.nan  # Vectorised sorts rewrite a NaN's bits.
        return values


class Symmetric(Constraint):
    stat = "symmetric"

    def apply(self, values: np.ndarray) -> np.ndarray:
        return _mirrored(values)


class Hermitian(Constraint):
    stat = "hermitian"

    def apply(self, values: np.ndarray) -> np.ndarray:
        _diagonal(values).imag = 0
        return _mirrored(values)


class DiagonallyDominant(Constraint):
    """Well-conditioned, as is each triangle: a positive diagonal that outweighs its row and its column."""

    stat = "diagonally_dominant"

    def apply(self, values: np.ndarray) -> np.ndarray:
        values *= self.scale(self.dtype, values.shape)
        diagonal = _diagonal(values)
        diagonal[...] = self.diagonal(diagonal.shape, self.rng)
        return values

    @staticmethod
    def scale(dtype: DType, shape: tuple[int, ...]) -> float:
        parts = 2 if dtype.kind == "complex" else 1
        terms = parts * max(shape[-2:])
        # Each term is at most 8, so after these halvings a row or a column sums to 2 at most.
        halvings = 2 + (terms - 1).bit_length()
        return 2.0**-halvings

    @staticmethod
    def diagonal(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        return 2.5 + 2 * rng.random(shape)


class PositiveDefinite(Constraint):
    """A constant matrix plus a symmetric one whose diagonal outweighs its row.

    The usual `A @ A.T` would not do: its bits depend on the machine's BLAS, and it keeps no bounds.
    """

    stat = "positive_definite"

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.stats.diagonally_dominant:
            return _mirrored(values)
        length = values.shape[-1]
        low, high = self.stats.limits(self.dtype)
        if self.stats.max is None:
            high = min(max(high, 2.0 * length, 4 * low), self.dtype.highest)
        constant = max(low, 0.0)
        # Off the diagonal, a row adds at most half of the room above the constant. The diagonal adds 60% or more.
        reach = (high - constant) / (2 * length)
        least, most = low if low > 0 else max(low, -reach), constant + reach
        matrices = most - (most - least) * self.rng.random(values.shape)
        diagonal = _diagonal(matrices)
        diagonal[...] = high - (high - constant) * 0.4 * self.rng.random(diagonal.shape)
        return _mirrored(np.clip(matrices, low, high))


class LowerTriangular(Constraint):
    stat = "lower_triangular"

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.tril(values)


class UpperTriangular(Constraint):
    stat = "upper_triangular"

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.triu(values)


class RandomRank(Constraint):
    """Gives each matrix a rank from half to full, by repeating rows and columns in the place of others.

    Copies are exact in every dtype, where a product of thin factors would be of full rank once it is rounded.
    """

    stat = "random_rank"

    def apply(self, values: np.ndarray) -> np.ndarray:
        *batch, height, width = values.shape
        full = min(height, width)
        ranks = self.rng.integers(max(full // 2, 1), full + 1, (*batch, 1))
        rows = self._sources(height, ranks)
        is_mirrored = not {"symmetric", "hermitian"}.isdisjoint(self.stats.given())
        columns = rows if is_mirrored else self._sources(width, ranks)
        values = np.take_along_axis(values, rows[..., :, None], -2)
        return np.take_along_axis(values, columns[..., None, :], -1)

    def _sources(self, length: int, ranks: np.ndarray) -> np.ndarray:
        """For each place along an axis, which of the first `rank` places it copies. All of those are copied."""
        return self.rng.permutation(length) % ranks


class OnlyColumn(Constraint):
    stat = "only_column"

    def apply(self, values: np.ndarray) -> np.ndarray:
        values[..., np.arange(values.shape[-1]) != self.stats.only_column] = 0
        return values


class _Mask(Constraint):
    """Overrides the stats before it, in the elements that it masks."""

    @property
    def mask_value(self) -> float:
        return -np.inf if self.stats.mask_value is None else self.stats.mask_value


class MaskRatio(_Mask):
    """Each row of floats keeps an element, since a softmax over nothing has no promised result."""

    stat = "mask_ratio"

    def apply(self, values: np.ndarray) -> np.ndarray:
        masked = choose(values.size, self.stats.mask_ratio, self.rng).reshape(values.shape)
        if self.dtype.inexact and values.shape[-1] > 1:
            # A causal row may have nothing left but its first element.
            masked[..., 0] &= not self.stats.causal and ~masked.all(axis=-1)
        values[masked] = self.mask_value
        return values


class Causal(_Mask):
    stat = "causal"

    def apply(self, values: np.ndarray) -> np.ndarray:
        if self.dtype.kind == "bool":
            _diagonal(values)[...] = not self.mask_value
        values[..., ~np.tri(values.shape[-1], dtype=np.bool_)] = self.mask_value
        return values


class RowStep(Constraint):
    stat = "row_step"

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values + (np.arange(values.shape[-2])[:, None] * self.stats.row_step).astype(values.dtype)


class ColumnStep(Constraint):
    stat = "column_step"

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values + (np.arange(values.shape[-1]) * self.stats.column_step).astype(values.dtype)


class FlipChance(Constraint):
    """Turns each element, by chance, from true to false or back: 0 becomes 1, and any other value becomes 0.

    Unlike a ratio, it leaves to the seed whether there is any such element. It overrides all other stats.
    """

    stat = "flip_chance"

    def apply(self, values: np.ndarray) -> np.ndarray:
        flat = values.reshape(-1)
        for start in range(0, flat.size, BLOCK):
            block = flat[start : start + BLOCK]
            flipped = self.rng.random(block.size) < self.stats.flip_chance
            block[flipped] = block[flipped] == 0
        return flat.reshape(values.shape)


IN_ORDER: tuple[type[Constraint], ...] = (
    Whole,
    Nonzero,
    Unique,
    Normalized,
    ZeroRatio,
    HasNan,
    HasInf,
    Sorted,
    Symmetric,
    Hermitian,
    DiagonallyDominant,
    PositiveDefinite,
    LowerTriangular,
    UpperTriangular,
    RandomRank,
    OnlyColumn,
    MaskRatio,
    Causal,
    RowStep,
    ColumnStep,
    FlipChance,
)
