"""Finds the function that a mapping names, and calls it with the arguments that it can honour."""

from __future__ import annotations

import importlib
import importlib.util
import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

from framework_workers.backends import Backend
from framework_workers.ops import lookup
from framework_workers.ops.definitions import definition_of
from framework_workers.spec import Unsupported
from framework_workers.spec.constants import Place
from framework_workers.spec.operation import MappingKind, Operation
from framework_workers.spec.signature import Signature

_ONLY_A_LABEL = "name"
"""Paddle's parameter that labels a call, and cannot change its result."""
_PLACEMENT = ("out", "device", "requires_grad", "pin_memory")
"""Paddle's parameters that a direct call never passes on, so they must keep their defaults."""


class _Plan(NamedTuple):
    """How each of an op's parameters reaches the function."""

    positional: list[str]
    keywords: dict[str, str]
    """From the parameter's name to the function's keyword."""
    dropped: list[str]
    """Those that cannot be passed on, and so must keep their defaults."""


class Callee:
    """The function that computes one op on one backend. It is imported when it is first needed."""

    def __init__(self, operation: Operation, backend: Backend) -> None:
        self.operation, self.backend = operation, backend
        self.mapping = operation.mapping
        self.is_native = self.mapping.kind is MappingKind.NATIVE
        self.signature = None if operation.parameters is None else Signature(operation.parameters)

    @cached_property
    def function(self) -> Callable[..., Any]:
        kind, name = self.mapping.kind, self.mapping.name
        if kind is MappingKind.NATIVE:
            return self.backend.native(name)
        if kind is MappingKind.CALL:
            module, *attributes = name.split(".")
            found = importlib.import_module(module)
            for attribute in attributes:
                if not hasattr(found, attribute):
                    submodule = f"{found.__name__}.{attribute}"
                    if not (hasattr(found, "__path__") and importlib.util.find_spec(submodule)):
                        raise ModuleNotFoundError(f"{name} is missing from this build of {module}")
                    importlib.import_module(submodule)
                found = getattr(found, attribute)
            function: Any = found
            return function
        if kind is MappingKind.DEFINITION and (definition := definition_of(name)) and definition.function:
            return definition.function
        if kind is MappingKind.FORMULA:
            return partial(lookup.load(lookup.FORMULAS, name), self.backend.namespace)
        return lookup.load(self.backend.adapters, name)

    @cached_property
    def view(self) -> Any:
        return self.operation.view and lookup.load(lookup.VIEWS, self.operation.view)

    @cached_property
    def _plan(self) -> _Plan:
        mapping, parameters = self.mapping, self.operation.parameters or ()
        usable = [p for p in parameters if p.name not in (_ONLY_A_LABEL, *mapping.ignore)]
        renamed = {
            p.name: mapping.rename.get(p.name, p.name) for p in usable if p.name not in mapping.without
        }
        positional = list(mapping.args or ())
        if mapping.kind is MappingKind.CALL:
            if mapping.args is None:
                leading = (p.name for p in usable if p.required or p.variadic)
                positional = [name for name in leading if name in renamed and name not in mapping.rename]
            accepted = {
                to for name, to in renamed.items() if name not in _PLACEMENT or name in mapping.rename
            }
        else:
            accepted = set(inspect.signature(self.function).parameters)
        keywords = {name: to for name, to in renamed.items() if to in accepted and name not in positional}
        dropped = [p.name for p in usable if p.name not in (*positional, *keywords)]
        return _Plan(positional, keywords, dropped)

    def check(self, given: dict[str, Any]) -> None:
        """Refuse an argument that the mapping would drop."""
        assert self.signature is not None
        for name in self._plan.dropped:
            parameter = self.signature.parameters[name]
            is_given = name in given and given[name] is not Place.OWN
            if is_given and (parameter.required or given[name] != parameter.default):
                raise Unsupported(f"the mapping of {self.operation.name} cannot honour the argument {name}")

    def call_mapped(self, values: dict[str, Any]) -> Any:
        assert self.signature is not None
        positional, keywords, _ = self._plan
        args: list[Any] = []
        for name in positional:
            args += values[name] if self.signature.parameters[name].variadic else [values[name]]
        kwargs = {to: values[name] for name, to in keywords.items()}
        if self.mapping.kind is MappingKind.CALL:
            # Frameworks seldom take None for an argument that is left out.
            kwargs = {keyword: value for keyword, value in kwargs.items() if value is not None}
        return self.function(*args, **kwargs, **self.mapping.fixed)
