"""The programs that are simpler than a given one. Some are invalid, which only running them can show."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from framework_workers.spec import SpecError, TensorSpec
from framework_workers.spec.nests import leaves, map_leaves
from framework_workers.spec.program import ASSIGN, Apply, Name, Program, Slot, Step, calls_in, is_computed
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.parser import parse_case
from pytest_tensorspec.cases.render import render_program
from pytest_tensorspec.catalog.programs import works_in_place
from pytest_tensorspec.explore.layouts import contiguous, with_shape
from pytest_tensorspec.explore.space import LITERAL, bare, holding, is_structured, values_of

Evaluate = Callable[[Case], TensorSpec | None]
"""Gives a program's result as an input, or None if it is no single tensor."""
_Tensors = dict[str, TensorSpec]


def _parts_of(case: Case) -> tuple[tuple[Step, ...], _Tensors]:
    assert case.program is not None
    return case.program.steps, dict(case.kwargs)


def _replaced(expression: Any, change: Callable[[Any], Any]) -> Any:
    """`change` sees every leaf and every call. What it puts in a call's place is not looked into."""

    def of_leaf(leaf: Any) -> Any:
        changed = change(leaf)
        if changed is leaf and type(leaf) is Apply:
            return Apply(leaf.op, *map_leaves(of_leaf, (leaf.args, leaf.kwargs)))
        return changed

    return map_leaves(of_leaf, expression)


def _with_call_replaced(steps: Sequence[Step], call: Apply, new: Any) -> list[Step]:
    return [
        Step(step.name, _replaced(step.value, lambda leaf: new if leaf is call else leaf)) for step in steps
    ]


def _names_in(expression: Any) -> set[str]:
    nests = [expression, *((call.args, call.kwargs) for call in calls_in(expression))]
    return {leaf.name for leaf in leaves(nests) if type(leaf) is Name}


def _writes(step: Step) -> bool:
    return any(works_in_place(call, None) for call in calls_in(step.value))


def _cases(steps: Sequence[Step], tensors: _Tensors) -> list[Case]:
    """The program without the steps that nothing needs. The list is empty if what remains is no case."""
    kept, needed = [steps[-1]], _names_in(steps[-1].value)
    for step in reversed(steps[:-1]):
        is_statement = step.name is None and any(calls_in(step.value))
        if step.name in needed or is_statement or _writes(step):
            kept.insert(0, step)
            needed = needed - {step.name} | _names_in(step.value)
    if len(kept) > 1 and kept[-1].value == Name(kept[-2].name or ""):
        kept[-2:] = [Step(None, kept[-2].value)]
    try:
        return [parse_case(render_program(Program(tuple(_as_one_call(kept) or kept)), tensors))]
    except CaseError:
        return []


def _as_one_call(steps: Sequence[Step]) -> list[Step] | None:
    """The last step with its inputs written into it, if it is the only call and uses each input once."""
    *inputs, last = steps
    call = last.value
    if type(call) is not Apply or len(list(calls_in(call))) > 1 or call.is_operator:
        return None
    used = [leaf for leaf in leaves((call.args, call.kwargs)) if type(leaf) is Name]
    if len(used) != len(inputs) or any(type(step.value) is not Slot for step in inputs):
        return None
    slots = {step.name: step.value for step in inputs}
    return [Step(None, _replaced(call, lambda leaf: slots[leaf.name] if type(leaf) is Name else leaf))]


def fewer_results(case: Case) -> Iterator[Case]:
    """One result alone, all but one, or an earlier step's value in their place."""
    (*steps, last), tensors = _parts_of(case)
    results: list[Any] = []
    if type(last.value) in (tuple, list):
        several = tuple(last.value)
        results = [
            *several,
            *(several[:at] + several[at + 1 :] for at in range(len(several)) if len(several) > 2),
        ]
    results += [Name(step.name) for step in steps if step.name and type(step.value) is not Slot]
    for result in results:
        yield from _cases([*steps, Step(None, result)], tensors)


def fewer_steps(case: Case, evaluate: Evaluate) -> Iterator[Case]:
    """Without one statement, with a call's value as a new input, or with one of a call's operands in its place."""
    steps, tensors = _parts_of(case)
    for at, step in enumerate(steps[:-1]):
        if step.name is None:
            yield from _cases([*steps[:at], *steps[at + 1 :]], tensors)
    calls = [
        (at, call)
        for at, step in enumerate(steps)
        for call in calls_in(step.value)
        if call.op != ASSIGN and (step.name or call is not step.value or step is steps[-1])
    ]
    for at, call in reversed(calls):  # A later call takes the most steps with it.
        for value in filter(None, map(evaluate, _cases([*steps[:at], Step(None, call)], tensors))):
            value = replace(
                value, need_grad=value.dtype.inexact and any(each.need_grad for each in case.tensors)
            )
            yield from _cases(_with_call_replaced(steps, call, Slot("")), tensors | {"": value})
    for _, call in reversed(calls):
        for operand in filter(is_computed, leaves((call.args, call.kwargs))):
            yield from _cases(_with_call_replaced(steps, call, operand), tensors)


def as_input(spec: TensorSpec, values: np.ndarray) -> TensorSpec:
    """The spec with those values, or with their bounds where they are too many to write out."""
    if spec.size <= LITERAL:
        return holding(spec, values)
    with contextlib.suppress(SpecError):
        if spec.dtype.kind == "int":
            return spec.with_stats(low=int(values.min()), high=int(values.max()) + 1)
        if spec.dtype.kind == "float" and np.isfinite(values).all():
            return spec.with_stats(
                min=float(values.min()), max=float(values.max()), whole=not (values % 1).any()
            )
    return spec


def plainer_inputs(case: Case) -> Iterator[Case]:
    """Without gradients, without one layout, or with one value for a tensor that is too large to write out."""
    steps, tensors = _parts_of(case)
    yield from _cases(steps, {name: replace(spec, need_grad=False) for name, spec in tensors.items()})
    for name, spec in tensors.items():
        plainer = [replace(spec, need_grad=False), contiguous(spec)]
        if spec.size > LITERAL and not is_structured(spec):
            plainer.append(holding(bare(spec), values_of(spec).reshape(-1)[:1]))
        for each in plainer:
            yield from _cases(steps, tensors | {name: each})


def shorter_axes(case: Case) -> Iterator[Case]:
    """Longest first, all axes of one length are cut together, and then each alone.

    Numbers in the steps that equal the length may be sizes, so they are tried with the new length too.
    """
    steps, tensors = _parts_of(case)
    axes = [(length, name, axis) for name, spec in tensors.items() for axis, length in enumerate(spec.shape)]
    for length in sorted({length for length, _, _ in axes if length > 1}, reverse=True):
        as_long = [(name, axis) for each, name, axis in axes if each == length]
        for group in [as_long, *([each] for each in as_long if len(as_long) > 1)]:
            for shorter in dict.fromkeys([1, 2, length // 2, length - 1]):
                if shorter >= length:
                    continue
                with contextlib.suppress(SpecError):
                    cut = dict(tensors)
                    for name, axis in group:
                        cut[name] = _first_along(cut[name], axis, shorter)
                    yield from _cases(steps, cut)
                    yield from _cases(_with_number_replaced(steps, length, shorter), cut)


def _first_along(spec: TensorSpec, axis: int, length: int) -> TensorSpec:
    shorter = with_shape(spec, (*spec.shape[:axis], length, *spec.shape[axis + 1 :]))
    if spec.elements is not None:
        return holding(shorter, values_of(spec).take(range(length), axis))
    shorter = shorter.with_stats()  # Raises SpecError if its stats do not fit the new shape.
    return shorter if shorter.size > LITERAL or is_structured(spec) else holding(shorter, values_of(shorter))


def _with_number_replaced(steps: Sequence[Step], old: int, new: int) -> list[Step]:
    def change(leaf: Any) -> Any:
        return new if type(leaf) is int and leaf == old else leaf

    return [Step(step.name, _replaced(step.value, change)) for step in steps]


def plainer_values(case: Case, plainer: Callable[[TensorSpec], Iterator[TensorSpec]]) -> Iterator[Case]:
    steps, tensors = _parts_of(case)
    for name, spec in tensors.items():
        for each in plainer(spec):
            yield from _cases(steps, tensors | {name: each})
