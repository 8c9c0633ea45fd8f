"""How a constraint is met in one block of a large tensor, and the rules that choose elements at random."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from framework_workers.datagen import constraints
from framework_workers.datagen.large import marks
from framework_workers.datagen.large.blocks import Source, generator_for
from framework_workers.datagen.storage import decode, encode
from framework_workers.spec import TensorSpec
from framework_workers.spec.pieces import LARGE, end_of

LONGEST_UNIT = 1 << 20
"""A row or a matrix with more elements than this is never put into one block."""
_FOR_EVEN_ODDS = 0.7
"""Where so many flips are expected, there is none about half of the time."""
_CONSTRAINTS = {each.stat: each for each in constraints.IN_ORDER}


class Rule:
    """Makes one stat hold in a block, keeping those applied before it. Several threads may use it at once."""

    axes: ClassVar[int] = 0
    """Blocks hold so many of the last axes whole: 1 for rows, and 2 for matrices."""
    draws: ClassVar[bool] = False
    """What it does depends on where the block begins and ends, so it is never given a part of one."""
    replaces: ClassVar[bool] = False
    """It writes every element without reading it, so nothing need be made before it."""
    also_meets: ClassVar[frozenset[str]] = frozenset()
    """Of a rule that replaces: the stats of earlier rules that hold in what it writes."""

    def __init__(self, stat: str, spec: TensorSpec, key: str) -> None:
        self.stat, self.spec, self.key, self.dtype = stat, spec, key, spec.dtype
        self.stats: Any = spec.constraints

    @classmethod
    def unit(cls, spec: TensorSpec) -> int:
        """Blocks begin and end at multiples of so many elements."""
        return math.prod(spec.shape[spec.ndim - cls.axes :])

    @classmethod
    def serves(cls, spec: TensorSpec) -> bool:
        return cls.unit(spec) <= LONGEST_UNIT

    def apply(self, block: np.ndarray, start: int) -> None:
        """Change, in place, the flat and stored elements from `start` on."""
        raise NotImplementedError

    def stored(self, value: float) -> np.ndarray:
        return encode(np.array([value]), self.dtype)

    @property
    def mask_value(self) -> np.ndarray:
        return self.stored(-np.inf if self.stats.mask_value is None else self.stats.mask_value)


class InBlocks(Rule):
    """Applies the stat's `Constraint` to each block, as if that were a small tensor."""

    draws = True

    def apply(self, block: np.ndarray, start: int) -> None:
        constraint = _CONSTRAINTS[self.stat](self.dtype, self.stats, generator_for(f"{self.key}/{start}"))
        values = decode(block, self.dtype).reshape(-1, *self.spec.shape[self.spec.ndim - self.axes :])
        block[:] = encode(constraint.apply(values), self.dtype).reshape(-1)


class InRows(InBlocks):
    axes = 1


class InMatrices(InBlocks):
    axes = 2


def overwrite(block: np.ndarray, where: np.ndarray, element: np.ndarray) -> None:
    """`block[where] = element` without a branch, which is several times quicker where the mask often changes."""
    word = f"u{min(block.itemsize, 8)}"
    kept = np.logical_not(where).view(np.uint8).astype(word, copy=False)
    parts = block.view(word).reshape(block.size, -1).T  # Only complex128 has two.
    for bits, new_bits in zip(parts, element.view(word), strict=True):
        if new_bits:
            bits ^= new_bits
        bits *= kept
        if new_bits:
            bits ^= new_bits


def _marked(source: Source, block: np.ndarray, start: int) -> np.ndarray:
    mask = np.empty(block.size, np.bool_)
    source.fill(mask, start)
    return mask


class _Ratio(Rule):
    def __init__(self, stat: str, spec: TensorSpec, key: str) -> None:
        super().__init__(stat, spec, key)
        self.marks = marks.exactly(round(spec.size * getattr(self.stats, stat)), spec.size, key)


class ZeroRatio(_Ratio):
    def apply(self, block: np.ndarray, start: int) -> None:
        overwrite(block, _marked(self.marks, block, start), self.stored(0))


class MaskRatio(_Ratio):
    """Each row of floats keeps an element. A row that spans blocks always keeps its first."""

    @classmethod
    def unit(cls, spec: TensorSpec) -> int:
        return spec.shape[-1] if spec.dtype.inexact and spec.shape[-1] <= LONGEST_UNIT else 1

    def apply(self, block: np.ndarray, start: int) -> None:
        masked, width = _marked(self.marks, block, start), self.spec.shape[-1]
        if self.dtype.inexact and width > 1:
            firsts = masked[-start % width :: width]
            if self.stats.causal or width > LONGEST_UNIT:
                firsts[:] = False
            else:
                firsts &= ~masked.reshape(-1, width).all(axis=-1)
        overwrite(block, masked, self.mask_value)


class Specials(Rule):
    """NaNs or infinities in one float in sixteen."""

    def __init__(self, stat: str, spec: TensorSpec, key: str) -> None:
        super().__init__(stat, spec, key)
        constraint = _CONSTRAINTS[stat](self.dtype, self.stats, generator_for(key))
        assert isinstance(constraint, constraints.Special)
        values = constraint.specials()
        count = spec.size // 16 // len(values)
        self.specials = [
            (self.stored(each), marks.exactly(count, spec.size, f"{key}/{each}")) for each in values
        ]

    @classmethod
    def serves(cls, spec: TensorSpec) -> bool:
        return spec.dtype.kind == "float"

    def apply(self, block: np.ndarray, start: int) -> None:
        for element, places in self.specials:
            overwrite(block, _marked(places, block, start), element)


class FlipChance(Rule):
    """One flip may decide a result. So those of a large tensor come at its end, until that has one half of the time."""

    def __init__(self, stat: str, spec: TensorSpec, key: str) -> None:
        super().__init__(stat, spec, key)
        chance, end = self.stats.flip_chance, end_of(spec.size) if spec.size > LARGE else 0
        self.first_of_end, self.in_body = spec.size - end, marks.by_chance(chance, spec.size, key)
        self.in_end = self.in_body
        if end and chance * end < _FOR_EVEN_ODDS:
            expected_in_end = min(chance * spec.size, _FOR_EVEN_ODDS)
            expected_in_body = chance * spec.size - expected_in_end
            self.in_body = marks.by_chance(expected_in_body / self.first_of_end, spec.size, key)
            self.in_end = marks.by_chance(expected_in_end / end, spec.size, key)

    def apply(self, block: np.ndarray, start: int) -> None:
        in_body = min(max(self.first_of_end - start, 0), block.size)
        marked = np.empty(block.size, np.bool_)
        self.in_body.fill(marked[:in_body], start)
        self.in_end.fill(marked[in_body:], start + in_body)
        places = np.flatnonzero(marked)
        if places.size:
            block[places] = encode(decode(block[places], self.dtype) == 0, self.dtype)
