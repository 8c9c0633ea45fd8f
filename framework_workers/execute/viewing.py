"""Applies an op's view to the results of a call."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from framework_workers.backends import Backend
from framework_workers.execute.inputs import Input
from framework_workers.execute.replies import Compare
from framework_workers.execute.results import Value
from framework_workers.spec.dtypes import part_of
from framework_workers.views import Sample, ShapeOnly


def through_view(
    method: Callable[..., dict[str, Any]], found: dict[str, Value], inputs: list[Input], backend: Backend
) -> dict[str, Value]:
    """Replace results by what a view makes of them. Each keeps the dtype of the result it is named for."""
    arrays = {name: value.values(backend) for name, value in found.items() if value.has_data}
    viewed = {name: value for name, value in found.items() if not value.has_data}
    floats = [value.dtype for value in found.values() if value.dtype.inexact]
    floats += [each.dtype for each in inputs if each.dtype.inexact]
    for name, made in method(arrays).items():
        if isinstance(made, ShapeOnly):
            viewed[name] = replace(found[name], compare=Compare.SHAPE)
            continue
        value = (
            Value.of_array(made.values, compare=Compare.SAMPLE)
            if isinstance(made, Sample)
            else Value.of_array(made)
        )
        if name in found:
            absent = found[name].compare is Compare.ABSENT and not value.data.any()
            value = replace(
                value, dtype=found[name].dtype, compare=Compare.ABSENT if absent else value.compare
            )
        elif value.dtype.inexact and floats:
            value.dtype = floats[0] if value.dtype.kind == floats[0].kind else part_of(floats[0])
        viewed[name] = value
    return viewed
