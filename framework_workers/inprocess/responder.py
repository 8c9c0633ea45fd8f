"""Answers a worker's requests by calling a function of the test's own."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from framework_workers.execute.call import Call, CallFailed, Prepared
from framework_workers.execute.inputs import Input
from framework_workers.execute.large import Large
from framework_workers.execute.mappings import Callee
from framework_workers.execute.replies import Failure, Probe, Reply, Stage
from framework_workers.inprocess import Guest, Opchecked
from framework_workers.inprocess.held import Held
from framework_workers.process.server import Responder
from framework_workers.spec import TensorSpec
from framework_workers.spec.operation import Operation
from framework_workers.transport.arena import Arena


class Interrupted(BaseException):
    """Carries an exception past the code that would take it for the kernel's failure."""

    def __init__(self, error: Exception) -> None:
        self.error = error


@dataclass(frozen=True, slots=True)
class Subject:
    """What one side calls."""

    call: Callable[[dict[str, Any]], Any]
    """It takes the values of the op's parameters, by name."""
    held: Sequence[Held]
    has_trainable_argument: bool
    """Whether gradients are wanted by a tensor that is passed as it is, whatever the case's specs say."""
    interruptions: tuple[type[Exception], ...]
    """Exceptions that end the test, such as that of leaving the debugger."""


class _Callee(Callee):
    def __init__(self, operation: Operation, guest: Guest, subject: Subject) -> None:
        super().__init__(operation, guest)
        self.subject = subject

    def check(self, given: dict[str, Any]) -> None:
        """No argument is dropped."""

    def call_mapped(self, values: dict[str, Any]) -> Any:
        return self.subject.call(values)


class _Call(Call):
    """Its last inputs are the tensors that both sides hold. The subject reads those where it keeps them."""

    def __init__(
        self, callee: _Callee, args: Sequence[Any], kwargs: dict[str, Any], key: str, probe: Probe
    ) -> None:
        super().__init__(callee, args, kwargs, key)
        self._subject, self._shared = callee.subject, dict[Input, Held]()
        self.error: Exception | None = None
        is_asked = self._subject.has_trainable_argument or any(each.spec.need_grad for each in self.inputs)
        # The derivative checks hand tangents to a function as its arguments, which cannot reach a held tensor.
        differentiates = is_asked and probe is not Probe.DERIVATIVES
        for held in self._subject.held:
            if held.stored is not None:
                spec = TensorSpec.of(held.dtype, held.stored.shape)
                spec = replace(spec, need_grad=differentiates and held.is_trainable)
                self._shared[Input(spec, held.dtype, held.stored, name=held.name, parameter=held.name)] = held
        self.inputs += self._shared

    def _prepare(self) -> Prepared:
        prepared = super()._prepare()
        given = len(prepared.sources)
        return prepared._replace(
            function=lambda *tensors: prepared.function(*tensors[:given]),
            sources=[*prepared.sources, *self._shared],
        )

    def leaves(self, sources: list[Input], wanted: list[Input]) -> list[Any]:
        for held in self._subject.held:
            if held.stored is None:
                held.widen(self.precision)
        return super().leaves(sources, wanted)

    def _leaf(self, source: Input, *, need_grad: bool) -> Any:
        if (held := self._shared.get(source)) is None:
            return super()._leaf(source, need_grad=need_grad)
        return held.filled(source.stored, source.dtype)

    def failure(self, error: Exception, stage: Stage) -> Failure:
        if isinstance(error, self._subject.interruptions):
            raise Interrupted(error)
        self.error = error
        return super().failure(error, stage)


class SubjectResponder(Responder):
    def __init__(self, guest: Guest, arenas: list[Arena], operation: Operation, subject: Subject) -> None:
        super().__init__(guest, arenas)
        self._guest, self._callee = guest, _Callee(operation, guest, subject)
        self._probe = Probe.PLAIN
        self._last_case: _Call | None = None
        """The last call that was run as its case is written."""
        self._is_as_written = False

    @property
    def error(self) -> Exception | None:
        """What the last case raised."""
        return self._last_case.error if self._last_case else None

    def respond(self, action: str, request: dict[str, Any]) -> Reply:
        self._probe = request["probe"]
        self._is_as_written = self._probe is Probe.PLAIN and not request["options"]
        try:
            return super().respond(action, request)
        finally:
            self._restore()

    def make_call(
        self, op: str, args: Sequence[Any], kwargs: dict[str, Any], key: str, large: Large | None = None
    ) -> Call:
        call = _Call(self._callee, args, kwargs, key, self._probe)
        if self._is_as_written:
            self._last_case = call
        return call

    def opcheck(self) -> Opchecked | None:
        """Of the last case, which runs once more."""

        def run() -> None:
            # It has had its verdict, so a failure now would be the fault of watching it.
            with contextlib.suppress(CallFailed):
                if self._last_case:
                    self._last_case.run(gradients=False)

        try:
            return self._guest.opcheck(run)
        finally:
            self._restore()

    def _restore(self) -> None:
        for held in self._callee.subject.held:
            held.restore()
