"""Follows the shapes and dtypes through a program's steps."""

from __future__ import annotations

import math
from typing import Any

from framework_workers.spec import TensorSpec
from framework_workers.spec.dtypes import BOOL, FLOAT32
from framework_workers.spec.nests import map_leaves, specs_in
from framework_workers.spec.program import ASSIGN, INDEX, Apply, Name, Slot
from framework_workers.spec.tensors import MAX_DIMENSION, MAX_RANK
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.catalog.results.calls import Made, foresight_of, like_the_largest, made_by
from pytest_tensorspec.catalog.results.common import broadcast
from pytest_tensorspec.catalog.results.foresight import (
    DERIVED_DTYPES,
    INVALID_CALL_ERRORS,
    Foreseen,
    promoted,
)
from pytest_tensorspec.catalog.results.indexing import subscripted
from pytest_tensorspec.catalog.results.linalg import matmul

_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
_MOST_RESULTS = 32
"""Of one step. Each step can double the length of a list, so no more are followed."""


def made_by_program(op: ProgramOp, tensors: dict[str, Any]) -> Made:
    """Whatever a step makes and the program does not return is a temporary, and is taken to be held to the end."""
    assert op.program is not None
    trace = _Trace(op, tensors)
    value = None
    for step in op.program.steps:
        value = trace.value(step.value)
        if step.name:
            trace.named[step.name] = value
    returned = specs_in(value)
    identities = set(map(id, returned))
    held = [spec for spec in trace.made if id(spec) not in identities]
    changed = [tensors[name] for name in op.mutates]
    return Made(*([(spec.shape, spec.dtype) for spec in specs] for specs in (returned, changed, held)))


def _spec(foreseen: Foreseen) -> TensorSpec:
    """Within the limits of a spec, so that sizes cannot explode from step to step."""
    shape, dtype = foreseen
    if len(shape) > MAX_RANK:
        shape = (math.prod(shape),)
    return TensorSpec.of(dtype, [min(max(int(each), 0), MAX_DIMENSION) for each in shape])


class _Trace:
    def __init__(self, op: ProgramOp, tensors: dict[str, Any]) -> None:
        self._op, self._tensors = op, tensors
        self.named: dict[str, Any] = {}
        self.made: list[TensorSpec] = []

    def value(self, expression: Any) -> Any:
        """With specs in the place of what is computed."""
        return map_leaves(self._leaf, expression)

    def _leaf(self, leaf: Any) -> Any:
        if type(leaf) is Slot:
            return self._tensors[leaf.name]
        if type(leaf) is Name:
            return self.named[leaf.name]
        if type(leaf) is not Apply:
            return leaf
        args = [self.value(each) for each in leaf.args]
        kwargs = {name: self.value(each) for name, each in leaf.kwargs}
        try:
            return self._operator(leaf.op, args) if leaf.is_operator else self._call(leaf.op, args, kwargs)
        except INVALID_CALL_ERRORS:
            return self._make(like_the_largest([args, *kwargs.values()]))[0]

    def _make(self, foreseen: list[Foreseen]) -> list[TensorSpec]:
        specs = list(map(_spec, foreseen[:_MOST_RESULTS]))
        self.made += specs
        return specs

    def _call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        assert self._op.op_called is not None
        op = self._op.op_called(name, args, kwargs)
        made = made_by(op, args, kwargs)
        if op.returns_mutated and made.changed:
            return _spec(made.changed[0])
        self._make(made.temporaries or [])
        results = self._make(made.results)
        is_list = len(results) != 1 or (op.signature and foresight_of(op).returns_a_list)
        return results if is_list else results[0]

    def _operator(self, symbol: str, operands: list[Any]) -> Any:
        first = operands[0]
        if symbol == ASSIGN:
            return None
        if symbol == INDEX and type(first) is not TensorSpec:
            pick = operands[1]
            return first[max(min(pick, len(first) - 1), -len(first)) if type(pick) is int else pick]
        if symbol == INDEX:
            return self._make([(subscripted(first, operands[1]), first.dtype)])[0]
        dtype = BOOL if symbol in _COMPARISONS else promoted(operands) or FLOAT32
        shape = matmul(*operands) if symbol == "@" else broadcast(operands)
        return self._make([(shape, DERIVED_DTYPES["float"](dtype) if symbol == "/" else dtype)])[0]
