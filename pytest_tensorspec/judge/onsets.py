"""Sees when a result's errors begin just where a 32-bit index or offset would overflow."""

from __future__ import annotations

import math
from collections.abc import Iterator

from framework_workers.execute.metrics import Location
from framework_workers.execute.replies import Output
from pytest_tensorspec.judge.criteria import Criteria
from pytest_tensorspec.judge.verdicts import Onset

POWERS = (31, 32)
_GAPS = 20
"""A wrong element may be right by chance. So the first error may come so many usual gaps after the boundary."""


def boundaries(output: Output, criteria: Criteria) -> Iterator[tuple[int, Onset]]:
    """The result's elements at which it, or an input that it runs in step with, passes a power of two."""
    size = math.prod(output.shape)
    for in_bytes in (False, True):
        for tensor in (output, *criteria.inputs):
            extent = math.prod(tensor.shape) * (tensor.dtype.itemsize if in_bytes else 1)
            for power in POWERS:
                if extent > 1 << power and (index := (size << power) // extent):
                    yield index, Onset(power, in_bytes, of_input=tensor is not output)


def onset_of(output: Output, location: Location, criteria: Criteria) -> Onset | None:
    size = math.prod(output.shape)
    if location.first <= 0:
        return None
    gap = min((size - location.first) / location.count, _GAPS**3)
    found = (
        onset for index, onset in boundaries(output, criteria) if 0 <= location.first - index <= _GAPS * gap
    )
    return next(found, None)
