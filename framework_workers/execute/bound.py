"""Runs a call in torch's or JAX's vocabulary on another framework, through the catalog's op of the same meaning."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from framework_workers.backends import Backend
from framework_workers.execute.arguments import Preparer
from framework_workers.execute.mappings import Callee
from framework_workers.ops import lookup
from framework_workers.spec import Unsupported
from framework_workers.spec.operation import MappingKind, Operation
from framework_workers.spec.signature import Parameter


def callee_for(operation: Operation, backend: Backend) -> Callee:
    return (BoundCallee if operation.mapping.kind is MappingKind.BOUND else Callee)(operation, backend)


class BoundCallee(Callee):
    """The call's parameters have the op's names where they mean the same, so those are simply passed on.

    A translation does the rest. It takes by keyword the parameters that it names, and any of these three:

    - `op` computes the op. Its keywords replace the arguments that would be passed on.
    - `xp` is the backend's namespace.
    - `pull_back(function, tensors, cotangent)` gives the gradient of a function by each of the tensors.
    """

    _op: _Op | None = None
    _wanted: Sequence[str] = ()

    @cached_property
    def function(self) -> Callable[..., Any]:
        if not self.mapping.name:
            return _untranslated
        return lookup.load(lookup.translations_from(self.operation.vocabulary), self.mapping.name)

    def check(self, given: dict[str, Any]) -> None:
        """It also does all that a compiler could not trace, so it comes before any call."""
        assert self.signature is not None
        if not self._wanted:
            self._op = next((_Op(each, self.backend) for each in self.operation.called.values()), None)
            self._wanted = list(inspect.signature(self.function).parameters)
        name = self.operation.name.partition("#")[0]
        honoured = (*self._wanted, *self.mapping.ignore, *(self._op.parameters if self._op else ()))
        for parameter in map(self.signature.parameters.__getitem__, given):
            if parameter.name not in honoured and not _is_default(given[parameter.name], parameter):
                raise Unsupported(f"the binding of {name} cannot honour the argument {parameter.keywords[0]}")
        if "xp" in self._wanted and self.backend.namespace is None:
            raise Unsupported(f"the binding of {name} needs array functions, which this backend lacks")

    def call_mapped(self, values: dict[str, Any]) -> Any:
        passed_on = {name: value for name, value in values.items() if name not in self.mapping.ignore}

        def op(**replaced: Any) -> Any:
            assert self._op is not None
            return self._op.call({**passed_on, **replaced})

        def pull_back(function: Callable[..., Any], tensors: list[Any], cotangent: Any) -> list[Any]:
            return self.backend.pull_back(function, tensors, cotangent, list(values.values()))

        available = {**values, "op": op, "xp": self.backend.namespace, "pull_back": pull_back}
        return self.function(**{name: available[name] for name in self._wanted if name in available})


def _untranslated(op: Callable[[], Any]) -> Any:
    return op()


class _Op:
    """The catalog's op, as a function of the framework's own tensors."""

    def __init__(self, operation: Operation, backend: Backend) -> None:
        self._callee = callee = Callee(operation, backend)
        assert callee.signature is not None
        self.parameters = callee.signature.parameters
        self._preparer = Preparer(backend, callee.signature, native=callee.is_native)
        self._function = callee.function
        if not callee.is_native:
            callee.check({})  # It plans the call now, which a compiler could not trace.

    def call(self, values: dict[str, Any]) -> Any:
        callee, parameters = self._callee, self.parameters
        values = {name: values.get(name, each.default) for name, each in parameters.items()}
        given = {name: values[name] for name in parameters if not _is_default(values[name], parameters[name])}
        if callee.is_native:
            result = self._call_natively(given)
        else:
            callee.check(given)
            settled = self._preparer.constants(values)
            result = callee.call_mapped(self._preparer.tensors(settled, {}))
        mutates = callee.operation.mutates
        return values[mutates[0]] if result is None and mutates else result

    def _call_natively(self, given: dict[str, Any]) -> Any:
        args, kwargs = [], {}
        for name, value in given.items():
            parameter = self.parameters[name]
            if parameter.variadic:
                args += value
            elif parameter.required and not parameter.keyword_only:
                args.append(value)
            else:
                kwargs[name] = value
        return self._function(*args, **kwargs)


def _is_default(value: Any, parameter: Parameter) -> bool:
    """A tensor is never compared, since that would be an op of the framework."""
    is_plain = value is None or value is ... or type(value) in (bool, int, float, str)
    return is_plain and not parameter.required and value == parameter.default
