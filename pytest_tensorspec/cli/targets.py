"""`tensorspec setup`, `doctor` and `ops`."""

from __future__ import annotations

import contextlib
import re
from dataclasses import replace
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.report.text import inert
from pytest_tensorspec.runtime.environments import StartupError, find_interpreter
from pytest_tensorspec.runtime.runner import Job, Runner
from pytest_tensorspec.runtime.settings import Settings, Sides, load_settings
from pytest_tensorspec.runtime.targets import BACKENDS, Target

Specs = Annotated[
    list[str] | None,
    typer.Argument(metavar="[SPEC]...", help="By default, all frameworks and configured targets."),
]
_PROBE = "abs(Tensor.float32((4,)).state(need_grad=True))"


def _targets(specs: list[str] | None, settings: Settings) -> list[Target]:
    return [settings.target(spec) for spec in specs or dict.fromkeys([*BACKENDS, *settings.tables])]


def setup(specs: Specs = None) -> None:
    """Build the venvs that are missing, even where test runs are forbidden to."""
    settings = replace(load_settings(), install=True)
    for target in _targets(specs, settings):
        interpreter = find_interpreter(target, settings, tell)
        print(f"{target.label}: {interpreter.path} ({interpreter.origin})")


def doctor(specs: Specs = None) -> None:
    """Start each worker, run a small case in it, and report versions and devices."""
    settings, healthy = load_settings(), True
    with contextlib.closing(Runner(settings, tell)) as runner:
        for target in _targets(specs, settings):
            try:
                worker = runner.pool.worker(target)
                worker.connect()
                verdict = runner.run(Job(read_entry(_PROBE), Sides(target))).verdict
            except StartupError as error:
                healthy = False
                print(inert(f"{target.label}: FAILED: {error}"))
                continue
            healthy &= not verdict.outcome.fails
            info, interpreter = dict(worker.info), worker.supervisor.interpreter
            state = f"FAILED: {verdict.reason}" if verdict.outcome.fails else "ok"
            print(
                inert(
                    f"{target.label}: {target.framework} {info.pop('version')} on {info.pop('device')}: {state}"
                )
            )
            print(f"  {interpreter.path} ({interpreter.origin})")
            print("  " + ", ".join(f"{key} {value}" for key, value in info.items() if key != "pid"))
    raise typer.Exit(0 if healthy else 1)


def ops(
    pattern: Annotated[str, typer.Argument(metavar="[REGEX]", help="Only the ops that match.")] = "",
) -> None:
    """List the catalog's ops, and how each framework computes them."""
    catalog = Catalog(load_settings().catalog)
    try:
        names = [name for name in catalog.names() if re.search(pattern, name)]
    except re.error as error:
        raise TensorspecError(f"{pattern!r} is not a regular expression: {error}") from None
    width = max(map(len, names), default=2)
    rows = {
        name: [catalog.op(name).mapping(each, each).kind.replace("unsupported", "-") for each in BACKENDS]
        for name in names
    }
    totals = [str(sum(row[at] != "-" for row in rows.values())) for at in range(len(BACKENDS))]
    for name, row in (("op", list(BACKENDS)), *rows.items(), (f"{len(rows)} ops", totals)):
        print(f"{name:<{width}}  " + "".join(f"{cell:<9}" for cell in row).rstrip())
