"""What each op's parameters are, which inputs are valid for it, and how each framework computes it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from framework_workers.spec.errors import unknown
from framework_workers.spec.operation import Mapping, MappingKind
from framework_workers.spec.signature import BindError
from pytest_tensorspec.cases.model import Case, CaseError, UnknownOp
from pytest_tensorspec.catalog.bindings import Binding, bindings_of, framework_of
from pytest_tensorspec.catalog.bound import BoundOp, bound_op
from pytest_tensorspec.catalog.definitions import Definition, paddle_operations, read_definitions
from pytest_tensorspec.catalog.domains import check_domains, with_domains
from pytest_tensorspec.catalog.entry import Op, build_op, paddle_call
from pytest_tensorspec.catalog.exploring import exploring_for
from pytest_tensorspec.catalog.families import family_files
from pytest_tensorspec.catalog.paddle_names import COMPAT, CUSTOM_OP, KERNEL, check_kernel, has_backward
from pytest_tensorspec.catalog.programs import program_op
from pytest_tensorspec.catalog.undefined import Undefined
from pytest_tensorspec.config.tables import ConfigError


class Origin(NamedTuple):
    """Where an op is defined."""

    family: str
    """Empty for a user's entry."""
    entry: str


class Catalog:
    """The built-in families, then the user's files, whose entries add to ours or replace them."""

    def __init__(self, user_files: Sequence[Path] = (), *, built_in: bool = True) -> None:
        self._entries: dict[str, Definition] = {}
        """By each of their names."""
        self._ops: dict[str, Op] = {}
        for family, path in family_files().items() if built_in else ():
            for entry, names in read_definitions(path, family, {}):
                for name in names:
                    if name in self._entries:
                        raise ConfigError(
                            f"{entry.where} defines {name} again, after {self._entries[name].where}"
                        )
                    self._entries[name] = entry
        self._built_in = dict(self._entries)
        self._forms: dict[str, list[BoundOp]] = {}
        self._family_of_entry = {each.name: each.family for each in self._entries.values()}
        """Of the built-in entries, including those that a user's entry replaces."""
        self.user_definitions: list[Definition] = []
        """Including templates, and entries that a later one replaces."""
        for path in user_files:
            for entry, names in read_definitions(path, "", self._entries):
                self.user_definitions.append(entry)
                for name in names:
                    self._entries[name] = entry
                    self._ops.pop(name, None)
                    check_domains(
                        self.op(name), entry.where
                    )  # A user's entry is checked before any case runs.

    def definition(self, name: str) -> Definition | None:
        return self._entries.get(name)

    def names(self) -> list[str]:
        return sorted(self._entries)

    def op(self, name: str) -> Op:
        """Raises CaseError for a name that is no op."""
        if name not in self._ops:
            self._ops[name] = self._build(name)
        return self._ops[name]

    def _build(self, name: str) -> Op:
        in_paddle = name in paddle_operations()
        if name in self._entries:
            entry = self._entries[name]
            built_in, inplace = bool(entry.family), in_paddle and name in entry.inplace_names
            op = build_op(
                name, entry.table, entry.where, built_in=built_in, in_paddle=in_paddle, inplace=inplace
            )
            return replace(op, defined_as=entry.defined_as)
        if in_paddle:
            return Op(name, mappings={"paddle": paddle_call(name)})
        if (framework := framework_of(name)) != "paddle":  # The worker decides whether it may be called.
            native = Mapping(MappingKind.NATIVE, name)
            return Op(name, mappings={framework: native, "*": self._only_native(name)})
        if name.startswith(KERNEL):
            check_kernel(name)
        elif name not in COMPAT:
            raise UnknownOp(unknown("op", name, {*self._entries, *paddle_operations(), *COMPAT}))
        mappings = {"paddle": paddle_call(name), "*": self._only_native(name)}
        return Op(name, mappings=mappings, gradient=has_backward(name))

    def _only_native(self, name: str) -> Mapping:
        """What the other frameworks have for a call that fits no binding."""
        forms = " or ".join(f"({each.written})" for each in self.forms(name))
        what = f"binds to the catalog only as {forms}" if forms else "is a native call"
        if name == CUSTOM_OP:
            what = "runs a custom op, which a build lacks until paddle_custom_ops names its module"
        return Mapping(MappingKind.UNSUPPORTED, f"{name} {what}, so every side must be {framework_of(name)}")

    def forms(self, name: str) -> list[BoundOp]:
        """The ways in which a framework's own function binds to our ops. There are none for an op's own name."""
        if name not in self._forms:
            is_free = name not in self._entries
            found = [
                self._bound(name, str(at), each)
                for at, each in enumerate(bindings_of(name) if is_free else ())
            ]
            self._forms[name] = [each for each in found if each]
        return self._forms[name]

    def _bound(self, name: str, form: str, binding: Binding) -> BoundOp | None:
        """None where a user's entry has replaced the op with one of other parameters."""
        if binding.op == "":
            return bound_op(name, form, binding, None, {})
        meant = binding.op or next((each for each in binding.namesakes if each in self._built_in), "")
        if meant not in self._built_in:
            raise ConfigError(f"{binding.where}: {unknown('op', meant or binding.name, self._built_in)}")
        entry = self._entries[meant]
        if entry.table["params"] != self._built_in[meant].table["params"]:
            return None
        return bound_op(name, form, binding, self.op(meant), entry.table)

    def op_called(self, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Op:
        """A framework's own call is the first of its forms that it fits. If it fits none, it is a native call."""
        for form in self.forms(name):
            if (given := form.fit(args, kwargs)) is not None:
                if given.get("inplace") is True:
                    return self._bound(name, f"{form.form}_", replace(form.binding, in_place=True)) or form
                return form
        return self.op(name)

    def origin(self, name: str) -> Origin:
        """The family and the entry that define an op. Both are empty for a native call."""
        entry = self._entries.get(name)
        return Origin(entry.family, entry.name) if entry else Origin("", "")

    def kernel(self, op: Op) -> str:
        """The name that a function shares with its method, its in-place form, its aliases and its other ranks."""
        entry = self._entries.get(op.meaning)
        if entry is None:
            return re.sub(r"(?<=[a-z\d])_$", "", op.name.replace("torch.Tensor.", "torch."))
        while entry.base and not entry.base.is_template and set(entry.written) <= {"like", "params"}:
            entry = entry.base
        return re.sub(r"_?[123]d$", "", entry.name) if entry.family else entry.name

    def undefined(self, op: Op) -> list[Undefined]:
        """The rules for inputs that exploring avoids: the entry's own, those that ops share, and its family's."""
        family, entry = self.origin(op.meaning)
        exploring = exploring_for(self._family_of_entry.get(entry))
        shared = exploring.undefined(entry, built_in=bool(family), elementwise=op.traits.elementwise)
        return [*op.undefined, *shared]

    def choices(self, op: Op) -> dict[str, list[Any]]:
        """The values that exploring tries, by parameter. The entry's own win over all others."""
        family, entry = self.origin(op.meaning)
        return (
            exploring_for(self._family_of_entry.get(entry)).choices(entry, built_in=bool(family)) | op.choices
        )

    def op_of(self, case: Case) -> Op:
        if case.program:
            return program_op(case, self.op, self.op_called)
        return self.op_called(case.op, case.args, dict(case.kwargs))

    def check(self, case: Case) -> Op:
        """The case's op. Raises CaseError where there is none, or the arguments do not bind."""
        op = self.op_of(case)
        if op.signature is not None:
            try:
                op.signature.bind(case.args, dict(case.kwargs))
            except BindError as error:
                raise CaseError(f"{case.op} {error}", len(case.op) + 1) from None
        return op

    def complete(self, case: Case) -> Case:
        """The checked case. A traced one gets its op's input domains, so that its text decides its data."""
        op = self.check(case)
        return with_domains(case, op) if case.traced else case
