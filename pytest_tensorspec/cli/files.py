"""`tensorspec pack`, `unpack`, `check` and `suites`."""

from __future__ import annotations

import contextlib
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from framework_workers.spec import TensorspecError
from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.packing import Packer
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.cases.shipped import located, shipped_suites
from pytest_tensorspec.cases.sources import Source, all_entries, case_files, open_source
from pytest_tensorspec.cases.text_file import TextFile
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.lint import catalog_warnings
from pytest_tensorspec.cli.console import tell
from pytest_tensorspec.cli.native_names import NativeNames
from pytest_tensorspec.config.settings import load_settings
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.report.text import inert
from pytest_tensorspec.runtime.runner import Runner

Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Case files, or folders of them.")]


def _case_of(entry: Entry) -> Case:
    if entry.case is None:
        raise CaseError(*entry.problem or ("",))
    return entry.case


def _problem(source: Source, line: int | None, error: CaseError) -> str:
    return f"{source.path}:{line}:{error.column}: {error}" if line else f"{source.path}: {error}"


def _header(sources: list[Source], given: Header) -> Header:
    """Options win over the sources' headers, which must otherwise agree."""
    merged = {}
    for role in ("targets", "reference", "arbiter"):
        values = {getattr(given, role)} - {None, ()} or {getattr(each.header, role) for each in sources} - {
            None,
            (),
        }
        if len(values) > 1:
            raise TensorspecError(
                f"the sources' headers differ in their {role}; choose with --{role.rstrip('s')}"
            )
        if values:
            merged[role] = values.pop()
    header = Header()
    for key, value in Header(**merged).directives():
        header = header.with_directive(key, value)
    return header


def _add(packer: Packer, source: Source) -> Iterator[str | None]:
    """Add each case, and yield what is wrong with it, or None."""
    lines = (
        source.lines() if isinstance(source, TextFile) else ((None, entry) for entry in all_entries(source))
    )
    for number, line in lines:
        try:
            packer.add_line(line) if isinstance(line, str) else packer.add_case(_case_of(line))
        except CaseError as error:
            yield _problem(source, number, error)
        else:
            yield None


def pack(
    paths: Sources,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The .tscase file to write.")
    ],
    skip_invalid: Annotated[bool, typer.Option("--skip-invalid", help="Pack the good lines anyway.")] = False,
    target: Annotated[list[str] | None, typer.Option(help="For the header. Repeatable.")] = None,
    reference: Annotated[str | None, typer.Option(help="For the header.")] = None,
    arbiter: Annotated[str | None, typer.Option(help="For the header.")] = None,
) -> None:
    """Pack case files into one .tscase file. With a bad line, list them all and write nothing."""
    files = [file for file in case_files(paths, tell) if file in paths or file.resolve() != output.resolve()]
    sources = list(map(open_source, files))
    if any(isinstance(each, TextFile) and each.path.resolve() == output.resolve() for each in sources):
        raise TensorspecError(
            f"{output} is one of the sources, and packing would lose its comments and order"
        )
    header, catalog = (
        _header(sources, Header(tuple(target or ()), reference, arbiter)),
        Catalog(load_settings().catalog),
    )
    console, good, bad = Console(stderr=True), 0, 0
    with (
        contextlib.closing(Packer(catalog.check)) as packer,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        for source in sources:
            task = progress.add_task(
                source.path.name, total=sum(source.counts.values()) if console.is_terminal else None
            )
            for count, problem in enumerate(_add(packer, source)):
                good, bad = good + (not problem), bad + bool(problem)
                if problem:
                    tell(problem)
                if count % 4096 == 0:
                    progress.update(task, completed=count)
            progress.remove_task(task)
        if (bad and not skip_invalid) or not good:
            tell(
                f"{bad} bad line(s), so nothing was written"
                + "; --skip-invalid packs the others" * bool(good)
            )
            raise typer.Exit(1)
        task = progress.add_task("writing", total=good)
        written = packer.write(output, header, lambda count: progress.advance(task, count))
    print(f"{output}: {written} cases, {good - written} duplicate(s) dropped, {bad} bad line(s) skipped")


def unpack(path: Annotated[Path, typer.Argument(metavar="FILE")]) -> None:
    """Print a case file as canonical text."""
    source, catalog, bad = open_source(located(path)), Catalog(load_settings().catalog), 0
    for key, value in source.header.directives():
        print(f"#! {key}: {value}")
    for entry in all_entries(source):
        try:
            case = _case_of(entry)
            with contextlib.suppress(CaseError):  # A case of an op that this repo lacks is still printed.
                case = catalog.complete(case)
            sys.stdout.write(render_case(case) + "\n")
        except CaseError as error:
            bad += 1
            tell(_problem(source, entry.line, error))
    raise typer.Exit(1 if bad else 0)


def check(paths: Sources) -> None:
    """Validate case files, their known differences and the configuration, without running any case."""
    settings, counts, warnings = load_settings(), Counter[str](), []
    with contextlib.closing(Runner(replace(settings, install=False), tell)) as runner:
        native_names = NativeNames(runner)
        ops_by_sides: dict[tuple[Sides, ...], set[str]] = {}
        for source in map(open_source, case_files(paths, tell)):
            runner.known.for_file(source.path)
            all_sides = settings.sides(source.header)
            ops_by_sides.setdefault(tuple(all_sides), set()).update(source.counts)
            targets = [each for sides in all_sides for each in (sides.target, sides.reference) if each]
            for entry in all_entries(source):
                try:
                    op = runner.catalog.check(_case_of(entry))
                    counts["unverified"] += not native_names.verify(op, targets)
                except CaseError as error:
                    counts["invalid"] += 1
                    print(inert(_problem(source, entry.line, error)))
                else:
                    counts["valid"] += 1
                    counts["unmapped"] += any(
                        op.mapping(each.name, each.framework).kind is MappingKind.UNSUPPORTED
                        for each in targets
                    )
        for sides, ops in ops_by_sides.items():
            warnings += catalog_warnings(runner.catalog, settings, sides, ops)
    for warning in dict.fromkeys(warnings):
        tell(f"warning: {warning}")
    unverified = f", {counts['unverified']} with a name that was not verified" if counts["unverified"] else ""
    print(
        f"{counts['valid']} valid ({counts['unmapped']} without a mapping{unverified}), {counts['invalid']} invalid"
    )
    raise typer.Exit(1 if counts["invalid"] else 0)


def suites() -> None:
    """List the shipped suites. Their names serve wherever a case file does."""
    for name, path in shipped_suites().items():
        print(f"{name}  {sum(open_source(path).counts.values())} cases  {path}")
