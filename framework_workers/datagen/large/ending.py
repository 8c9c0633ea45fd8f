"""Gives a large tensor an end that is unlike the rest, without changing the distribution of the whole.

Otherwise any long stretch would have the same maximum and the same mean as the tensor. A reduction that never read
the elements past 2^31, or read others in their place, would then be right.
"""

from __future__ import annotations

from functools import cache

import numpy as np

from framework_workers.datagen.draws import raw_words
from framework_workers.datagen.large.blocks import (
    BLOCK_BYTES,
    PAGE_BYTES,
    Blocks,
    Source,
    generator_for,
    numbers_for,
)
from framework_workers.datagen.large.elements import Band, elements, has_bands
from framework_workers.datagen.storage import storage_of
from framework_workers.spec import TensorSpec
from framework_workers.spec.pieces import LARGE, end_of

_BODY, _LOWEST, _HIGHEST = Band(1 / 128, 127 / 128), Band(0, 1 / 128), Band(127 / 128, 1)
"""The end is 1/32 of the tensor, and a quarter of it is from each outer band. So each band has its due share."""


def with_extremes_last(spec: TensorSpec, key: str) -> Source:
    if spec.size <= LARGE or not has_bands(spec):
        return elements(spec, key)
    body, first_of_end = elements(spec, key, _BODY), spec.size - end_of(spec.size)
    length = BLOCK_BYTES // spec.dtype.itemsize
    overlay = cache(lambda: _overlay(spec, key, 2 * length))

    def make(out: np.ndarray, start: int) -> None:
        body.fill(out, start)
        if start + out.size <= first_of_end:
            return
        kept, extremes = overlay()
        block, into_block = divmod(max(start, first_of_end), length)
        window = numbers_for(f"{key}/window/{block}")[0] % length + into_block
        bits = out[max(first_of_end - start, 0) :].view(kept.dtype)
        bits &= kept[window:][: bits.size]
        bits |= extremes[window:][: bits.size]

    return Blocks(spec.size, length, make, PAGE_BYTES // spec.dtype.itemsize)


def _overlay(spec: TensorSpec, key: str, count: int) -> tuple[np.ndarray, np.ndarray]:
    """A mask for the elements that stay, and the bits of the others. Each block takes a random window of them."""
    word = np.dtype(f"u{spec.dtype.itemsize}")
    quarter = raw_words(generator_for(f"{key}/quarters"), count, "u1") >> 6
    extremes: np.ndarray = np.zeros(count, word)
    values = np.empty(count, storage_of(spec.dtype))
    for number, band in enumerate((_LOWEST, _HIGHEST)):
        elements(spec, f"{key}/{number}/extremes", band).fill(values, 0)
        extremes |= values.view(word) * (quarter == number)
    return np.negative((quarter > 1).astype(word)), extremes  # Unsigned -1 has all bits set.
