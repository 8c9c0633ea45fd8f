"""Independent elements inside their bounds, with the distributions that `draws` gives to a small tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from framework_workers.datagen.constraints import DiagonallyDominant, Nonzero, Whole
from framework_workers.datagen.draws import is_tailed, moments, parts_of, raw_words, spread_evenly
from framework_workers.datagen.large import marks
from framework_workers.datagen.large.blocks import (
    BLOCK_BYTES,
    PAGE_BYTES,
    Blocks,
    Filled,
    Source,
    generator_for,
    numbers_for,
    own_generator,
    random_words,
    shuffled,
)
from framework_workers.datagen.storage import decode, encode, storage_of
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.dtypes import part_of
from framework_workers.spec.stats import BoolStats, ComplexStats, FloatStats, IntStats

Change = Callable[[np.ndarray], np.ndarray]
"""Gives each value another, by that value alone. It may work in place."""
Draw = Callable[[np.ndarray, str, int], None]
"""`draw(out, key, skipped)` makes pages of the key's block, after so many of its elements."""

_BY_VALUE = (Whole, Nonzero)
MET_BY_DRAWING = frozenset(each.stat for each in _BY_VALUE)
_WORD_BYTES = 16
_CHOICE_BITS = 15
_TABLE_BYTES = _WORD_BYTES << _CHOICE_BITS
_QUANTILES = 1 << 18
_WIDEST_SMALL_RANGE = 1 << 8
_WIDEST_SCALED_RANGE = 1 << 24
_BOOLEANS_IN_A_BLOCK = 1 << 18
_WIDE_INTEGERS_IN_A_BLOCK = 1 << 15
_FIFTH_ROOT_OF_SIX = 1.430969
"""Rounded down, so that no value passes 8."""
_FEWEST_FOR_BANDS = 64
"""With fewer integers to choose from, a band of one of them would be far too wide."""


class Band(NamedTuple):
    """The values between two quantiles of a distribution."""

    start: float
    stop: float

    def units(self) -> tuple[float, float]:
        """Its middle and its radius, where all values run from -1 to 1."""
        return self.start + self.stop - 1, self.stop - self.start


_ALL = Band(0, 1)


def has_bands(spec: TensorSpec) -> bool:
    stats = spec.constraints
    if isinstance(stats, IntStats):
        return integer_range(spec.dtype, stats, spec.size)[0] >= _FEWEST_FOR_BANDS
    return isinstance(stats, FloatStats) and not stats.is_normal


def elements(spec: TensorSpec, key: str, band: Band = _ALL) -> Source:
    """Only a spec that `has_bands` can be held to one."""
    stats, dtype, change = spec.constraints, spec.dtype, _change_for(spec)
    if isinstance(stats, BoolStats):
        return _booleans(stats, spec.size, key)
    if isinstance(stats, IntStats):
        return _integers(dtype, _within_band(dtype, stats, spec.size, band), spec.size, key)
    if isinstance(stats, FloatStats):
        return _in_blocks(_floats(dtype, stats, change, band), spec.size, dtype.itemsize, key)
    assert isinstance(stats, ComplexStats)
    return _complex_numbers(dtype, stats, change, spec.size, key)


def _in_blocks(draw: Draw, size: int, itemsize: int, key: str) -> Source:
    length = BLOCK_BYTES // itemsize

    def make(out: np.ndarray, start: int) -> None:
        block, skipped = divmod(start, length)
        draw(out, f"{key}/{block}", skipped)

    return Blocks(size, length, make, PAGE_BYTES // itemsize)


def _change_for(spec: TensorSpec) -> Change | None:
    """What the stats do to each float alone. Where floats come from a table, this is done once, to the table."""
    given = spec.constraints.given()
    constraints = [
        each(spec.dtype, spec.constraints, generator_for("unused"))
        for each in _BY_VALUE
        if each.stat in given
    ]
    is_scaled = DiagonallyDominant.stat in given

    def change(values: np.ndarray) -> np.ndarray:
        for constraint in constraints:
            values = constraint.apply(values)
        if is_scaled:
            values *= DiagonallyDominant.scale(spec.dtype, spec.shape)
        return values

    return change if constraints or is_scaled else None


def _booleans(stats: BoolStats, size: int, key: str) -> Source:
    if stats.all_true or stats.all_false:
        return Filled(np.array(stats.all_true))
    if stats.true_ratio is not None:
        return marks.exactly(round(size * stats.true_ratio), size, key)

    def make(out: np.ndarray, start: int) -> None:
        octets = raw_words(generator_for(f"{key}/{start}"), (out.size + 7) // 8, "u1")
        out[:] = np.unpackbits(octets, count=out.size).view(np.bool_)

    return Blocks(size, _BOOLEANS_IN_A_BLOCK, make)


def _complex_numbers(dtype: DType, stats: ComplexStats, change: Change | None, size: int, key: str) -> Source:
    part = part_of(dtype)
    real_stats, imag_stats = parts_of(dtype, stats)
    real, imag = _floats(part, real_stats, change), _floats(part, imag_stats, change)

    def draw(out: np.ndarray, key: str, skipped: int) -> None:
        if real_stats == imag_stats:
            real(out.view(storage_of(part)), key, 2 * skipped)
            return
        values = np.empty(out.size, storage_of(part))
        real(values, f"{key}/real", skipped)
        out.real = values
        imag(values, f"{key}/imag", skipped)
        out.imag = values

    return _in_blocks(draw, size, dtype.itemsize, key)


def _floats(dtype: DType, stats: FloatStats, change: Change | None, band: Band = _ALL) -> Draw:
    low, high = stats.limits(dtype, open_ended=stats.is_normal)
    if low == high or dtype.itemsize <= 2:
        quantiles = encode(np.array([low]), dtype) if low == high else _float_quantiles(dtype, stats, band)
        if change:
            quantiles = encode(change(decode(quantiles, dtype).copy()), dtype)
        return (lambda out, key, skipped: out.fill(quantiles[0])) if low == high else _from_table(quantiles)
    if stats.is_normal:
        draw = _normal(dtype, *moments(stats, low, high), low, high)
    else:
        draw = _tailed(band) if is_tailed(dtype, stats) else _uniform(dtype, low, high, band)
    if not change:
        return draw

    def changed(out: np.ndarray, key: str, skipped: int) -> None:
        draw(out, key, skipped)
        out[:] = change(out)

    return changed


def _signed_words(out: np.ndarray, key: str, skipped: int) -> np.ndarray:
    """As floats of the type of `out`. Being odd, they are symmetric about zero, and never zero."""
    return random_words(key, skipped, out.size, out.itemsize).view(f"i{out.itemsize}").astype(out.dtype)


def _tailed(band: Band) -> Draw:
    """2u + 6u^5, with the 6 taken into u to save a step."""
    middle, radius = (_FIFTH_ROOT_OF_SIX * each for each in band.units())

    def draw(out: np.ndarray, key: str, skipped: int) -> None:
        scaled = _signed_words(out, key, skipped)
        scaled *= radius * 2.0 ** (1 - 8 * out.itemsize)
        if middle:
            scaled += middle
        factor = np.square(scaled)
        np.square(factor, out=factor)
        factor += 2 / _FIFTH_ROOT_OF_SIX
        np.multiply(scaled, factor, out=out)

    return draw


def _uniform(dtype: DType, low: float, high: float, band: Band) -> Draw:
    largest_word = 2.0 ** (8 * dtype.itemsize - 1)
    middle, radius = (each * (high / 2 - low / 2) for each in band.units())
    middle += high / 2 + low / 2
    is_one_factor_exact = radius / largest_word >= dtype.smallest_normal
    factors = [radius / largest_word] if is_one_factor_exact else [1 / largest_word, radius]

    def place(words: np.ndarray, out: np.ndarray) -> np.ndarray:
        for factor in factors:
            words *= factor
        return np.add(words, middle, out=out)

    ends = np.array([-largest_word, largest_word], storage_of(dtype))
    with np.errstate(over="ignore"):
        least, most = place(ends, ends).tolist()

    def draw(out: np.ndarray, key: str, skipped: int) -> None:
        place(_signed_words(out, key, skipped), out)
        if least < low or most > high:  # By rounding.
            out.clip(low, high, out=out)

    return draw


@cache
def _standard_normal(count: int) -> np.ndarray:
    """A sorted sample, whose mean is exactly 0 and whose variance is 1."""
    sizes = np.sort(np.abs(own_generator("normal").standard_normal(count // 2)))
    sizes /= math.sqrt(math.fsum(np.square(sizes).tolist()) / sizes.size)
    return np.concatenate([-sizes[::-1], sizes])


@cache
def _normal_table(dtype: DType) -> np.ndarray:
    count = _TABLE_BYTES // dtype.itemsize
    return _standard_normal(count).astype(storage_of(dtype))[shuffled(count)]


def _normal(dtype: DType, mean: float, std: float, low: float, high: float) -> Draw:
    """Pairs from a table are turned by a random angle. They stay independent and normal, but are new numbers."""
    table = _normal_table(dtype)
    reach = 1.5 * float(table.max()) * std

    def turn(first: np.ndarray, second: np.ndarray, halves: np.ndarray, key: str) -> None:
        cosine_squared = 0.25 + numbers_for(f"{key}/angle")[0] / 2**65
        cosine, sine = math.sqrt(cosine_squared), math.sqrt(1 - cosine_squared)
        turned = np.empty(halves.shape, table.dtype)
        np.multiply(first, cosine / sine, out=turned[0])
        turned[0] += second
        np.multiply(second, cosine / sine, out=turned[1])
        turned[1] -= first
        if abs(mean) + reach > dtype.highest:
            turned = turned.astype(np.float64)
        turned *= sine * std
        turned += mean
        if low < mean - reach and mean + reach < high:
            halves[...] = turned
        else:
            turned.clip(low, high, out=halves)

    return _mixing(table, turn)


@lru_cache(maxsize=16)
def _float_quantiles(dtype: DType, stats: FloatStats, band: Band) -> np.ndarray:
    low, high = stats.limits(dtype, open_ended=stats.is_normal)
    if stats.is_normal:
        mean, std = moments(stats, low, high)
        return encode(np.clip(_standard_normal(_QUANTILES) * std + mean, low, high), dtype)
    units = np.arange(1 - _QUANTILES, _QUANTILES, 2, dtype=np.float32) / np.float32(_QUANTILES)
    middle, radius = band.units()
    units = units * radius + middle
    return encode(spread_evenly(units, None if is_tailed(dtype, stats) else (low, high)), dtype)


def _mixing(table: np.ndarray, mix: Callable[[np.ndarray, np.ndarray, np.ndarray, str], None]) -> Draw:
    """A page is a run of random words of the table, until the two halves of the page are mixed.

    `mix(first, second, halves, key)` gets a row for each page, and writes `halves[0]` and `halves[1]`.
    """
    words, page = table.view(f"V{_WORD_BYTES}"), PAGE_BYTES // table.itemsize

    def halves_of(flat: np.ndarray, pages: int) -> np.ndarray:
        return flat.reshape(pages, 2, -1).swapaxes(0, 1)

    def draw(out: np.ndarray, key: str, skipped: int) -> None:
        pages = -(-out.size // page)
        choices = random_words(
            key, skipped * table.itemsize // _WORD_BYTES, pages * PAGE_BYTES // _WORD_BYTES, 4
        )
        choices >>= 32 - _CHOICE_BITS
        first, second = words.take(halves_of(choices, pages), mode="wrap").view(table.dtype)
        whole_pages = np.empty(pages * page, out.dtype) if out.size % page else out
        mix(first, second, halves_of(whole_pages.view(table.dtype), pages), key)
        if whole_pages is not out:
            out[:] = whole_pages[: out.size]

    return draw


@cache
def _coin_tosses(itemsize: int) -> np.ndarray:
    """Two pages of elements that have all of their bits set, or none."""
    tosses = own_generator("coins").integers(-1, 1, 2 * PAGE_BYTES // itemsize, dtype=np.int8)
    return tosses.astype(f"i{itemsize}").view(f"u{itemsize}")


def _from_table(quantiles: np.ndarray) -> Draw:
    """For elements of one or two bytes, which take too long to compute or to look up one by one.

    They are looked up several at a time. Then half of them, at random, change places with the other half of
    their page, which breaks up the table's words.
    """
    count = _TABLE_BYTES // quantiles.itemsize
    table = np.resize(quantiles, count).view(f"u{quantiles.itemsize}").take(shuffled(count))
    tosses = _coin_tosses(quantiles.itemsize)

    def swap(first: np.ndarray, second: np.ndarray, halves: np.ndarray, key: str) -> None:
        length = first.shape[-1]
        difference = first ^ second
        difference &= tosses[numbers_for(f"{key}/tosses")[0] % (tosses.size - length) :][:length]
        np.bitwise_xor(first, difference, out=halves[0])
        np.bitwise_xor(second, difference, out=halves[1])

    return _mixing(table, swap)


def integer_range(
    dtype: DType, stats: IntStats, size: int
) -> tuple[int, Callable[[np.ndarray, np.ndarray], None]]:
    """How many values there are, and `place(ranks, out)`, which writes the values of those ranks."""
    low, high = stats.limits(dtype, size)
    skip_zero = stats.nonzero and low <= 0 < high

    def place(ranks: np.ndarray, out: np.ndarray) -> None:
        ranks = ranks.view(out.dtype) if ranks.itemsize == out.itemsize else ranks.astype(out.dtype)
        np.add(ranks, out.dtype.type(low), out=out)  # It wraps around to the right value.
        if skip_zero:
            out += out >= 0

    return high - low - skip_zero, place


def _within_band(dtype: DType, stats: IntStats, size: int, band: Band) -> IntStats:
    low, high = stats.limits(dtype, size)
    if stats.nonzero:  # A band must not consist of zero alone.
        low, high = low + (low == 0), high - (high == 1)
    span = high - low

    def bound(quantile: float) -> int:
        """It is as far from the nearer end as the other bound is from the other end."""
        inset = math.ceil(span * min(quantile, 1 - quantile))
        return low + inset if quantile < 0.5 else high - inset

    return replace(stats, low=bound(band.start), high=bound(band.stop))


def _integers(dtype: DType, stats: IntStats, size: int, key: str) -> Source:
    span, place = integer_range(dtype, stats, size)
    if span <= _WIDEST_SMALL_RANGE and dtype.itemsize <= 2:
        count = _TABLE_BYTES // dtype.itemsize
        quantiles = np.empty(count, storage_of(dtype))
        place(
            np.arange(1, 2 * count, 2, dtype=np.uint32) * np.uint32(span) // np.uint32(2 * count), quantiles
        )
        return _in_blocks(_from_table(quantiles), size, dtype.itemsize, key)
    bits = max((span - 1).bit_length(), 1)
    word_size = 4 if span <= _WIDEST_SMALL_RANGE and dtype.itemsize == 4 else 8
    word = np.dtype(f"u{word_size}").type

    def scaled(out: np.ndarray, key: str, skipped: int) -> None:
        """A fraction times the span. No value is likelier than another by more than one part in 2^16."""
        words = random_words(key, skipped, out.size, word_size)
        words >>= word(bits)
        words *= word(span)
        words >>= word(8 * word_size - bits)
        place(words, out)

    def drawn(out: np.ndarray, start: int) -> None:
        place(generator_for(f"{key}/{start}").integers(0, span, out.size, dtype=np.uint64), out)

    if span <= _WIDEST_SCALED_RANGE:
        return _in_blocks(scaled, size, word_size, key)
    return Blocks(size, _WIDE_INTEGERS_IN_A_BLOCK, drawn)
