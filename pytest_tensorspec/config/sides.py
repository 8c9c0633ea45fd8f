"""Who runs a case: the target, the reference that it is held against, and the arbiter."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property

from pytest_tensorspec.config.targets import Target


class Side(StrEnum):
    TARGET = "target"
    REFERENCE = "reference"
    ARBITER = "arbiter"

    @property
    def other(self) -> Side:
        """Of the two that are compared."""
        return Side.REFERENCE if self is Side.TARGET else Side.TARGET


TARGET, REFERENCE, ARBITER = Side
COMPARED = (TARGET, REFERENCE)


@dataclass(frozen=True)
class Sides:
    target: Target
    reference: Target | None = None
    arbiter: Target | None = None

    @cached_property
    def by_side(self) -> dict[Side, Target]:
        """Those that there are."""
        targets = self.target, self.reference, self.arbiter
        return {side: target for side, target in zip(Side, targets, strict=True) if target}

    @cached_property
    def names(self) -> dict[Side, str]:
        return {side: target.name for side, target in self.by_side.items()}

    def distinct_names(self, versions: Mapping[Side, str]) -> dict[Side, str]:
        """Where the target and the reference have one name, what sets them apart is added to it."""
        target, reference = self.target, self.reference
        if reference is None or target.name != reference.name:
            return self.names
        labels = [each.label for each in (target, reference)]
        if target.mode != reference.mode:
            labels = [each.label + ",mode=eager" * (each.mode == "eager") for each in (target, reference)]
        ways = (
            labels,
            [
                f"{label} {versions.get(side, '')}".strip()
                for side, label in zip(COMPARED, labels, strict=True)
            ],
            [target.spec, reference.spec],
            [f"{label} ({side})" for side, label in zip(COMPARED, labels, strict=True)],
        )
        names = dict(zip(COMPARED, next(way for way in ways if way[0] != way[1]), strict=True))
        return self.names | names

    @property
    def reference_label(self) -> str | None:
        return self.reference.label if self.reference else None

    @cached_property
    def use_gpu(self) -> bool:
        return any(target.device.kind == "cuda" for target in self.by_side.values())

    def op_by_op(self) -> Sides:
        """The same sides, with no eager JAX staged unless its SPEC asks for that."""
        return Sides(_op_by_op(self.target), self.reference and _op_by_op(self.reference), self.arbiter)


def _op_by_op(target: Target) -> Target:
    staged_by_default = target.framework == "jax" and target.mode == "eager" and target.staged is None
    return replace(target, staged=False) if staged_by_default else target
