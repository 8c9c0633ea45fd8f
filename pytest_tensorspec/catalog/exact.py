"""Finds the oracle's definition of an op. Definitions are imported only when one is asked for."""

from __future__ import annotations

from framework_workers.ops.definitions import definition_of
from framework_workers.spec.operation import Mapping, MappingKind

_POINTWISE_FAMILIES = ("elementwise", "special", "arithmetic", "logic", "activation")
_MIXING_PLACES = ("logic:allclose", "logic:equal_all", "activation:nn.maxout", "activation:nn.prelu")


def keeps_places(defined_as: str) -> bool:
    """Whether an elementwise op's inputs simply broadcast to its result. A sort's, for one, do not."""
    return defined_as.partition(":")[0] in _POINTWISE_FAMILIES and defined_as not in _MIXING_PLACES


def exact_mapping(defined_as: str, formula: Mapping | None) -> Mapping | None:
    """`defined_as` is a built-in entry, as `family:entry`, and `formula` is that entry's."""
    definition = definition_of(defined_as)
    if definition is None:
        return None
    return (
        Mapping(MappingKind.DEFINITION, defined_as, **definition.options) if definition.function else formula
    )
