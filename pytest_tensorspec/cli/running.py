"""`tensorspec run`: cases without pytest."""

from __future__ import annotations

import contextlib
import json
from functools import partial
from typing import Annotated

import numpy as np
import typer

from framework_workers.execute.replies import Compare
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.cli.options import configured
from pytest_tensorspec.config.settings import NO_REFERENCE
from pytest_tensorspec.config.sides import COMPARED
from pytest_tensorspec.report.checks import listed
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import failure_text, headline, inert, tensor_lines
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.worker_run import WorkerRun


def run(
    case: Annotated[list[str], typer.Option(help="A case, in either syntax. Repeatable.")],
    backend: Annotated[
        str, typer.Option("--backend", "--target", metavar="SPEC", help="What runs it.")
    ] = "paddle",
    reference: Annotated[str, typer.Option(metavar="SPEC", help="What it is held against.")] = NO_REFERENCE,
    arbiter: Annotated[str, typer.Option(metavar="SPEC", help="A third opinion.")] = NO_REFERENCE,
    seed: int | None = None,
    timeout: float | None = None,
    threshold: Annotated[list[str] | None, typer.Option(metavar="RULE")] = None,
    repeat: Annotated[bool, typer.Option("--repeat", help="Run twice, and want the same bits.")] = False,
    check: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[,NAME]", help="slope, forward, second, layout, vmap or all."),
    ] = None,
    no_grad: Annotated[bool, typer.Option("--no-grad", help="Run forward passes only.")] = False,
    memory_budget: Annotated[str | None, typer.Option(metavar="SIZE")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each result as a line of the log.")] = False,
) -> None:
    """Run cases and show their results. Exits 1 unless each one passes or is a known difference."""
    settings, sides, options = configured(
        Header((backend,), reference, arbiter),
        seed=seed,
        timeout=timeout,
        threshold=threshold,
        repeat=repeat,
        memory_budget=memory_budget,
        check=check,
        no_grad=no_grad,
    )
    all_passed = True
    with contextlib.closing(Runner(settings, tell)) as runner:
        for text in case:
            values: list[str] = []
            result = runner.run(
                Job(read_entry(text), sides), inspect=None if as_json else partial(_describe, values)
            )
            for each in (result, *runner.take_convictions()):
                record = result_record(each, settings.seed, options)
                all_passed &= not record.outcome.fails and not record.outcome.skips
                if as_json:
                    print(json.dumps({"event": "result", **record.as_json()}))
                else:
                    print(*_lines(record, backend, reference), *values if each is result else (), sep="\n")
    raise typer.Exit(0 if all_passed else 1)


def _lines(record: Record, backend: str, reference: str) -> list[str]:
    if record.outcome.fails:
        return [failure_text(record), *([f"at column {record.column}"] if record.column else [])]
    tensors = [line for tensor in record.tensors for line in tensor_lines(tensor, backend, reference)]
    checks = [f"checks: {listed(record.checks)}"] if record.checks else []
    notes = [inert(f"note: {note}") for note in record.notes]
    return [headline(record), inert(f"case:  {record.case}"), *tensors, *checks, *notes]


def _describe(lines: list[str], run: WorkerRun) -> None:
    for side in filter(run.sides.__contains__, COMPARED):
        for output in run.reply(side).outputs:
            told = "None" if output.compare is Compare.NONE else f"{output.dtype.name} {output.shape}"
            if output.compare.has_data:
                values = run.values(output).reshape(-1)
                told += " " + np.array2string(values, 200, threshold=16, edgeitems=4, separator=", ")
            lines.append(f"{run.targets[side].name} {output.name}: {told}")
