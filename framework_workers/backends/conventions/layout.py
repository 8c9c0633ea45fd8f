"""Paddle's ways of writing a result's shape."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.backends.conventions import ints
from framework_workers.spec import Unsupported

Shape = tuple[int, ...]


def inferred(wanted: Sequence[int], size: int) -> Shape:
    """A shape of `size` elements, with its one -1 worked out."""
    known = math.prod(length for length in wanted if length != -1)
    shape = tuple(size // known if length == -1 and known else length for length in wanted)
    if wanted.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"the shape {list(wanted)} does not fit {size} elements")
    return shape


def reshaped(old: Sequence[int], shape: Any) -> Shape:
    """A 0 copies the old length at its place. For an empty tensor it is a length, and a -1 gets the rest."""
    wanted, size = ints(shape), math.prod(old)
    if size == 0 and -1 not in wanted:
        return inferred(wanted, 0)
    if size == 0 and wanted.count(0) == old.count(0):
        rest = iter(inferred([length for length in wanted if length], math.prod(filter(None, old))))
        return tuple(length and next(rest) for length in wanted)
    return inferred([length or old[at] for at, length in enumerate(wanted)], size)


def expanded(old: Sequence[int], shape: Any) -> Shape:
    """A -1 keeps the old length, counted from the last axis."""
    wanted = ints(shape)
    return tuple(old[at - len(wanted)] if length == -1 else length for at, length in enumerate(wanted))


def element_offset(offset: int, itemsize: int) -> int:
    """as_strided counts its strides in elements, but its offset in bytes."""
    if offset % itemsize:
        raise Unsupported(f"an offset of {offset} bytes lies inside an element")
    return offset // itemsize
