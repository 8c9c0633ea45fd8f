"""A program as an `Op`, so that it is run and judged as any call is."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from framework_workers.spec.operation import Cancellation, Mapping, MappingKind, Operation, Traits
from framework_workers.spec.program import ASSIGN, Apply, Program
from framework_workers.spec.signature import BindError
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.names import own_name
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.config.targets import EXACT

OpCalled = Callable[[str, Sequence[Any], dict[str, Any]], Op]
_ONE_ANSWER_IN_A_FRAMEWORK = (
    "arithmetic",
    "indexing",
    "manipulation",
    "pooling",
    "reduction",
    "resampling",
    "sorting",
)
"""The families whose views only allow for ties and conventions. Those of others have random or unwritten results."""


@dataclass(frozen=True, slots=True)
class ProgramOp(Op):
    program: Program | None = None
    called: dict[str, Op] = field(default_factory=dict)
    op_called: OpCalled | None = field(default=None, repr=False, compare=False)
    """Finds the op of a step, once its arguments are known."""
    writes: bool = False
    """Whether a step works in place."""

    @property
    def key(self) -> str:
        return hashlib.blake2b(repr((self.program, self.mutates)).encode(), digest_size=12).hexdigest()

    def mapping(self, target: str, framework: str) -> Mapping:
        why = self.why_unmapped(target, framework)
        return Mapping(MappingKind.UNSUPPORTED, why) if why else Mapping(MappingKind.NATIVE, self.name)

    def why_unmapped(self, target: str, framework: str) -> str | None:
        if framework == EXACT:
            return "a program's steps round their results, so it has no one right answer"
        for op in self.called.values():
            if op.view and not _has_one_answer(op.view):
                return f"{op.name} has several right answers, so it cannot be a step of a program"
        return next(filter(None, (op.why_unmapped(target, framework) for op in self.called.values())), None)

    def is_composed(self, target: str, framework: str) -> bool:
        return any(op.is_composed(target, framework) for op in self.called.values())

    def runs_users_code(self, target: str, framework: str) -> bool:
        return any(op.runs_users_code(target, framework) for op in self.called.values())

    def operation(self, target: str, framework: str) -> Operation:
        if (target, framework) not in self._operations:
            self._operations[target, framework] = Operation(
                self.key,
                self.mapping(target, framework),
                mutates=self.mutates,
                traits=self.traits,
                program=self.program,
                called={name: op.operation(target, framework) for name, op in self.called.items()},
            )
        return self._operations[target, framework]


def _has_one_answer(view: str) -> bool:
    return view.startswith((*_ONE_ANSWER_IN_A_FRAMEWORK, "shared.selection"))


def program_op(case: Case, find_op: Callable[[str], Op], op_called: OpCalled) -> ProgramOp:
    """Raises CaseError where a step's op is unknown, or its arguments do not bind."""
    assert case.program is not None
    calls = case.program.calls
    called = {call.op: find_op(call.op) for call in calls if not call.is_operator}
    for call in calls:
        if call.op in called and (signature := called[call.op].signature):
            try:
                signature.bind(call.args, dict(call.kwargs))
            except BindError as error:
                raise CaseError(f"{call.op} {error}") from None
    writes = any(works_in_place(call, called.get(call.op)) for call in calls)
    if not writes:  # Which results are views of their inputs is each framework's own affair.
        called |= _bound_steps(calls, op_called)
    traits = [op.traits for op in called.values()]
    return ProgramOp(
        case.op,
        # A framework lets no step write into a tensor that wants a gradient, so the steps get a copy.
        mutates=tuple(name for name, spec in case.kwargs if writes and spec.need_grad),
        traits=Traits(
            cancels=(Cancellation(),) if any(each.cancels for each in traits) else (),
            interpolates=any(each.interpolates for each in traits),
            rounds_early=len({spec.dtype for spec in case.tensors if spec.dtype.inexact}) > 1,
        ),
        program=case.program,
        called=called,
        op_called=op_called,
        writes=writes,
    )


def _bound_steps(calls: list[Apply], op_called: OpCalled) -> dict[str, Op]:
    """The ops of those names that every call uses in the same form, and that can be steps."""
    forms: dict[str, dict[str, Op]] = {}
    for call in calls:
        if not call.is_operator:
            op = op_called(call.op, call.args, dict(call.kwargs))
            forms.setdefault(call.op, {})[op.key] = op
    single = (op for found in forms.values() if len(found) == 1 for op in found.values())
    return {op.name: op for op in single if not op.view or _has_one_answer(op.view)}


def works_in_place(call: Apply, op: Op | None) -> bool:
    name = own_name(call.op)
    by_name = (name.endswith("_") and not name.endswith("__")) or name.startswith(("__setitem", "__i"))
    keywords = dict(call.kwargs)
    return (
        call.op == ASSIGN or by_name or "out" in keywords or "inplace" in keywords or bool(op and op.mutates)
    )
