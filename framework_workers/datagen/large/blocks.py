"""Ranges of a tensor from blocks that are each made alone, and the random numbers that a block starts from."""

from __future__ import annotations

import hashlib
import struct
import threading
from collections.abc import Callable, Iterator
from functools import cache
from typing import Protocol

import numpy as np

from framework_workers.datagen.at_once import restarted

BLOCK_BYTES = 1 << 20
"""With smaller blocks, threads wait for the interpreter's lock. Larger ones leave the cache."""
PAGE_BYTES = 1 << 15
"""So much is made for the shortest range, where a part of a block can be made alone."""
_THIS_THREAD = threading.local()


class Source(Protocol):
    """It gives the very bits of `generate` or `cotangent`. Several threads may use it at once."""

    def fill(self, out: np.ndarray, start: int) -> None:
        """Write the stored elements from `start` on, in row-major order, into the flat and contiguous `out`."""
        ...


class Filled:
    def __init__(self, element: np.ndarray) -> None:
        self._element = element

    def fill(self, out: np.ndarray, start: int) -> None:
        out.fill(self._element)


class Blocks:
    """`make(out, start)` is asked for whole pages of one block. The tensor's last page may be short.

    Both lengths count elements, and a block is one page unless `page` divides it. Each thread keeps the last page
    of which it wanted a part, so many short ranges in a row cost no more than the pages that they touch.
    """

    def __init__(
        self, size: int, length: int, make: Callable[[np.ndarray, int], None], page: int | None = None
    ) -> None:
        self._size, self._length, self._make, self._page = size, length, make, page or length
        self._kept = threading.local()
        _have_malloc_keep_blocks()

    def fill(self, out: np.ndarray, start: int) -> None:
        stop = start + out.size
        if start < 0 or stop > self._size:
            raise IndexError(f"elements {start} to {stop} are not among the tensor's {self._size}")
        end_of_whole_pages = stop if stop == self._size else stop - stop % self._page
        at = start
        while at < stop:
            into_page = at % self._page
            if into_page or at >= end_of_whole_pages:
                part = self._page_at(at - into_page, out.dtype)[into_page : into_page + stop - at]
                out[at - start :][: part.size] = part
            else:
                end_of_block = at - at % self._length + self._length
                part = out[at - start : min(end_of_block, end_of_whole_pages) - start]
                self._make(part, at)
            at += part.size

    def _page_at(self, start: int, storage: np.dtype) -> np.ndarray:
        if getattr(self._kept, "start", None) != start:
            page = np.empty(min(self._page, self._size - start), storage)
            self._make(page, start)
            self._kept.start, self._kept.page = start, page
        return self._kept.page


@cache
def _have_malloc_keep_blocks() -> None:
    """glibc reuses freed memory up to the size of the largest allocation that it has seen freed. Without one,
    each block's temporary arrays would be fresh pages, which cost more than all the work on them."""
    np.empty(1 << 24, np.uint8)


def numbers_for(key: str) -> tuple[int, ...]:
    """Eight random numbers of 64 bits."""
    return struct.unpack("<8Q", hashlib.blake2b(key.encode("utf-8", "surrogatepass")).digest())


def generator_for(key: str) -> np.random.Generator:
    """This thread's one generator, restarted at a state that `key` decides."""
    if not hasattr(_THIS_THREAD, "rng"):
        _THIS_THREAD.rng = np.random.Generator(np.random.PCG64(0))
    return restarted(_THIS_THREAD.rng, key)


def own_generator(key: str) -> np.random.Generator:
    return restarted(np.random.Generator(np.random.PCG64(0)), key)


@cache
def shuffled(count: int) -> np.ndarray:
    """The numbers below `count`, always in the same random order."""
    return own_generator("shuffled").permutation(count).astype(np.uint32)


@cache
def _pool(itemsize: int) -> np.ndarray:
    words = own_generator("pool").bit_generator.random_raw(BLOCK_BYTES * 5 // 4 // 8)
    return words.view(f"u{itemsize}") | 1


def random_words(key: str, skipped: int, count: int, itemsize: int) -> np.ndarray:
    """A part of the key's block of odd, unsigned words of 4 or 8 bytes. Use their high bits.

    numpy's generators take five times as long as a copy. This takes one stretch of a fixed pool, multiplies it,
    and adds another. The key chooses both stretches and the factor, and even where two keys choose the same
    stretches, their words differ by the random multiples of a random number.
    """
    pool = _pool(itemsize)
    places = pool.size - BLOCK_BYTES // itemsize
    first, second, factor = numbers_for(key)[:3]
    even_factor = pool.dtype.type((factor << 2 | 2) % 256**itemsize)
    words = pool[first % places + skipped :][:count] * even_factor
    words += pool[second % places + skipped :][:count]
    return words


def rectangles(block: np.ndarray, start: int, width: int) -> Iterator[tuple[np.ndarray, int, int]]:
    """Cuts a flat block into the end of a row, whole rows, and the start of a row, where rows have that width.

    Each is a view of two axes, and comes with the row and the column of its first element.
    """
    done = 0
    while done < block.size:
        row, column = divmod(start + done, width)
        length = min(width - column, block.size - done)
        rows = (block.size - done) // width if length == width else 1
        yield block[done : done + rows * length].reshape(rows, length), row, column
        done += rows * length
