"""`tensorspec setup` and `doctor`."""

from __future__ import annotations

import contextlib
import itertools
from dataclasses import replace
from typing import Annotated

import typer

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.config.settings import Settings, load_settings
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.config.targets import BACKENDS, Target
from pytest_tensorspec.judge.verdicts import Outcome, Route
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import inert
from pytest_tensorspec.runtime.environments import StartupError, find_interpreter
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner

Specs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SPEC]...", help="By default, all frameworks and configured targets."),
]
_SMALL_CASE = "abs(Tensor.float32((4,)).state(need_grad=True))"


def _targets(specs: list[str] | None, settings: Settings) -> list[Target]:
    return [settings.target(spec) for spec in specs or dict.fromkeys([*BACKENDS, *settings.tables])]


def setup(specs: Specs = None) -> None:
    """Build the venvs that are missing, even where test runs are forbidden to."""
    settings = replace(load_settings(), install=True)
    for target in _targets(specs, settings):
        interpreter = find_interpreter(target, settings, tell)
        print(f"{target.label}: {interpreter.path} ({interpreter.origin})")


def doctor(specs: Specs = None) -> None:
    """Start each worker, run a small case in it, and report versions and devices.

    Between targets on a GPU, it also tries a real round trip through CUDA IPC.
    """
    settings = load_settings(require_device_compare=True)  # Or the small case would not go through IPC.
    targets = _targets(specs, settings)
    with contextlib.closing(Runner(settings, tell)) as runner:
        working = [target for target in targets if _examine(runner, target)]
        on_gpu = [target for target in working if target.device.kind == "cuda"]
        pairs = list(itertools.combinations(on_gpu, 2)) or [(target, target) for target in on_gpu]
        connected = [_round_trip(runner, *pair) for pair in pairs]
    if not on_gpu:
        print(
            "CUDA IPC: not tried; name targets on a GPU, as in: tensorspec doctor torch,device=cuda jax,device=cuda"
        )
    raise typer.Exit(0 if working == targets and all(connected) else 1)


def _try(runner: Runner, sides: Sides) -> Record:
    return result_record(runner.run(Job(read_entry(_SMALL_CASE), sides)), runner.settings.seed, ())


def _examine(runner: Runner, target: Target) -> bool:
    try:
        worker = runner.pool.worker(target)
        worker.connect()
        record = _try(runner, Sides(target))
    except StartupError as error:
        print(inert(f"{target.label}: FAILED: {error}"))
        return False
    info, interpreter = dict(worker.info), worker.supervisor.interpreter
    state = f"FAILED: {record.reason}" if record.outcome.fails else "ok"
    print(inert(f"{target.label}: {target.framework} {info.pop('version')} on {info.pop('device')}: {state}"))
    print(f"  {interpreter.path} ({interpreter.origin})")
    print("  " + ", ".join(f"{key} {value}" for key, value in info.items() if key != "pid"))
    return not record.outcome.fails


def _round_trip(runner: Runner, first: Target, second: Target) -> bool:
    record = _try(runner, Sides(first, second))
    works = record.outcome is Outcome.PASSED and record.route not in ("", Route.HOST)
    told = f"{record.route if works else 'FAILED'}: {record.reason or record.route_reason}"
    print(inert(f"CUDA IPC between {first.label} and {second.label}: {told}"))
    return works
