"""What a worker is told about an op: the catalog's entry, as far as it concerns one framework."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from framework_workers.spec.labels import Label
from framework_workers.spec.signature import Parameter


class MappingKind(Label):
    NATIVE = "native"
    """The framework's own API, with the arguments as the case has them."""
    CALL = "call"
    """One of the framework's functions, with the arguments reordered or renamed."""
    ADAPTER = "adapter"
    """A function written for this framework."""
    FORMULA = "formula"
    """A function written once for all frameworks, over the backend's `namespace`."""
    UNSUPPORTED = "unsupported"


@dataclass(frozen=True, slots=True)
class Mapping:
    """How a framework computes an op. docs/catalog.md explains the fields, under Mappings."""

    kind: MappingKind
    name: str
    """The function; for `unsupported`, the reason."""
    args: tuple[str, ...] | None = None
    rename: dict[str, str] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    mapping: Mapping
    parameters: tuple[Parameter, ...] | None = None
    """None for a native call that the catalog does not describe."""
    mutates: str | None = None
    view: str | None = None
    view_options: dict[str, Any] = field(default_factory=dict)
    constant_outputs: tuple[str, ...] = ()
