"""How large a case's tensors are, foreseen from its text alone."""

from __future__ import annotations

import math
from typing import NamedTuple

from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.catalog.results.calls import made_by
from pytest_tensorspec.catalog.results.foresight import Foreseen
from pytest_tensorspec.catalog.results.steps import made_by_program

_BEYOND_ANY_MACHINE = 1 << 100
"""Counts stop here, so that a float can hold what is made of them."""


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
    """It raises for no arguments, and its cost does not grow with their sizes."""
    inputs = gradients = most_elements = 0
    for spec in case.tensors:
        size, layout, itemsize = math.prod(spec.shape), spec.layout, spec.dtype.itemsize
        inputs += (max(size, layout.span) if layout else size) * itemsize
        if spec.need_grad:
            gradients += size * itemsize
        if size > most_elements:
            most_elements = size
    kwargs = dict(case.kwargs)
    made = made_by_program(op, kwargs) if type(op) is ProgramOp else made_by(op, case.args, kwargs)
    outputs, elements = _measure(made.results)
    if made.changed:
        changed, _ = _measure(made.changed)
        outputs = max(outputs, changed) if op.returns_mutated else outputs + changed
    temporaries = outputs if made.temporaries is None else _measure(made.temporaries)[0]
    if gradients:  # A backward pass has intermediate results of either size.
        temporaries = max(temporaries, outputs, gradients)
    counts = inputs, outputs, gradients, temporaries, max(most_elements, elements)
    if inputs + outputs + temporaries > _BEYOND_ANY_MACHINE:
        return Footprint(*(min(each, _BEYOND_ANY_MACHINE) for each in counts))
    return Footprint(*counts)


def _measure(tensors: list[Foreseen]) -> tuple[int, int]:
    """Their bytes together, and the elements of the largest."""
    total = most = 0
    for shape, dtype in tensors:
        size = math.prod(shape)
        if size > 0:  # An invalid call may ask for a negative length.
            total += size * dtype.itemsize
        if size > most:
            most = size
    return total, most
