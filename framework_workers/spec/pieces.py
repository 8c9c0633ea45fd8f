"""A piece of a large case: the same call, on a short range of one axis of its inputs."""

from __future__ import annotations

import math
from typing import NamedTuple

Shape = tuple[int, ...]

LARGE = 1 << 24
"""Elements. A tensor with more is large, and so is its case."""


def end_of(length: int) -> int:
    """How many of so many elements count as the end. Traced lines mostly pass 2^31 by twice that."""
    return length // 32


class Part(NamedTuple):
    """`tensor[..., start:stop, ...]` of a tensor that has the shape `whole`."""

    whole: Shape
    axis: int
    start: int
    stop: int

    @property
    def shape(self) -> Shape:
        return (*self.whole[: self.axis], self.stop - self.start, *self.whole[self.axis + 1 :])

    @property
    def stride(self) -> int:
        return math.prod(self.whole[self.axis + 1 :])

    @property
    def slices(self) -> tuple[slice, ...]:
        return (*[slice(None)] * self.axis, slice(self.start, self.stop))

    def stretches(self) -> range:
        """Where each stretch of its elements begins in the whole. All have one length."""
        step = self.whole[self.axis] * self.stride
        return range(self.start * self.stride, math.prod(self.whole), step)

    def in_whole(self, index: int) -> int:
        """The row-major index in the whole of the part's element at `index`."""
        stretch, rest = divmod(index, (self.stop - self.start) * self.stride)
        return (stretch * self.whole[self.axis] + self.start) * self.stride + rest

    def in_part(self, index: int) -> int:
        stretch, rest = divmod(index, self.whole[self.axis] * self.stride)
        return (stretch * (self.stop - self.start) - self.start) * self.stride + rest


class Piece(NamedTuple):
    axes: tuple[int | None, ...]
    """For each input, in the order written: the axis that is cut, or None for one that stays whole."""
    length: int
    """Of the axes that are cut."""
    start: int
    stop: int
    outputs: tuple[tuple[str, Shape], ...]
    """Of the whole call. The piece's cotangents are parts of theirs."""

    def of_input(self, position: int, shape: Shape) -> Part | None:
        axis = self.axes[position]
        return None if axis is None else Part(shape, axis, self.start, self.stop)

    def of_result(self, whole: Shape, of_piece: Shape) -> Part | None:
        """What part of a result the piece gives, if just one axis of it is shorter, and in proportion."""
        if len(whole) != len(of_piece):
            return None
        shorter = [axis for axis in range(len(whole)) if whole[axis] != of_piece[axis]]
        if len(shorter) != 1:
            return None
        (axis,) = shorter
        times, rest = divmod(whole[axis], self.length)
        if rest or of_piece[axis] != times * (self.stop - self.start):
            return None
        return Part(whole, axis, times * self.start, times * self.stop)
