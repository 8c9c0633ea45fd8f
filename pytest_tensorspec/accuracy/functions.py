"""Functions of one number: which ops are such, and their values and slopes on a target."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from framework_workers.execute.replies import Compare, Failure, FailureKind, Probe, TensorKind
from framework_workers.spec import DType, TensorSpec, TensorspecError
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.config.sides import TARGET, Sides
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.worker import Turn
from pytest_tensorspec.runtime.worker_run import WorkerRun

VALUE, GRADIENT = "value", "gradient"
_TENSOR = "Tensor.float32((1,))"
_MOST_AT_ONCE = 1 << 17


class CannotRun(TensorspecError):
    """The target gives no value of the function in that dtype."""


class _RunToHost(WorkerRun):
    copy_up_to = _MOST_AT_ONCE


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    call: Case
    """It has one tensor, which is swept."""
    op: Op

    def at(self, points: np.ndarray, dtype: DType, *, need_grad: bool) -> Case:
        spec = replace(
            TensorSpec.of(dtype, points.shape), elements=tuple(points.tolist()), need_grad=need_grad
        )
        return self.call.with_tensors(lambda _: spec)

    def line(self, point: float, dtype: DType, quantity: str, length: int) -> str:
        spec = replace(TensorSpec.of(dtype, (length,)), elements=(point,), need_grad=quantity == GRADIENT)
        return render_case(self.call.with_tensors(lambda _: spec))

    def evaluate(self, pool: Pool, target: Target, points: np.ndarray, dtype: DType) -> dict[str, np.ndarray]:
        """The value at each point, and the gradient if the target has one. Raises CannotRun."""
        if why := self.op.why_unmapped(target.name, target.framework):
            raise CannotRun(why)
        sides = Sides(target)
        turn = Turn(0, Job(read_entry(render_case(self.call)), sides))
        case = self.at(points, dtype, need_grad=self.op.gradient)
        run = _RunToHost(case, turn, self.op, 0, sides.by_side, pool.workers(sides), arena=0)
        reply = run.reply(TARGET, Probe.UNIT_COTANGENTS)
        found = {
            GRADIENT if each.is_gradient else VALUE: run.values(each).astype(np.float64)
            for each in reply.outputs
            if each.kind is not TensorKind.INPUT
            and each.compare is Compare.VALUE
            and each.dtype.kind == "float"
        }
        if VALUE not in found:
            raise CannotRun(_why(reply.failure))
        return found


def _why(failure: Failure | None) -> str:
    if failure is None:
        return "its result is no float"
    return (
        "there is no kernel" if failure.kind is FailureKind.NO_KERNEL else failure.message.partition("\n")[0]
    )


def function_of(text: str, catalog: Catalog) -> Function:
    """From a case. Raises CaseError if that is no function of one number."""
    entry = read_entry(text)
    if entry.case is None:
        raise CaseError(*entry.problem or ("",))
    case = catalog.complete(entry.case)
    op = catalog.op_of(case)
    if len(case.tensors) != 1 or not (op.is_pointwise and op.has_definition):
        raise CaseError(f"{text} is not an elementwise function of one tensor that exact defines")
    options = [repr(each) for each in case.args if type(each) is not TensorSpec]
    options += [f"{name}={each!r}" for name, each in case.kwargs if type(each) is not TensorSpec]
    return Function(f"{case.op}({', '.join(options)})" if options else case.op, case, op)


def functions_matching(pattern: re.Pattern[str], catalog: Catalog) -> list[Function]:
    """Those with float results that need no other argument. Of an op's names, the first in the catalog stands."""
    found: dict[str, Function] = {}
    for name in sorted(filter(pattern.search, catalog.names()), key=lambda name: name.startswith("Tensor.")):
        op = catalog.op(name)
        if op.is_pointwise and op.signature and not op.mutates and not op.defined_as.startswith("logic:"):
            required = [each for each in op.signature.parameters.values() if each.required]
            is_users_own = not catalog.origin(name).family
            if len(required) == 1 and op.has_definition and name not in ("imag", "Tensor.imag"):
                found.setdefault(
                    name if is_users_own else op.defined_as, function_of(f"{name}({_TENSOR})", catalog)
                )
    return sorted(found.values(), key=lambda each: each.name)
