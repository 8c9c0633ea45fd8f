"""`tensorspec run`: cases without pytest."""

from __future__ import annotations

import contextlib
import json
from functools import partial
from typing import Annotated

import numpy as np
import typer

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.cli.options import configured
from pytest_tensorspec.judge.bench import SIDES
from pytest_tensorspec.report.records import result_record
from pytest_tensorspec.report.text import failure_text, headline, inert, tensor_lines
from pytest_tensorspec.runtime.bench import CaseBench
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.settings import NO_REFERENCE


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
    )
    all_passed = True
    with contextlib.closing(Runner(settings, tell)) as runner:
        for text in case:
            values: list[str] = []
            result = runner.run(
                Job(read_entry(text), sides), inspect=None if as_json else partial(_describe, values)
            )
            record, outcome = result_record(result, settings.seed, options), result.verdict.outcome
            all_passed &= not outcome.fails and not outcome.skips
            if as_json:
                print(json.dumps({"event": "result", **record}))
                continue
            if outcome.fails:
                print(failure_text(record) + (f"\nat column {result.column}" if result.column else ""))
            else:
                print(headline(record), inert(f"case:  {result.text}"), sep="\n")
                for tensor in record["tensors"]:
                    print(*tensor_lines(tensor, backend, reference), sep="\n")
            for line in values:
                print(line)
    raise typer.Exit(0 if all_passed else 1)


def _describe(lines: list[str], bench: CaseBench) -> None:
    for side in filter(bench.names.__contains__, SIDES):
        for output in bench.run(side).outputs:
            line = f"{bench.names[side]} {output.name}: {output.dtype} {output.shape}"
            if output.compare == "none":
                line = f"{bench.names[side]} {output.name}: None"
            elif output.compare != "shape":
                line += " " + np.array2string(
                    bench.values(output).reshape(-1), 200, threshold=16, edgeitems=4, separator=", "
                )
            lines.append(line)
