"""A case of several steps. Its expressions are nests, whose leaves are plain values and the classes here."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from framework_workers.spec.nests import leaves

INDEX, ASSIGN = "[]", "[]="
"""The operators of `x[i]` and `x[i] = y`. Every other one is named by its symbol."""


@dataclass(frozen=True, slots=True)
class Slot:
    """The place of one of the case's tensors."""

    name: str


@dataclass(frozen=True, slots=True)
class Name:
    """The value of the latest step that has this name."""

    name: str


@dataclass(frozen=True, slots=True)
class Apply:
    """A call of an op, or an operator."""

    op: str
    args: tuple[Any, ...]
    kwargs: tuple[tuple[str, Any], ...] = ()
    """Sorted by keyword."""

    @property
    def is_operator(self) -> bool:
        return not (self.op[0].isalpha() or self.op[0] == "_")


@dataclass(frozen=True, slots=True)
class Step:
    name: str | None
    value: Any


@dataclass(frozen=True, slots=True)
class Program:
    """The last step's value is the result."""

    steps: tuple[Step, ...]

    @property
    def calls(self) -> list[Apply]:
        """Of ops and operators, in the order in which they run."""
        return [call for step in self.steps for call in calls_in(step.value)]

    @property
    def slots_by_first_use(self) -> list[str]:
        """Of those that a call uses. A compiler that traces a plain function takes its inputs in this order."""
        standing_for: dict[str, list[str]] = {}
        used: dict[str, None] = {}

        def slots_in(expression: Any) -> list[str]:
            named = (leaf for leaf in leaves(expression) if type(leaf) in (Slot, Name))
            return [
                each
                for leaf in named
                for each in ([leaf.name] if type(leaf) is Slot else standing_for[leaf.name])
            ]

        for step in self.steps:
            for call in calls_in(step.value):
                used |= dict.fromkeys(slots_in((call.args, call.kwargs)))
            if step.name:
                standing_for[step.name] = slots_in(step.value)
        return list(used)


def calls_in(expression: Any) -> Iterator[Apply]:
    for leaf in leaves(expression):
        if type(leaf) is Apply:
            yield from calls_in((leaf.args, leaf.kwargs))
            yield leaf


def is_computed(leaf: Any) -> bool:
    """False for a plain value."""
    return type(leaf) in (Slot, Name, Apply)
