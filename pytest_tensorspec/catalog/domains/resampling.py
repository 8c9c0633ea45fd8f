"""Rules for the sizes, scales and paddings of images."""

from __future__ import annotations

from itertools import chain
from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains.common import Arguments, slots, spatial_lengths, with_elements


def resized(value: Any, call: Arguments) -> Any:
    """Larger and smaller by turns, by no whole factor."""
    lengths = spatial_lengths(call)
    return with_elements(
        value, [n * 2 // 3 + 1 if at % 2 else n * 3 // 2 + 2 for at, n in enumerate(lengths)]
    )


def scales(value: Any, call: Arguments) -> Any:
    """Factors that every float dtype holds exactly. An integer tensor takes whole ones."""
    whole = isinstance(value, TensorSpec) and value.dtype.kind == "int"
    factors = (2, 3) if whole else (1.5, 2.25)
    return with_elements(value, [factors[at % 2] for at in range(len(slots(value)))])


def paddings(value: Any, call: Arguments) -> Any:
    """Unequal paddings, short enough to be reflected."""
    lengths = [length for length in reversed(spatial_lengths(call)) for _ in range(2)]
    return with_elements(value, [max(min(1 + at % 3, length - 1), 0) for at, length in enumerate(lengths)])


def grid_shape(value: Any, call: Arguments) -> Any:
    batch, rank, _ = call["theta"].shape
    return with_elements(value, chain((batch, 2), range(4, 4 + rank)))
