"""What differs between the frameworks for which programs are written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from framework_workers.spec import DTYPES, DType
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.catalog import Catalog


class Spelling(NamedTuple):
    """A step in each framework's own words, or None where a framework has no such step."""

    torch: str | None = None
    jax: str | None = None
    paddle: str | None = None

    @classmethod
    def everywhere(cls, text: str) -> Spelling:
        return cls(text, text, text)


@dataclass(frozen=True, slots=True)
class Dialect:
    framework: str
    namespace: str
    """What the names of its array functions start with."""
    dtypes: tuple[DType, ...]
    """One that is repeated is that much more likely."""
    most_axes: int = 7
    has_layouts: bool = False
    writes: bool = False
    """Whether a step can change a tensor."""
    writes_through_views: bool = False
    """Whether its compiled mode promises that views see each other's changes."""

    def function(self, catalog: Catalog, op: str) -> str:
        """The framework's own function for an op of the catalog."""
        mapping = catalog.op(op).mapping(self.framework, self.framework)
        if mapping.kind is MappingKind.NATIVE:
            return op
        if mapping.kind is MappingKind.CALL:
            return mapping.name
        # An adapter or a formula only adds Paddle's conventions to the function that it names, or to its namesake.
        return self.namespace + mapping.fixed.get("function", op)


def _dtypes(names: str) -> tuple[DType, ...]:
    return tuple(DTYPES[name] for name in names.split())


_ALL = _dtypes("float32 " * 7 + "float64 float16 bfloat16 int8 int8 uint8 uint8 int16 int32 int64 bool")
DIALECTS = {
    "torch": Dialect("torch", "torch.", _ALL, has_layouts=True, writes=True, writes_through_views=True),
    "jax": Dialect("jax", "jax.numpy.", _ALL),
    # Paddle's CPU build lacks most kernels for the narrow dtypes, and many for high ranks.
    "paddle": Dialect(
        "paddle", "", _dtypes("float32 float32 float32 float64 int32 int64"), most_axes=5, writes=True
    ),
}
