"""`tensorspec diff` and `tensorspec known`: what to do with the failures in logs."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.files import atomic_write
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.report.difference_page import write_difference_page
from pytest_tensorspec.report.difference_text import difference_lines
from pytest_tensorspec.report.differences import Differences, Shift
from pytest_tensorspec.report.drafts import can_be_known, drafted, file_text
from pytest_tensorspec.report.log import LogError, LogReader
from pytest_tensorspec.report.text import first_few

_NAMED = 3


def differences_between(old: Path, new: Path) -> Differences:
    readers = LogReader(old), LogReader(new)
    differences = Differences(*readers)
    for path, count in ((old, differences.only_old), (new, differences.only_new)):
        if not differences.in_both + count:
            raise LogError(f"there is no result in {path}")
    if not differences.in_both:
        raise LogError(f"{old} and {new} have no case in common on targets that can be paired")
    differences.warnings += [warning for reader in readers for warning in reader.warnings]
    return differences


def diff(
    old: Annotated[Path, typer.Argument(metavar="OLD", help="The earlier log.")],
    new: Annotated[Path, typer.Argument(metavar="NEW", help="The later log.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print lists of ids.")] = False,
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List every group.")] = False,
    html: Annotated[Path | None, typer.Option("--html", "-o", metavar="FILE", help="Write the page.")] = None,
) -> None:
    """Show what was fixed and what broke between two logs. Exits 1 if something broke."""
    if html and html.resolve() in (old.resolve(), new.resolve()):
        raise TensorspecError(f"{html} is one of the logs, and would be overwritten")
    differences = differences_between(old, new)
    if html:
        write_difference_page(differences, html)
        tell(f"wrote {html}")
    if as_json:
        print(
            json.dumps(
                {shift: differences.ids(shift) for shift in Shift} | {"warnings": differences.warnings}
            )
        )
    else:
        print(*difference_lines(differences, every_group=verbose), sep="\n")
    raise typer.Exit(1 if differences.pairs[Shift.BROKEN] else 0)


def known(
    log: Annotated[Path, typer.Argument(metavar="LOG")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="A file that is not there yet.")
    ],
) -> None:
    """Draft narrow known differences for a log's failures, marked as not yet explained."""
    if output.is_dir() or (output.exists() and output.stat().st_size):
        raise TensorspecError(f"{output} exists, and what it holds would be lost; name a new file")
    reader, last = LogReader(log), {}
    for record in reader:
        last[record.key, record.seed] = record if record.outcome.fails else None
    if not last:
        raise LogError(f"there is no result in {log}")
    failures = list(filter(None, last.values()))
    entries = drafted(filter(can_be_known, failures))
    with atomic_write(output) as file:
        file.write(file_text(entries).encode())
    left_out = [record.id for record in failures if not can_be_known(record)]
    tell(
        f"wrote {output}: {len(entries)} entries for {len(failures) - len(left_out)} failure(s), not yet explained"
    )
    for warning in reader.warnings:
        tell(f"warning: {warning}")
    if left_out:
        tell(
            f"warning: no entry can excuse {len(left_out)} failure(s) that are not of a case which a worker ran, "
            f"such as bad lines: {first_few(left_out, _NAMED)}"
        )
