"""Masks that are true at random places: in an exact number of them, or in each by chance."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from framework_workers.datagen.large.blocks import Blocks, Source, generator_for, numbers_for, shuffled

_RANKS = 1 << 16
_PLACES_OF_A_RANK = 4
_LENGTH = _RANKS * _PLACES_OF_A_RANK
_FEW = 30
"""From this mean on, a binomial distribution is close to a normal one."""


def exactly(count: int, size: int, key: str) -> Source:
    """The count is shared at random between the halves of the tensor, and so on down to its blocks.

    Even shares would not do: all long rows would have the same sum, and a kernel could read the wrong one.
    """

    @lru_cache(maxsize=512)
    def count_in(start: int, span: int) -> int:
        """`span` is a block's length times a power of two, and `start` is a multiple of it."""
        if span >= size:
            return count
        parent = start - start % (2 * span)
        total, places = count_in(parent, 2 * span), min(2 * span, size - parent)
        if start > parent:
            return total - count_in(parent, span)
        return _share(total, places, min(span, places), f"{key}/{start}/{span}")

    return _marks(size, key, lambda start, length: count_in(start, _LENGTH))


def by_chance(chance: float, size: int, key: str) -> Source:
    return _marks(size, key, lambda start, length: _binomial(length, chance, f"{key}/{start}/count"))


def _share(marks: int, places: int, part: int, key: str) -> int:
    """How many of the marks on so many places fall on the first `part` of them."""
    if 2 * marks > places:
        return part - _share(places - marks, places, part, key)
    return min(max(_binomial(marks, part / places, key), marks - (places - part)), part)


def _binomial(trials: int, chance: float, key: str) -> int:
    """numpy's own takes logarithms, whose last bit depends on the machine."""
    if chance > 0.5:
        return trials - _binomial(trials, 1 - chance, key)
    numbers, mean = numbers_for(key), trials * chance
    if mean >= _FEW:
        deviations = (sum(numbers) / 2**64 - 4) * math.sqrt(1.5)  # Eight uniform numbers are nearly normal.
        return min(max(round(mean + deviations * math.sqrt(mean * (1 - chance))), 0), trials)
    successes, left, probability = 0, numbers[0] / 2**64, _power(1 - chance, trials)
    while left >= probability > 0 and successes < min(trials, 4 * _FEW):
        left -= probability
        probability *= (trials - successes) / (successes + 1) * chance / (1 - chance)
        successes += 1
    return successes


def _power(base: float, exponent: int) -> float:
    result = 1.0
    for bit in f"{exponent:b}":
        result *= result * base if bit == "1" else result
    return result


def _marks(size: int, key: str, count_in: Callable[[int, int], int]) -> Source:
    def make(out: np.ndarray, start: int) -> None:
        count = count_in(start, out.size)
        if count in (0, out.size):
            out.fill(count > 0)
        elif out.size == _LENGTH:
            _mark_lowest_ranks(out, count, f"{key}/{start}")
        else:
            out[:] = np.arange(out.size) < count
            generator_for(f"{key}/{start}").shuffle(out)

    return Blocks(size, _LENGTH, make)


@cache
def _ranks() -> tuple[np.ndarray, np.ndarray]:
    """A random rank for each place of a block, twice over so that it can be rotated, and the places of each rank."""
    places = shuffled(_LENGTH).reshape(_RANKS, _PLACES_OF_A_RANK)
    ranks = np.empty(_LENGTH, np.uint16)
    ranks[places] = np.arange(_RANKS)[:, None]
    return np.tile(ranks, 2), places


def _mark_lowest_ranks(out: np.ndarray, count: int, key: str) -> None:
    """The key renumbers the ranks one to one, which is far quicker than a shuffle."""
    ranks, places = _ranks()
    rotation, *others = numbers_for(key)[:4]
    rotation %= _LENGTH
    flips, factor, shift = (each % _RANKS for each in others)
    factor |= 1
    renumbered = ranks[rotation : rotation + _LENGTH] ^ np.uint16(flips)
    renumbered *= np.uint16(factor)
    renumbered += np.uint16(shift)
    whole_ranks, left_over = divmod(count, _PLACES_OF_A_RANK)
    np.less(renumbered, np.uint16(whole_ranks), out=out)
    next_rank = (whole_ranks - shift) * pow(factor, -1, _RANKS) % _RANKS ^ flips
    for place in places[next_rank, :left_over].tolist():
        out[place - rotation] = True
