"""Rules for tensors that serve as shapes, axes, counts and sections."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.domains.common import Arguments, length_of, slots, with_elements

_LARGEST_FACTOR = 1000
_MOST_ELEMENTS_TO_GROW = 1 << 16
"""A tensor with more elements is not multiplied further than its line demands."""


# Values for tensors that serve as shapes, axes and counts.


def filled(value: Any, numbers: Iterable[int]) -> Any:
    """Give the tensors in an argument these numbers, in order."""
    wanted = slots(value)
    left = list(itertools.islice(numbers, wanted.count(None)))[::-1]
    return with_elements(value, [left.pop() if slot is None else slot for slot in wanted])


def _factors(product: int, count: int) -> list[int]:
    """`count` numbers with this product, above 1 as far as its small prime factors allow."""
    if product == 0:
        return [0] * count
    factors = [1] * count
    for prime in range(2, min(product, _LARGEST_FACTOR) + 1):
        while product % prime == 0:
            factors[factors.index(min(factors))] *= prime
            product //= prime
    factors[factors.index(min(factors))] *= product
    return factors


def _with_product(value: Any, wanted: Sequence[int | None], product: int) -> Any:
    known = math.prod(length for length in wanted if length is not None and length > 0)
    return filled(value, _factors(product // known, wanted.count(None) + wanted.count(-1)))


def same_size(value: Any, call: Arguments) -> Any:
    """A shape that holds the elements of x. A 0 in it stands for the length that x has there."""
    x = call["x"]
    wanted = [x.shape[at] if slot == 0 and x.size else slot for at, slot in enumerate(slots(value))]
    return _with_product(value, wanted, x.size)


def same_length(value: Any, call: Arguments) -> Any:
    """A shape that holds the elements along one axis of x."""
    return _with_product(value, slots(value), length_of(call, "x", "axis"))


def broadcastable(value: Any, call: Arguments) -> Any:
    """A shape that x expands to."""
    x, wanted = call["x"], slots(value)
    old = (1,) * (len(wanted) - x.ndim) + x.shape
    size = math.prod(max(slot or 1, length) for slot, length in zip(wanted, old, strict=True))
    grown = [
        length if length != 1 or size > _MOST_ELEMENTS_TO_GROW else 2 + at % 2
        for at, length in enumerate(old)
    ]
    return with_elements(value, grown)


def few_times(value: Any, call: Arguments) -> Any:
    """Counts of repetitions that multiply the size by 6 at most."""
    return filled(value, itertools.chain([2, 3], itertools.repeat(1)))


def unit_axes(value: Any, call: Arguments) -> Any:
    """Axes of x, those of length 1 first."""
    shape = call["x"].shape or (1,)
    return filled(value, itertools.cycle(sorted(range(len(shape)), key=lambda axis: shape[axis] != 1)))


def new_axes(value: Any, call: Arguments) -> Any:
    """Places at which x can get an axis."""
    return filled(value, itertools.cycle(range(call["x"].ndim, -1, -1)))


def repeated_axis(value: Any, call: Arguments) -> Any:
    """The last axis of x that has one count in `repeats` for each element, or else the last of all."""
    count = len(slots(call["repeats"]))
    fitting = [axis for axis, length in enumerate(call["x"].shape) if length == count > 1]
    return filled(value, fitting[-1:] or [call["x"].ndim - 1])


# Values for tensors that say where to join or split.


def joined_axis(value: Any, call: Arguments) -> Any:
    """The axis along which the tensors differ, or else the last."""
    lengths = list(zip(*(spec.shape for spec in specs_in(call["x"])), strict=True))
    differing = [axis for axis, found in enumerate(lengths) if len(set(found)) > 1]
    return filled(value, differing or [len(lengths) - 1])


def _can_split(length: int, parts: Any) -> bool:
    if isinstance(parts, int):
        return length % parts == 0
    wanted = slots(parts)
    given = [each for each in wanted if each not in (None, -1)]
    return sum(given) == length if given == wanted else sum(given) + len(wanted) - len(given) <= length


def split_axis(value: Any, call: Arguments, parts: str) -> Any:
    """The last axis of x that can be split as asked."""
    fitting = [axis for axis, length in enumerate(call["x"].shape) if _can_split(length, call[parts])]
    return filled(value, fitting[-1:] or [0])


def sections(value: Any, call: Arguments) -> Any:
    """Lengths that share what the given ones leave of the axis."""
    wanted = slots(value)
    rest = length_of(call, "x", "axis") - sum(each for each in wanted if each not in (None, -1))
    count = wanted.count(None) + wanted.count(-1)
    return filled(value, [rest // count + (at < rest % count) for at in range(count)])
