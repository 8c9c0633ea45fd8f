"""Finds the oracle's definition of an op. Definitions are imported only when one is asked for."""

from __future__ import annotations

from framework_workers.ops.definitions import definition_of
from framework_workers.spec.operation import Mapping, MappingKind


def exact_mapping(defined_as: str, formula: Mapping | None) -> Mapping | None:
    """`defined_as` is a built-in entry, as `family:entry`, and `formula` is that entry's."""
    definition = definition_of(defined_as)
    if definition is None:
        return None
    return (
        Mapping(MappingKind.DEFINITION, defined_as, **definition.options) if definition.function else formula
    )
