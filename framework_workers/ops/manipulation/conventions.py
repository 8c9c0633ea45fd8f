"""Paddle's ways of writing shapes and splits."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from framework_workers.ops.shared.arguments import ints
from framework_workers.spec import Unsupported

Shape = tuple[int, ...]


# Paddle's ways of writing a result's shape.


def infer_shape(wanted: Sequence[int], size: int) -> Shape:
    """A shape of `size` elements, with its one -1 worked out."""
    known = math.prod(length for length in wanted if length != -1)
    shape = tuple(size // known if length == -1 and known else length for length in wanted)
    if wanted.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != size:
        raise ValueError(f"the shape {list(wanted)} does not fit {size} elements")
    return shape


def shape_after_reshape(old: Sequence[int], shape: Any) -> Shape:
    """A 0 copies the old length at its place. For an empty tensor it is a length, and a -1 gets the rest."""
    wanted, size = ints(shape), math.prod(old)
    if size == 0 and -1 not in wanted:
        return infer_shape(wanted, 0)
    if size == 0 and wanted.count(0) == old.count(0):
        rest = iter(infer_shape([length for length in wanted if length], math.prod(filter(None, old))))
        return tuple(length and next(rest) for length in wanted)
    return infer_shape([length or old[at] for at, length in enumerate(wanted)], size)


def shape_after_expand(old: Sequence[int], shape: Any) -> Shape:
    """A -1 keeps the old length, counted from the last axis."""
    wanted = ints(shape)
    return tuple(old[at - len(wanted)] if length == -1 else length for at, length in enumerate(wanted))


def element_offset(offset: int, itemsize: int) -> int:
    """as_strided counts its strides in elements, but its offset in bytes."""
    if offset % itemsize:
        raise Unsupported(f"an offset of {offset} bytes lies inside an element")
    return offset // itemsize


# Paddle's ways of saying where to split.


def section_lengths(num_or_sections: Any, length: int) -> list[int]:
    """A number of equal sections, or their lengths, of which one may be -1 for the rest."""
    if isinstance(num_or_sections, int):
        lengths = [length // num_or_sections] * num_or_sections
    else:
        lengths = ints(num_or_sections)
        if -1 in lengths:
            lengths[lengths.index(-1)] = length - sum(lengths) - 1
    if sum(lengths) != length or min(lengths) < 0:
        raise ValueError(f"a length of {length} cannot be split into {num_or_sections}")
    return lengths


def check_count(num: int | None, length: int) -> None:
    if num not in (None, length):
        raise ValueError(f"num is {num}, but the axis has a length of {length}")
