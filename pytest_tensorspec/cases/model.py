"""A case: one call or a program, with specs where its tensors go."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from framework_workers.spec import TensorSpec, TensorspecError
from framework_workers.spec.nests import map_specs, specs_in
from framework_workers.spec.program import Program


class CaseError(TensorspecError, ValueError):
    """A line that is not a case. `column` counts characters from 1."""

    def __init__(self, message: str, column: int = 1) -> None:
        super().__init__(message)
        self.column = column


class UnknownOp(CaseError):
    """A case whose name is no op."""


class CaseFileError(TensorspecError):
    """A file whose cases cannot be read at all."""


@dataclass(frozen=True, slots=True)
class Case:
    op: str
    args: tuple[Any, ...] = ()
    kwargs: tuple[tuple[str, Any], ...] = ()
    traced: bool = False
    """Read from a PaddleAPITest line or an operator log, and still without its input domains."""
    imported: bool = False
    """All its stats, values and state came from the catalog, so its id leaves them out."""
    program: Program | None = None
    """Of a case with several steps. Its tensors are then the `kwargs`, and `op` only says where it is filed."""

    _tensors: list[TensorSpec] | None = field(default=None, init=False, repr=False, compare=False)

    @property
    def tensors(self) -> list[TensorSpec]:
        if self._tensors is None:  # Every stage of a run asks for them.
            object.__setattr__(self, "_tensors", specs_in((self.args, self.kwargs)))
        return list(self._tensors or ())

    def with_tensors(self, change: Callable[[TensorSpec], Any]) -> Case:
        return replace(self, args=map_specs(change, self.args), kwargs=map_specs(change, self.kwargs))
