"""Finds the function that a mapping names, and calls it with the arguments that it can honour."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

from framework_workers.backends import Backend
from framework_workers.spec import Unsupported
from framework_workers.spec.operation import Operation
from framework_workers.spec.signature import Signature

_ONLY_A_LABEL = "name"
_PLACEMENT = ("out", "device", "requires_grad", "pin_memory")
"""Paddle's parameters that a direct call never passes on, so they must keep their defaults."""


def find(package: str, dotted: str) -> Any:
    """`module.function` from one of our packages or, failing that, from the user's adapter folders."""
    module, _, name = dotted.rpartition(".")
    try:
        return getattr(importlib.import_module(f"{package}.{module}"), name)
    except ModuleNotFoundError as error:
        if not f"{package}.{module}.".startswith(f"{error.name}."):
            raise
    return getattr(importlib.import_module(module), name)


class Callee:
    def __init__(self, operation: Operation, backend: Backend) -> None:
        self.operation, self.backend = operation, backend
        self.mapping = operation.mapping
        self.is_native = self.mapping.kind == "native"
        self.signature = None if operation.parameters is None else Signature(operation.parameters)

    @cached_property
    def function(self) -> Callable[..., Any]:
        kind, name = self.mapping.kind, self.mapping.name
        if kind == "native":
            return self.backend.native(name)
        if kind == "call":
            module, *attributes = name.split(".")
            found = importlib.import_module(module)
            for attribute in attributes:
                if not hasattr(found, attribute):
                    importlib.import_module(f"{found.__name__}.{attribute}")
                found = getattr(found, attribute)
            function: Any = found
            return function
        if kind == "formula":
            return partial(find("framework_workers.backends.formulas", name), self.backend.namespace)
        return find(self.backend.adapters, name)

    @cached_property
    def view(self) -> Any:
        return self.operation.view and find("framework_workers.views", self.operation.view)

    @cached_property
    def _plan(self) -> tuple[list[str], dict[str, str], list[str]]:
        """Which parameters go by position, which by keyword, and which cannot be passed on."""
        mapping, parameters = self.mapping, self.operation.parameters or ()
        usable = [p for p in parameters if p.name not in (_ONLY_A_LABEL, *mapping.ignore)]
        renamed = {
            p.name: mapping.rename.get(p.name, p.name) for p in usable if p.name not in mapping.without
        }
        positional = list(mapping.args or ())
        if mapping.kind == "call":
            if mapping.args is None:
                leading = (p.name for p in usable if p.required or p.variadic)
                positional = [name for name in leading if name in renamed and name not in mapping.rename]
            accepted = {
                to for name, to in renamed.items() if name not in _PLACEMENT or name in mapping.rename
            }
        else:
            accepted = set(inspect.signature(self.function).parameters)
        keywords = {name: to for name, to in renamed.items() if to in accepted and name not in positional}
        return positional, keywords, [p.name for p in usable if p.name not in (*positional, *keywords)]

    def check(self, given: dict[str, Any]) -> None:
        """Refuse an argument that the mapping would drop."""
        assert self.signature is not None
        for name in self._plan[2]:
            parameter = self.signature.parameters[name]
            if name in given and (parameter.required or given[name] != parameter.default):
                raise Unsupported(f"the mapping of {self.operation.name} cannot honour the argument {name}")

    def call_mapped(self, values: dict[str, Any]) -> Any:
        assert self.signature is not None
        positional, keywords, _ = self._plan
        args: list[Any] = []
        for name in positional:
            args += values[name] if self.signature.parameters[name].variadic else [values[name]]
        kwargs = {to: values[name] for name, to in keywords.items()}
        if self.mapping.kind == "call":  # Frameworks seldom take None for an argument that is left out.
            kwargs = {keyword: value for keyword, value in kwargs.items() if value is not None}
        return self.function(*args, **kwargs, **self.mapping.fixed)
