"""Sees what a call has done to its inputs and their memory."""

from __future__ import annotations

from typing import Any

from framework_workers.backends import Backend
from framework_workers.datagen.layouts import is_intact
from framework_workers.execute.inputs import Input
from framework_workers.execute.loading import Loader
from framework_workers.execute.metrics import same_bits
from framework_workers.execute.replies import TensorKind
from framework_workers.execute.results import Value


def changed_inputs(
    backend: Backend, afterwards: dict[Input, Any], declared: set[str], loader: Loader | None
) -> dict[str, Value]:
    """As results named `input.x`. `declared` are the parameters that the op may change."""
    changed = {}
    for each, tensor in afterwards.items():
        if tuple(tensor.shape) != each.spec.shape:
            is_same = False
        elif loader and each.source:
            is_same = loader.holds(tensor, each.source, each.dtype)
        else:
            is_same = same_bits(backend.to_host(tensor), each.stored)
        if not is_same:
            value = changed[f"input.{each.name}"] = Value.of_tensor(tensor, backend)
            value.kind, value.undeclared = TensorKind.INPUT, each.parameter not in declared
    return changed


def may_change(mutates: tuple[str, ...], given: dict[str, Any]) -> set[str]:
    """The catalog's list, and what every framework means by `out=` and `inplace=True`."""
    in_place = list(given)[:1] if given.get("inplace") is True else []
    return {*mutates, "out", *in_place}


def overrun_inputs(backend: Backend, memories: dict[Input, Any]) -> tuple[str, ...]:
    """The inputs between or around whose elements the call has written."""
    return tuple(
        f"input.{each.name}"
        for each, memory in memories.items()
        if each.layout and not is_intact(backend.to_host(memory), each.dtype, each.layout)
    )


def mark_aliases(backend: Backend, outputs: dict[str, Value], inputs: dict[Input, Any]) -> None:
    for value in outputs.values():
        found = {each.name: backend.shares_memory(value.data, tensor) for each, tensor in inputs.items()}
        if None not in found.values() and 0 not in value.shape:
            value.aliases = tuple(name for name, is_shared in found.items() if is_shared)
