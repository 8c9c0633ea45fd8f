"""`tensorspec shrink`: the smallest case that fails as a given one does."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.cli.options import configured
from pytest_tensorspec.explore.explorer import explore
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.scripts.writer import write_script
from pytest_tensorspec.report.text import failure_text, headline
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner


def shrink(
    case: Annotated[str, typer.Option(help="A failing case, in either syntax.")],
    backend: Annotated[
        str, typer.Option("--backend", "--target", metavar="SPEC", help="What runs it.")
    ] = "paddle",
    reference: Annotated[
        str | None, typer.Option(metavar="SPEC", help="As configured, or torch. Or none.")
    ] = None,
    arbiter: Annotated[str | None, typer.Option(metavar="SPEC", help="A third opinion.")] = None,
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
    script: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a standalone script.")
    ] = None,
) -> None:
    """Print the smallest case that fails in the same way, and its report on stderr. Exits 1 if there is none."""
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
    with contextlib.closing(Runner(settings, tell)) as runner:
        found = explore(runner, Job(read_entry(case), sides), 0)
        verdict = result_record(found.result, settings.seed, options)
        if verdict.outcome is Outcome.INVALID:
            raise TensorspecError(f"the case is invalid: {verdict.reason}")
        if not found.findings:
            why = "it does not fail again in fresh workers" if verdict.outcome.fails else "it does not fail"
            tell(f"nothing to shrink, as {why}: {headline(verdict)}")
            raise typer.Exit(1)
        shrunk = found.findings[0].result
        tell(failure_text(result_record(shrunk, settings.seed, options)))
        print(shrunk.text)
        if script:
            write_script(runner, shrunk, script)
