"""`tensorspec report`: logs as a page, or as Markdown."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.report.log import LogError, read_results
from pytest_tensorspec.report.markdown import Markdown
from pytest_tensorspec.report.page import Page


def report(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Logs, such as those of all shards.")],
    html: Annotated[Path | None, typer.Option("--html", "-o", metavar="FILE", help="Write the page.")] = None,
    markdown: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the summary.")] = None,
) -> None:
    """Turn logs into one self-contained page, or into Markdown. With neither option, print the Markdown."""
    for output in filter(None, (html, markdown)):
        if output.resolve() in map(Path.resolve, logs):
            raise TensorspecError(f"{output} is one of the logs, and would be overwritten")
    if html and markdown and html.resolve() == markdown.resolve():
        raise TensorspecError(f"--html and --markdown both name {html}")
    page, summary, seen = Page(), Markdown(), set()
    for log in logs:
        for record in read_results(log):
            if (record.key, record.seed) not in seen:
                seen.add((record.key, record.seed))
                for each in (page, summary) if html else (summary,):
                    each.add(record)
    if not seen:
        raise LogError(f"there is no result in {', '.join(map(str, logs))}")
    if html:
        page.write(html)
        tell(f"wrote {html}")
    if markdown:
        with atomic_write(markdown) as file:
            file.write(summary.text().encode())
    elif not html:
        print(summary.text(), end="")
