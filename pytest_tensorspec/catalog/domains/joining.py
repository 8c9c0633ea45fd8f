"""Values for tensors that say where to join or split."""

from __future__ import annotations

from typing import Any

from framework_workers.spec.nests import specs_in
from pytest_tensorspec.catalog.domains import Arguments
from pytest_tensorspec.catalog.domains.common import length_of, slots
from pytest_tensorspec.catalog.domains.layout import filled


def joined_axis(value: Any, call: Arguments) -> Any:
    """The axis along which the tensors differ, or else the last."""
    lengths = list(zip(*(spec.shape for spec in specs_in(call["x"])), strict=True))
    differing = [axis for axis, found in enumerate(lengths) if len(set(found)) > 1]
    return filled(value, differing or [len(lengths) - 1])


def _splits(length: int, parts: Any) -> bool:
    if isinstance(parts, int):
        return length % parts == 0
    wanted = slots(parts)
    given = [each for each in wanted if each not in (None, -1)]
    return sum(given) == length if given == wanted else sum(given) + len(wanted) - len(given) <= length


def split_axis(value: Any, call: Arguments, parts: str) -> Any:
    """The last axis of x that can be split as asked."""
    fitting = [axis for axis, length in enumerate(call["x"].shape) if _splits(length, call[parts])]
    return filled(value, fitting[-1:] or [0])


def sections(value: Any, call: Arguments) -> Any:
    """Lengths that share what the given ones leave of the axis."""
    wanted = slots(value)
    rest = length_of(call, "x", "axis") - sum(each for each in wanted if each not in (None, -1))
    count = wanted.count(None) + wanted.count(-1)
    return filled(value, [rest // count + (at < rest % count) for at in range(count)])
