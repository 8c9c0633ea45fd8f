"""A call that does no arithmetic, made before any case. If it fails, every case would."""

from __future__ import annotations

from typing import Any

from framework_workers.backends import Backend
from framework_workers.execute.call import Call, CallFailed
from framework_workers.execute.mappings import Callee
from framework_workers.execute.replies import Failure
from framework_workers.spec import Tensor
from framework_workers.spec.operation import Mapping, MappingKind, Operation
from framework_workers.spec.signature import Parameter


def unchanged(x: Any) -> Any:
    return x


def rehearse(backend: Backend) -> Failure | None:
    """Make a tensor, pass it through the framework's mode, differentiate that, and read both back."""
    operation = Operation("rehearsal", Mapping(MappingKind.CALL, f"{__name__}.unchanged"), (Parameter("x"),))
    x = Tensor.float32((2,)).state(need_grad=True)
    try:
        results = Call(Callee(operation, backend), [x], {}, "rehearsal").run()
    except CallFailed as failed:
        return failed.failure
    for value in results.values.values():
        value.stored(backend)
    return results.failure
