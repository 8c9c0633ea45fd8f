"""Takes a kernel, its reference and their arguments to a record."""

from __future__ import annotations

import contextlib
import functools
import importlib
import warnings
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.execute.allocator import filled_memory
from framework_workers.inprocess import GUESTS, Guest
from framework_workers.inprocess.held import Held, held_by, pair_up
from framework_workers.inprocess.responder import Interrupted, Subject
from framework_workers.spec import Device, TensorspecError
from framework_workers.spec.errors import unknown
from framework_workers.spec.nests import leaves
from pytest_tensorspec.baselines.recheck import Recheck
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.render import case_id, render_case
from pytest_tensorspec.catalog.entry import ENTRY_KEYS, Op, build_op
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import REFERENCE, TARGET, Side, Sides
from pytest_tensorspec.config.tables import check_table
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.explore.explorer import explore
from pytest_tensorspec.judge.verdicts import Status
from pytest_tensorspec.kernels.arguments import Arguments
from pytest_tensorspec.kernels.runner import KernelRunner
from pytest_tensorspec.report.recording import (
    explored_record,
    finding_record,
    rechecked_record,
    result_record,
)
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.wording import Wording
from pytest_tensorspec.runtime.jobs import Job, Result

_NAMES = {TARGET: "kernel", REFERENCE: "reference"}
_DESCRIBING = (
    *("mutates", "dtypes", "choices", "undefined", "constant_outputs"),
    *("elementwise", "exact", "cancels", "interpolates", "rounds_early", "ties"),
)
"""The keys of a catalog's entry that a test may give. The others say how the op is called, or name code."""
_NOT_SHARED = "only the reference holds a tensor of that name and those values"
_NOT_A_LEAF = "it is the result of other ops, or the kernel's copy of it is frozen"
_NOT_PLAIN = "it is passed as it is, and is no plain tensor or there is no reference"


@dataclass(frozen=True, slots=True)
class Comparand:
    """All that a test says about what is to be checked."""

    name: str
    functions: dict[Side, Callable[..., Any]]
    arguments: Arguments
    framework: str
    device: str
    entry: dict[str, Any]
    """Keys of a catalog's entry, such as `mutates`."""


class KernelCheck:
    """One kernel, ready to be run. It is of use only inside `ready`."""

    def __init__(
        self,
        what: Comparand,
        settings: Settings,
        guest: Guest,
        place: tuple[Path | None, int | None],
        interruptions: tuple[type[Exception], ...],
    ) -> None:
        case, (file, line) = what.arguments.case(what.name), place
        trainable = {
            name: value
            for name, value in what.arguments.as_they_are.items()
            if any(guest.is_tensor(each) and guest.is_trainable(each) for each in leaves(value))
        }
        wants_gradients = bool(trainable) or any(spec.need_grad for spec in case.tensors)
        if wants_gradients and not guest.has_gradients:
            raise TensorspecError(f"{what.framework} has no gradients, so no tensor can have need_grad=True")
        device, is_numbered = Device.parse(what.device), what.device.startswith("cuda:")
        target = Target("", what.framework, device, is_numbered, staged=False)
        sides = Sides(*(replace(target, name=_NAMES[side]) for side in what.functions))
        self.job = Job(Entry(case_id(case), case.op, render_case(case), line, case), sides, file)
        op = _op(what, gradient=wants_gradients)
        held = {
            side: held_by(guest, {"": function, **what.arguments.as_they_are})
            for side, function in what.functions.items()
        }
        generated = what.arguments.given.keys() - what.arguments.as_they_are.keys()
        pair_up(held[TARGET], held.get(REFERENCE, []), generated)
        self._unjudged = _out_of_reach(guest, held.get(REFERENCE, []), trainable) if wants_gradients else {}
        subjects = {
            side: Subject(
                functools.partial(what.arguments.call, function), held[side], bool(trainable), interruptions
            )
            for side, function in what.functions.items()
        }
        self.runner = KernelRunner(settings, guest, op, sides, subjects)
        self.error: Exception | None = None
        """What a side raised, where that decided the verdict."""

    def record(self, variants: int | None) -> Record:
        """With 0 `variants` a failure is only shrunk, and with None it is left as it is."""
        runner, seed = self.runner, self.runner.settings.seed
        if variants is None:
            deciding = runner.run(self.job)
            record = result_record(deciding, seed, ())
        else:
            exploration = explore(runner, self.job, variants)
            findings = [finding_record(each, seed, ()) for each in exploration.findings]
            record = explored_record(result_record(exploration.result, seed, ()), exploration, findings)
            deciding = exploration.findings[0].result if findings else exploration.result
            if deciding.verdict.failure:
                runner.run(deciding.job)  # Only the last case's exception is kept.
        if deciding.verdict.failure and deciding.verdict.side:
            self.error = runner.error_of(deciding.verdict.side)
        record = record.replace(unjudged_gradients=record.unjudged_gradients | self._unjudged)
        return self._with_opcheck(record, deciding)

    def _with_opcheck(self, record: Record, result: Result) -> Record:
        if (found := self.runner.opchecked.get(result.job.entry.id)) is None:
            return record
        status = Status.FAILED if found.broken else Status.LACKING if found.untested else Status.PASSED
        notes = (f"opcheck: {each}" for each in (*found.broken[1:], *found.untested))
        return record.replace(checks=record.checks | {"opcheck": status}, notes=(*record.notes, *notes))

    def timed(self, record: Record) -> Record:
        recheck = Recheck(None, self.runner.settings.regression_threshold_pct, recording=False)
        recheck.run(self.runner, self.job)
        return rechecked_record(record, recheck, Wording(self.job.sides.names))


@contextlib.contextmanager
def ready(
    what: Comparand,
    settings: Settings,
    place: tuple[Path | None, int | None],
    interruptions: tuple[type[Exception], ...],
) -> Generator[KernelCheck]:
    """Meanwhile this process is set up as a worker is. Afterwards it is as it was."""
    device = Device.parse(what.device)
    if settings.require_device_compare and device.kind != "cpu":
        raise TensorspecError("require_device_compare is set, and `check` compares results on the host")
    with contextlib.ExitStack() as stack:
        try:
            guest = stack.enter_context(_guest_class(what.framework).visiting(device))
        except (ImportError, RuntimeError) as error:
            raise TensorspecError(
                f"cannot run framework={what.framework!r} in this process: {error}"
            ) from None
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        stack.enter_context(np.errstate(all="ignore"))
        stack.enter_context(filled_memory())
        check = KernelCheck(what, settings, guest, place, interruptions)
        stack.callback(check.runner.close)
        try:
            yield check
        except Interrupted as interrupted:
            raise interrupted.error from None


def _out_of_reach(guest: Guest, of_reference: Sequence[Held], trainable: dict[str, Any]) -> dict[str, str]:
    """The gradients that cannot be compared, and why. `trainable` are the arguments that ask for some."""
    reasons = {
        f"grad.{each.name}": _NOT_SHARED if each.stored is None else _NOT_A_LEAF
        for each in of_reference
        if guest.is_trainable(each.tensor) and (each.stored is None or not each.is_trainable)
    }
    known = {id(each.tensor) for each in of_reference}
    for name, value in trainable.items():
        tensors = filter(guest.is_tensor, leaves(value))
        if any(guest.is_trainable(each) and id(each) not in known for each in tensors):
            reasons[f"grad.{name}"] = _NOT_PLAIN
    return reasons


def _guest_class(framework: str) -> type[Guest]:
    if framework not in GUESTS:
        raise TensorspecError(
            f"{unknown('framework', str(framework), GUESTS)} (there are {', '.join(GUESTS)})"
        )
    module, _, name = GUESTS[framework].partition(":")
    return getattr(importlib.import_module(module), name)


def _op(what: Comparand, *, gradient: bool) -> Op:
    """As a user's entry in a catalog would describe it. Exploring asks for gradients only if the test does."""
    arguments = what.arguments
    keywords: Sequence[str] = ["*", *arguments.keywords] if arguments.keywords else []
    entry = {
        "params": ", ".join([*arguments.positional, *keywords]),
        "on": {_NAMES[side]: {"adapter": f"{_NAMES[side]}.{what.name}"} for side in what.functions},
        "gradient": gradient,
        **what.entry,
    }
    where = f"the check of {what.name}({entry['params']})"
    check_table(what.entry, {key: ENTRY_KEYS[key] for key in _DESCRIBING}, where)
    op = build_op(what.name, entry, where, built_in=False, in_paddle=False, inplace=False)
    return replace(op, choices={**op.choices, **{name: [] for name in arguments.as_they_are}})
