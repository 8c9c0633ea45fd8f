"""`--tscase-dump`: saves a case's inputs, and each side's results."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from framework_workers.datagen import cotangent
from framework_workers.datagen.storage import decode
from framework_workers.execute.inputs import materialise, name_as_written, name_inputs
from framework_workers.execute.replies import TensorKind
from framework_workers.spec.signature import Signature
from pytest_tensorspec.config.sides import COMPARED, TARGET
from pytest_tensorspec.runtime.worker_run import WorkerRun


def dump(folder: Path, run: WorkerRun) -> None:
    """Write `inputs.npz`, `target.npz` and `reference.npz` into a folder that is named as the case's item is."""
    folder /= f"{run.turn.job.entry.id}[{run.targets[TARGET].label}]"
    folder.mkdir(parents=True, exist_ok=True)
    saved: dict[str, dict[str, Any]] = {"inputs": _inputs(run) | _cotangents(run)}
    for side in COMPARED:
        (folder / f"{side}.npz").unlink(missing_ok=True)  # An earlier run's must not pass for this one's.
        if side in run.sides and (outputs := run.reply(side).outputs):
            saved[side] = {each.name: run.values(each) for each in outputs if each.compare.has_data}
    for name, arrays in saved.items():
        np.savez(folder / f"{name}.npz", **arrays)


def _inputs(run: WorkerRun) -> dict[str, np.ndarray]:
    """Generated here again, and named, as a worker does it."""
    args, kwargs, inputs = materialise(run.case.args, dict(run.case.kwargs), run.key)
    for name, value in (run.op.signature or Signature.accepting(args, kwargs)).bind(args, kwargs).items():
        name_inputs(name, value)
    target = run.targets[TARGET]
    if run.op.operation(target.name, target.framework).vocabulary:
        name_as_written(args, kwargs)
    return {each.name: decode(each.stored, each.dtype) for each in inputs}


def _cotangents(run: WorkerRun) -> dict[str, np.ndarray]:
    """What the backward pass began from. A view chooses its own, which the plugin never sees."""
    outputs = run.reply(TARGET).outputs
    if run.op.view or not any(each.is_gradient for each in outputs):
        return {}
    return {
        f"cotangent.{each.name}": decode(
            cotangent(each.dtype, each.shape, f"{run.key}/{each.name}"), each.dtype
        )
        for each in outputs
        if each.kind is TensorKind.OUTPUT and each.dtype.inexact and each.name not in run.op.constant_outputs
    }
