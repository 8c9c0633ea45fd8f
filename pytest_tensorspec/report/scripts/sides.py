"""The script of a call that fails on one side, or whose results differ from the other side's."""

from __future__ import annotations

from dataclasses import astuple

from framework_workers.datagen.storage import decode
from framework_workers.execute.replies import Probe
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.explore.space import LITERAL
from pytest_tensorspec.judge.problems import HoldsNaN, OtherAliases
from pytest_tensorspec.report.scripts.dialects import array
from pytest_tensorspec.report.scripts.inlining import NoScript
from pytest_tensorspec.report.scripts.parts import RAN_TO_ITS_END, Kept, Parts, kept
from pytest_tensorspec.runtime.worker_run import WorkerRun


def against_other_side(parts: Parts, run: WorkerRun) -> list[str]:
    side = parts.side
    ours, theirs, unviewed = (
        kept(run, run.reply(whose, probe)) if whose in run.sides else {}
        for whose, probe in ((side, Probe.PLAIN), (side.other, Probe.PLAIN), (side, Probe.UNVIEWED))
    )
    lines = [*parts.call(), *parts.tensors(), *parts.as_inputs()]
    if (compiled := parts.compiled("call")) != "call":
        lines.append(f"call = {compiled}")
    lines += parts.results(unviewed)
    if parts.failed is None:
        return [*lines, *filter(None, [parts.dialect.wait]), RAN_TO_ITS_END]
    if isinstance(problem := parts.failed.problem, OtherAliases):
        return lines + _check_memory(parts, problem)
    if isinstance(problem, HoldsNaN):
        holder, name = parts.holder
        return [*lines, f"actual = to_numpy({holder}[{name!r}])", "assert not np.isnan(actual).any(), actual"]
    return lines + _check_tensor(parts, ours.get(parts.failed_name), theirs.get(parts.failed_name))


def _check_memory(parts: Parts, problem: OtherAliases) -> list[str]:
    name = parts.failed_name.removesuffix(".memory")
    of_target, of_reference = astuple(problem)
    right = of_reference if parts.side is TARGET else of_target
    expected = [str(variable) for each, variable in parts.variables.items() if each.name in right]
    shares = parts.dialect.shares_memory.format(f"results[{name!r}]", "tensor")
    return [
        f"actual = [name for name, tensor in inputs.items() if {shares}]",
        f"assert actual == {expected}, f'{name} shares memory with {{actual}}'",
    ]


def _check_tensor(parts: Parts, ours: Kept | None, theirs: Kept | None) -> list[str]:
    holder, name = parts.holder
    if changed := parts.changed:  # A side that left it alone has not sent it.
        before = Kept(changed.dtype, changed.spec.shape, decode(changed.stored, changed.dtype))
        ours, theirs = ours or before, theirs or before
    if ours is None or theirs is None:
        return [f"assert {name!r} {'not in' if ours else 'in'} {holder}, list({holder})"]
    if ours.dtype != theirs.dtype:
        return [
            f"actual = str({'inputs' if changed else 'results'}[{name!r}].dtype).rpartition('.')[2]",
            f"assert actual == {theirs.dtype.name!r}, actual",
        ]
    actual = f"actual = to_numpy({holder}[{name!r}])"
    if ours.shape != theirs.shape or ours.values is None or theirs.values is None:
        return [
            actual,
            f"assert actual.shape == {theirs.shape}, f'the shape is {{actual.shape}}, not {theirs.shape}'",
        ]
    if theirs.values.size > LITERAL:
        raise NoScript(f"its result has more than {LITERAL} elements")
    values = [f"# It gave {array(ours.values)}", f"expected = {array(theirs.values)}"]
    return [actual, *values, *parts.comparison(theirs)]
