"""Writes one op's call, or a program's steps, as Python for one framework."""

from __future__ import annotations

import keyword
import re
from collections.abc import Mapping as ByKey
from collections.abc import Sequence
from typing import Any

import numpy as np

from framework_workers.execute.arguments import Preparer
from framework_workers.execute.inputs import Input
from framework_workers.ops import lookup
from framework_workers.spec import DType, TensorSpec
from framework_workers.spec.nests import leaves, map_leaves
from framework_workers.spec.operation import Mapping, MappingKind
from framework_workers.spec.program import ASSIGN, Apply, Name, Program, Slot, Step, is_computed
from framework_workers.spec.signature import Signature
from pytest_tensorspec.cases.render import render_program
from pytest_tensorspec.catalog.bound import BoundOp
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.programs import ProgramOp
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.report.scripts.dialects import DIALECTS, Code, literal
from pytest_tensorspec.report.scripts.inlining import Inliner, NoScript

_PLACEMENT = ("out", "device", "requires_grad", "pin_memory")


def written(function: str, args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    keywords = [
        f"**{literal({name: value})}" if keyword.iskeyword(name) else f"{name}={literal(value)}"
        for name, value in kwargs.items()
    ]
    return f"{function}({', '.join([*map(literal, args), *keywords])})"


class CallWriter:
    def __init__(self, target: Target, inliner: Inliner, precision: DType | None = None) -> None:
        """`precision` is the least that a dtype among the arguments may have."""
        self.target, self.inliner, self.dialect = target, inliner, DIALECTS[target.framework]
        self._precision = precision

    def is_native(self, op: Op) -> bool:
        return op.mapping(self.target.name, self.target.framework).kind is MappingKind.NATIVE

    def call(
        self, op: Op, args: Sequence[Any], kwargs: dict[str, Any], variables: dict[Input, Code]
    ) -> tuple[str, str | None]:
        """The expression, and for an op that gives back the argument that it changes, that argument."""
        mapping, native = op.mapping(self.target.name, self.target.framework), self.is_native(op)
        signature = op.signature or Signature.accepting(args, kwargs)
        preparer, settled = self._settled(op, signature, signature.bind(args, kwargs))
        values = preparer.tensors(settled, variables)
        if mapping.kind is MappingKind.BOUND:
            return self._bound(op, mapping, values), None
        if native:
            self._import_for(mapping.name)
            text = written(mapping.name, *signature.unbind(values, args, kwargs))
        else:
            text = self._mapped(mapping, signature, values)
        return text, literal(values[op.mutates[0]]) if op.returns_mutated else None

    def sources(self, op: Op, signature: Signature, given: dict[str, Any]) -> list[Input]:
        """The inputs that reach the framework as tensors, in the order in which a worker has them."""
        settled = given if isinstance(op, ProgramOp) else self._settled(op, signature, given)[1]
        return [leaf for leaf in leaves(list(settled.values())) if type(leaf) is Input]

    def _settled(
        self, op: Op, signature: Signature, given: dict[str, Any]
    ) -> tuple[Preparer, dict[str, Any]]:
        native = self.is_native(op)
        preparer = Preparer(self.dialect, signature, native=native, precision=self._precision)  # ty: ignore[invalid-argument-type]
        return preparer, preparer.constants(given if native else signature.with_defaults(given))

    def _bound(self, op: Op, mapping: Mapping, values: dict[str, Any]) -> str:
        """The call of the catalog's op, where that takes the arguments as they are."""
        meant = op.op if isinstance(op, BoundOp) else None
        if mapping.name or op.mutates or not (meant and meant.signature):
            raise NoScript(f"{op.name} reaches {self.target.framework} through a translation")
        given = {
            name: values[name]
            for name, parameter in meant.signature.parameters.items()
            if name not in mapping.ignore and (parameter.required or values[name] != parameter.default)
        }
        args = []
        for name, parameter in meant.signature.parameters.items():
            if name in given and (parameter.required or parameter.variadic):
                args += given.pop(name) if parameter.variadic else [given.pop(name)]
        return self.call(meant, args, given, {})[0]

    def _import_for(self, function: str) -> None:
        submodule = re.match(r"jax\.(scipy\.\w+|\w+)(?=\.)", function)
        self.inliner.imports[f"import {submodule[0] if submodule else function.partition('.')[0]}"] = None

    def _mapped(self, mapping: Mapping, signature: Signature, values: dict[str, Any]) -> str:
        """As `mappings.Callee` makes the call."""
        parameters = signature.parameters
        usable = [name for name in parameters if name not in ("name", *mapping.ignore, *mapping.without)]
        positional, args = list(mapping.args or ()), []
        if mapping.kind is MappingKind.CALL:
            function = mapping.name
            self._import_for(function)
            if mapping.args is None:
                leading = (name for name in usable if parameters[name].required or parameters[name].variadic)
                positional = [name for name in leading if name not in mapping.rename]
            named = [
                n for n in usable if (n not in _PLACEMENT or n in mapping.rename) and values[n] is not None
            ]
        else:
            backend = f"framework_workers.backends.{self.target.framework}"
            home = (
                lookup.adapters_of(self.target.framework)
                if mapping.kind is MappingKind.ADAPTER
                else lookup.FORMULAS
            )
            found = lookup.locate(home, mapping.name)
            accepted, function = self.inliner.parameters(*found), self.inliner.add(*found)
            named = [name for name in usable if mapping.rename.get(name, name) in accepted]
            if mapping.kind is MappingKind.FORMULA:
                own = self.dialect.namespace
                args = [
                    Code(f"{self.inliner.add(f'{backend}.namespace', own)}()" if own else self.dialect.module)
                ]
        for name in positional:
            args += values[name] if parameters[name].variadic else [values[name]]
        kwargs = {mapping.rename.get(name, name): values[name] for name in named if name not in positional}
        return written(function, args, kwargs | mapping.fixed)


class ProgramWriter:
    def __init__(self, calls: CallWriter, op: ProgramOp, variables: ByKey[Input, Code]) -> None:
        assert op.program is not None
        self._calls, self._op, self._steps = calls, op, op.program.steps
        self._inputs = {each.name: code for each, code in variables.items()}
        self._dtypes = {each.dtype for each in variables}

    def lines(self) -> list[str]:
        """The body of a function of the inputs."""
        lines = []
        for step in self._steps:
            text, is_last = self._text(step.value), step is self._steps[-1]
            if type(step.value) is Apply and step.value.op == ASSIGN:
                lines += [text, *[f"return {self._text(step.value.args[0])}"] * is_last]
            elif is_last:
                lines.append(f"return {text}")
            elif step.name is None:
                lines.append(text)
            elif self._variable(step.name) != text:
                lines.append(f"{self._variable(step.name)} = {text}")
        return lines

    def _variable(self, name: str) -> Code:
        """An input shares the variable of the step that names it, unless an earlier step would overwrite it."""
        first = next(step for step in self._steps if step.name == name)
        return Code(f"{name}_" if name not in self._inputs or first.value == Slot(name) else f"{name}_step")

    def _text(self, expression: Any) -> Code:
        """Operators and subscripts are written in a case as they are in Python."""
        return Code(render_program(Program((Step(None, map_leaves(self._leaf, expression)),)), {}))

    def _leaf(self, leaf: Any) -> Any:
        if type(leaf) is Slot:
            return self._inputs[leaf.name]
        if type(leaf) is Name:
            return self._variable(leaf.name)
        if type(leaf) is not Apply:
            return leaf
        return Apply(leaf.op, map_leaves(self._leaf, leaf.args)) if leaf.is_operator else self._call(leaf)

    def _call(self, call: Apply) -> Code:
        op, variables = self._op.called[call.op], {}
        is_native = self._calls.is_native(op)
        if not is_native:
            self._check_mapped(op, call)

        def operand(leaf: Any) -> Any:
            if not is_computed(leaf):
                return leaf
            if is_native:
                return self._text(leaf)
            dtype = self._common_dtype(op)
            stand_in = Input(TensorSpec.of(dtype, (1,)), dtype, np.zeros(1))
            variables[stand_in] = (
                self._text(leaf) if type(leaf) is not Apply else Code(f"({self._text(leaf)})")
            )
            return stand_in

        args, kwargs = map_leaves(operand, (call.args, call.kwargs))
        return Code(self._calls.call(op, args, dict(kwargs), variables)[0])

    def _check_mapped(self, op: Op, call: Apply) -> None:
        assert op.signature is not None
        if op.mutates:
            raise NoScript(f"its step {op.name} works in place through a mapping")
        for name, value in op.signature.bind(call.args, dict(call.kwargs)).items():
            is_number = not {"static", "sizes"}.isdisjoint(op.signature.parameters[name].roles)
            if is_number and any(map(is_computed, leaves(value))):
                raise NoScript(f"the mapping of its step {op.name} needs the values of {name}")

    def _common_dtype(self, op: Op) -> DType:
        """A mapping converts operands by their dtypes, which for a computed one can only be told from the inputs."""
        dtypes = {each for each in self._dtypes if each.inexact} or self._dtypes
        if len(dtypes) != 1:
            raise NoScript(f"the mapping of its step {op.name} depends on dtypes that only a run can tell")
        return next(iter(dtypes))
