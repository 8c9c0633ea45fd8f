"""Independent elements inside their bounds, with the distributions that `draws` gives to a small tensor."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from framework_workers.datagen.constraints import DiagonallyDominant, Nonzero, Whole
from framework_workers.datagen.draws import is_tailed, moments, parts_of, raw_words, spread_evenly
from framework_workers.datagen.large import marks
from framework_workers.datagen.large.blocks import (
    BLOCK_BYTES,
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
Draw = Callable[[np.ndarray, str], None]
"""Fills a block, or the start of one, from its key."""

_BY_VALUE = (Whole, Nonzero)
MET_BY_DRAWING = frozenset(each.stat for each in _BY_VALUE)
_TABLE_WORDS = 1 << 16
_QUANTILES = 1 << 18
_WIDEST_SMALL_RANGE = 1 << 8
_WIDEST_SCALED_RANGE = 1 << 24
_FIFTH_ROOT_OF_SIX = 1.430969
"""Rounded down, so that no value passes 8."""


def elements(spec: TensorSpec, key: str) -> Source:
    stats, dtype, change = spec.constraints, spec.dtype, _change_for(spec)
    if isinstance(stats, BoolStats):
        return _booleans(stats, spec.size, key)
    if isinstance(stats, FloatStats):
        draw = _floats(dtype, stats, change)
    elif isinstance(stats, IntStats):
        draw = _integers(dtype, stats, spec.size)
    else:
        assert isinstance(stats, ComplexStats)
        draw = _complex_numbers(dtype, stats, change)
    return Blocks(spec.size, BLOCK_BYTES // dtype.itemsize, lambda out, start: draw(out, f"{key}/{start}"))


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

    return Blocks(size, BLOCK_BYTES, make)


def _complex_numbers(dtype: DType, stats: ComplexStats, change: Change | None) -> Draw:
    part = part_of(dtype)
    real_stats, imag_stats = parts_of(dtype, stats)
    real, imag = _floats(part, real_stats, change), _floats(part, imag_stats, change)
    if real_stats == imag_stats:
        return lambda out, key: real(out.view(storage_of(part)), key)

    def draw(out: np.ndarray, key: str) -> None:
        values = np.empty(out.size, storage_of(part))
        real(values, f"{key}/real")
        out.real = values
        imag(values, f"{key}/imag")
        out.imag = values

    return draw


def _floats(dtype: DType, stats: FloatStats, change: Change | None) -> Draw:
    low, high = stats.limits(dtype, open_ended=stats.is_normal)
    if low == high or dtype.itemsize <= 2:
        quantiles = encode(np.array([low]), dtype) if low == high else _float_quantiles(dtype, stats)
        if change:
            quantiles = encode(change(decode(quantiles, dtype).copy()), dtype)
        return (lambda out, key: out.fill(quantiles[0])) if low == high else _from_table(quantiles)
    if stats.is_normal:
        draw = _normal(dtype, *moments(stats, low, high), low, high)
    else:
        draw = _tailed if is_tailed(dtype, stats) else _uniform(dtype, low, high)
    if not change:
        return draw

    def changed(out: np.ndarray, key: str) -> None:
        draw(out, key)
        out[:] = change(out)

    return changed


def _signed_words(out: np.ndarray, key: str) -> np.ndarray:
    """As floats of the type of `out`. Being odd, they are symmetric about zero, and never zero."""
    return random_words(key, out.size, out.itemsize).view(f"i{out.itemsize}").astype(out.dtype)


def _tailed(out: np.ndarray, key: str) -> None:
    """2u + 6u^5, with the 6 taken into u to save a step."""
    scaled = _signed_words(out, key)
    scaled *= _FIFTH_ROOT_OF_SIX * 2.0 ** (1 - 8 * out.itemsize)
    factor = np.square(scaled)
    np.square(factor, out=factor)
    factor += 2 / _FIFTH_ROOT_OF_SIX
    np.multiply(scaled, factor, out=out)


def _uniform(dtype: DType, low: float, high: float) -> Draw:
    largest_word = 2.0 ** (8 * dtype.itemsize - 1)
    radius, middle = high / 2 - low / 2, high / 2 + low / 2
    is_one_factor_exact = radius / largest_word >= dtype.smallest_normal
    factors = [radius / largest_word] if is_one_factor_exact else [1 / largest_word, radius]

    def place(words: np.ndarray, out: np.ndarray) -> np.ndarray:
        for factor in factors:
            words *= factor
        return np.add(words, middle, out=out)

    ends = np.array([-largest_word, largest_word], storage_of(dtype))
    with np.errstate(over="ignore"):
        least, most = place(ends, ends).tolist()

    def draw(out: np.ndarray, key: str) -> None:
        place(_signed_words(out, key), out)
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
    count = _TABLE_WORDS * 8 // dtype.itemsize
    return _standard_normal(count).astype(storage_of(dtype))[shuffled(count)]


def _normal(dtype: DType, mean: float, std: float, low: float, high: float) -> Draw:
    """Pairs from a table are turned by a random angle. They stay independent and normal, but are new numbers."""
    table = _normal_table(dtype)
    reach = 1.5 * float(table.max()) * std

    def draw(out: np.ndarray, key: str) -> None:
        first, second = _looked_up(table, key)
        cosine_squared = 0.25 + numbers_for(f"{key}/angle")[0] / 2**65
        cosine, sine = math.sqrt(cosine_squared), math.sqrt(1 - cosine_squared)
        turned = np.empty((2, first.size), table.dtype)
        np.multiply(first, cosine / sine, out=turned[0])
        turned[0] += second
        np.multiply(second, cosine / sine, out=turned[1])
        turned[1] -= first
        values = turned.reshape(-1)[: out.size]
        with np.errstate(over="ignore"):
            values *= sine * std
            np.add(values, mean, out=out)
        if mean - reach < low or mean + reach > high:
            out.clip(low, high, out=out)

    return draw


@lru_cache(maxsize=16)
def _float_quantiles(dtype: DType, stats: FloatStats) -> np.ndarray:
    low, high = stats.limits(dtype, open_ended=stats.is_normal)
    if stats.is_normal:
        mean, std = moments(stats, low, high)
        return encode(np.clip(_standard_normal(_QUANTILES) * std + mean, low, high), dtype)
    units = np.arange(1 - _QUANTILES, _QUANTILES, 2, dtype=np.float32) / np.float32(_QUANTILES)
    return encode(spread_evenly(units, None if is_tailed(dtype, stats) else (low, high)), dtype)


def _looked_up(table: np.ndarray, key: str) -> np.ndarray:
    """The two halves of a block. Each 8 bytes are a random word of the table."""
    choices = random_words(key, BLOCK_BYTES // 8, 4)
    choices >>= 16
    return table.view(np.uint64).take(choices, mode="wrap").view(table.dtype).reshape(2, -1)


@cache
def _coin_tosses(itemsize: int) -> np.ndarray:
    """A block of elements that have all of their bits set, or none."""
    tosses = own_generator("coins").integers(-1, 1, BLOCK_BYTES // itemsize, dtype=np.int8)
    return tosses.astype(f"i{itemsize}").view(f"u{itemsize}")


def _from_table(quantiles: np.ndarray) -> Draw:
    """For elements of one or two bytes, which take too long to compute or to look up one by one.

    They are looked up several at a time. Then half of them, at random, change places with the other half of the
    block, which breaks up the table's words.
    """
    count = _TABLE_WORDS * 8 // quantiles.itemsize
    bits = f"u{quantiles.itemsize}"
    table = np.resize(quantiles, count).view(bits).take(shuffled(count))
    tosses = _coin_tosses(quantiles.itemsize)

    def draw(out: np.ndarray, key: str) -> None:
        first, second = _looked_up(table, key)
        difference = first ^ second
        difference &= tosses[numbers_for(f"{key}/tosses")[0] % first.size :][: first.size]
        block = out.view(bits) if out.size == 2 * first.size else np.empty(2 * first.size, bits)
        np.bitwise_xor(first, difference, out=block[: first.size])
        np.bitwise_xor(second, difference, out=block[first.size :])
        if out.size < block.size:
            out.view(bits)[:] = block[: out.size]

    return draw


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


def _integers(dtype: DType, stats: IntStats, size: int) -> Draw:
    span, place = integer_range(dtype, stats, size)
    if span <= _WIDEST_SMALL_RANGE and dtype.itemsize <= 2:
        count = _TABLE_WORDS * 8 // dtype.itemsize
        quantiles = np.empty(count, storage_of(dtype))
        place(
            np.arange(1, 2 * count, 2, dtype=np.uint32) * np.uint32(span) // np.uint32(2 * count), quantiles
        )
        return _from_table(quantiles)
    bits = (span - 1).bit_length()
    word_size = 4 if span <= _WIDEST_SMALL_RANGE and dtype.itemsize == 4 else 8
    word = np.dtype(f"u{word_size}").type

    def scaled(out: np.ndarray, key: str) -> None:
        """A fraction times the span. No value is likelier than another by more than one part in 2^16."""
        step = BLOCK_BYTES // word_size
        for start in range(0, out.size, step):
            part = out[start : start + step]
            words = random_words(f"{key}/{start}", part.size, word_size)
            words >>= word(max(bits, 1))
            words *= word(span)
            words >>= word(8 * word_size - max(bits, 1))
            place(words, part)

    def drawn(out: np.ndarray, key: str) -> None:
        place(generator_for(key).integers(0, span, out.size, dtype=np.uint64), out)

    return scaled if span <= _WIDEST_SCALED_RANGE else drawn
