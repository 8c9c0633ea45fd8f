"""What a worker is told about an op: the catalog's entry, as far as it concerns one framework."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from framework_workers.spec.signature import Parameter


@dataclass(frozen=True, slots=True)
class Mapping:
    """How a framework computes an op. `kind` is `native`, `call`, `adapter`, `formula` or `unsupported`."""

    kind: str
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
