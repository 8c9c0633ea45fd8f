"""Places to write to. They differ where writes replace each other, and may repeat where they add up."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.spec import TensorSpec
from pytest_tensorspec.catalog.domains import Arguments, common, constrained, each_tensor, gathering, slicing


def rows(value: Any, call: Arguments) -> Any:
    return gathering.positions(value, call, distinct=bool(call["overwrite"]) and call["reduce"] is None)


def targets(value: Any, call: Arguments) -> Any:
    return common.index(value, call, of="arr", axis="axis", distinct=call["reduce"] == "assign")


def indices(value: Any, call: Arguments) -> Any:
    return type(value)(slicing.subscript(tuple(value), call, "value", distinct=not call["accumulate"]))


def holding_updates(value: Any, call: Arguments) -> Any:
    """A shape whose last axes are those of one update."""
    *batch, depth = call["index"].shape
    return common.with_elements(value, [*range(5, 5 + depth), *call["updates"].shape[len(batch) :]])


@each_tensor
def within_supply(spec: TensorSpec, call: Arguments) -> TensorSpec:
    """A mask that, once broadcast, selects no more elements than `value` has."""
    repeats = math.ceil(call["x"].size / spec.size)
    count = min((spec.size + 1) // 2, call["value"].size // repeats)
    return constrained(spec, {"true_ratio": count / spec.size})
