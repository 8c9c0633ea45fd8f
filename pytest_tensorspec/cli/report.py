"""`tensorspec report`: logs as a page, or as Markdown."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.report.ledger import Ledger
from pytest_tensorspec.report.log import LogError, LogReader
from pytest_tensorspec.report.markdown import Markdown
from pytest_tensorspec.report.page import Page


def report(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs, such as those of all shards.")],
    html: Annotated[Path | None, typer.Option("--html", "-o", metavar="FILE", help="Write the page.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the summary.")] = None,
) -> None:
    """Turn logs into one self-contained page, or into Markdown. With neither option, print the Markdown.

    Of several results for one case, the last one counts, so name older logs first.
    """
    for output in filter(None, (html, markdown)):
        if output.resolve() in map(Path.resolve, logs):
            raise TensorspecError(f"{output} is one of the logs, and would be overwritten")
    if html and markdown and html.resolve() == markdown.resolve():
        raise TensorspecError(f"--html and --markdown both name {html}")
    page, summary = Page(), Markdown()
    _gather(logs, [page, summary] if html else [summary])
    if html:
        page.write(html)
        tell(f"wrote {html}")
    if markdown:
        with atomic_write(markdown) as file:
            file.write(summary.text().encode())
    elif not html:
        print(summary.text(), end="")


def _gather(logs: list[Path], reports: list[Page | Markdown]) -> None:
    readers, replaced, changed = list(map(LogReader, logs)), {}, []
    with contextlib.closing(Ledger()) as ledger:
        for record in itertools.chain(*readers):
            ledger.add(record)
        if not ledger:
            raise LogError(f"there is no result in {', '.join(map(str, logs))}")
        for record, counts in ledger.read():
            if not counts:
                replaced[record.key, record.seed] = record.outcome
                continue
            if (before := replaced.get((record.key, record.seed), record.outcome)) is not record.outcome:
                changed.append(f"{record.name}, {before} and then {record.outcome}")
            for each in reports:
                each.add(record)
    warnings = [warning for reader in readers for warning in reader.warnings]
    if replaced:
        example = f", such as {changed[0]}" if changed else ""
        warnings.append(
            f"{len(replaced)} case(s) have several results, of which the last one given counts; "
            f"{len(changed)} changed their outcome{example}"
        )
    for warning in warnings:
        tell(f"warning: {warning}")
        for each in reports:
            each.standing.warn(warning)
