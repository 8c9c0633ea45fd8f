"""How large a case's tensors are, foreseen from its text alone."""

from __future__ import annotations

import math
from typing import NamedTuple

from framework_workers.spec.nests import leaves
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op


class Footprint(NamedTuple):
    """Of one side, in bytes."""

    inputs: int
    """With the memory between the elements of a layout."""
    outputs: int
    """All of them, and the inputs that the op is to change."""
    gradients: int
    temporaries: int
    """What a framework holds besides, while it runs the op and its backward pass."""
    most_elements: int
    """Not bytes: the size of the largest input or output."""


def footprint_of(case: Case, op: Op) -> Footprint:
    tensors = case.tensors
    sizes = [max(spec.size, spec.layout.span if spec.layout else 0) * spec.dtype.itemsize for spec in tensors]
    outputs, elements = max(sizes, default=0), max((spec.size for spec in tensors), default=0)
    if op.signature and (shaped := [p.name for p in op.signature.parameters.values() if "sizes" in p.roles]):
        given = op.signature.bind(case.args, dict(case.kwargs))
        asked = math.prod(abs(length) for length in leaves(given.get(shaped[0])) if type(length) is int)
        outputs = max(outputs, asked * min((spec.dtype.itemsize for spec in tensors), default=4))
        elements = max(elements, asked)
    gradients = sum(spec.nbytes for spec in tensors if spec.need_grad)
    return Footprint(sum(sizes), outputs, gradients, max(outputs, gradients), elements)
