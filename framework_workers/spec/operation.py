"""What a worker is told about an op: the catalog's entry, as far as it concerns one framework."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from framework_workers.spec.labels import Label
from framework_workers.spec.program import Program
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
    BOUND = "bound"
    """A call in another framework's vocabulary: through the op that it is bound to, and any translation."""
    DEFINITION = "exact"
    """What the op means, as the oracle computes it."""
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
class Cancellation:
    """Where an op's usual formula subtracts near-equal terms, so that a result is only as exact as they are."""

    tensor: str | None = None
    """The result's name. None for every result, with terms as large as the inputs, up to 1."""
    above: float = -math.inf
    below: float = math.inf
    """These two bound the first input `x`."""
    power: int = 0
    """The terms are as large as `|x| ** power`. With 0, they are as large as the inputs, up to 1."""


@dataclass(frozen=True, slots=True)
class Traits:
    """How an op's arithmetic behaves, which decides how closely two right results must agree."""

    elementwise: bool = False
    """Each result element comes from one element of each input, so no terms are added up."""
    cancels: tuple[Cancellation, ...] = ()
    exact: bool | None = None
    """Whether it may only move data or give whole numbers, so that a result must be looked at for that.
    None, for a user's op that does not say, is taken for yes."""
    ties: bool = False
    """It selects among inputs because they are equal, so that nudging them apart cannot show its ties."""
    interpolates: bool = False
    """Its weights come from coordinates, whose rounding grows with the length of an axis."""
    rounds_early: bool = False
    """With inputs of several precisions, the op computes in the coarsest before it promotes."""


@dataclass(frozen=True, slots=True)
class Operation:
    name: str
    mapping: Mapping
    parameters: tuple[Parameter, ...] | None = None
    """None for a native call that the catalog does not describe."""
    mutates: tuple[str, ...] = ()
    returns_mutated: bool = False
    """Whether the one mutated parameter is the result of a native call, or of one that returns None."""
    view: str | None = None
    view_options: dict[str, Any] = field(default_factory=dict)
    constant_outputs: tuple[str, ...] = ()
    traits: Traits = field(default_factory=Traits)
    program: Program | None = None
    called: dict[str, Operation] = field(default_factory=dict)
    """The ops that the program calls, by name. For a bound call, the op that it is bound to."""
    vocabulary: str = ""
    """For a bound call, the framework whose function it names."""
