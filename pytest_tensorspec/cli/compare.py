"""`tensorspec compare`: two dumps of tensors, pair by pair."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cli import compare_options as options
from pytest_tensorspec.cli.console import counted, tell
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.course import Course
from pytest_tensorspec.report.dumps import DumpRecords, pair_lines
from pytest_tensorspec.report.log import Log
from pytest_tensorspec.report.page import Page
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import inert
from pytest_tensorspec.runtime.saved import Contents, saved_tensors
from pytest_tensorspec.runtime.saved.judging import Terms, judge_pair
from pytest_tensorspec.runtime.saved.members import RAW_DTYPES
from pytest_tensorspec.runtime.saved.noise import NoiseGauge
from pytest_tensorspec.runtime.saved.pairing import (
    Order,
    Pair,
    Selection,
    label_sides,
    order_for,
    ordered_pairs,
)

Words = list[str] | None
_USAGE = f"BASELINE TARGET [{options.THRESHOLD_FLAG} FLOAT | PATTERN PREDICATE...]"


def compare(
    context: typer.Context,
    words: Annotated[list[str], typer.Argument(metavar=_USAGE)],
    step: Annotated[Words, typer.Option(metavar="N,N-N", help="Only these steps.")] = None,
    rank: Annotated[Words, typer.Option(metavar="N,N-N", help="Only these ranks.")] = None,
    name: Annotated[Words, typer.Option(metavar="PATTERN", help="Only the tensors of such names.")] = None,
    exclude: Annotated[Words, typer.Option(metavar="PATTERN", help="Not the tensors of such names.")] = None,
    allow_missing: Annotated[Words, typer.Option(metavar="PATTERN", help="One side may lack these.")] = None,
    ignore_field: Annotated[Words, typer.Option(metavar="KEY", help="Pair without this field.")] = None,
    precision: Annotated[
        str | None,
        typer.Option(
            metavar="coarser|DTYPE", help="Let dtypes differ, and judge at the coarser, or at DTYPE."
        ),
    ] = None,
    noise: Annotated[
        Path | None,
        typer.Option(
            metavar="DUMP", help="A sound run in the target's dtypes, to show what rounding explains."
        ),
    ] = None,
    raw_dtype: Annotated[
        str | None, typer.Option(metavar="DTYPE", help="What the raw bytes in numpy's files stand for.")
    ] = None,
    stored_order: Annotated[bool, typer.Option("--stored-order", help="Keep each file's own order.")] = False,
    brief: Annotated[bool, typer.Option("--brief", help="Print only the summary.")] = False,
    log: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a line of JSON a tensor.")] = None,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the page, with a plot.")] = None,
) -> None:
    """Compare .npy, .npz, .safetensors or .pt files, or folders of them, and tell where they first differ.

    Exits 1 on any difference, and 2 if something that may be a tensor could not be compared.

    The built-in rule applies unless --diff-threshold is given: one float, for rel <= float, or any number
    of pairs of a pattern, matched against a tensor's whole name, and a predicate.
    """
    known = [
        option for parameter in context.command.params for option in parameter.opts if option[:2] == "--"
    ]
    paths, rules = options.paths_and_rules(words, known)
    options.check_outputs(log, html)
    if noise:
        options.check_noise(noise, paths, rules)
        paths, precision = [*paths, noise], precision or "coarser"
    terms = Terms(
        rules, options.precision_named(precision), options.patterns("--allow-missing", allow_missing)
    )
    selection = Selection(
        options.ranges("--step", step),
        options.ranges("--rank", rank),
        options.patterns("--name", name),
        options.patterns("--exclude", exclude),
    )
    listed = partial(
        saved_tensors,
        is_wanted=selection.wants_fields,
        raw_dtype=options.one_of("raw dtype", raw_dtype, RAW_DTYPES),
    )
    contents = [listed(path, watch=partial(counted, what=f"files of {path} listed")) for path in paths]
    pairs, order = _paired(paths, contents, ignore_field or (), stored_order=stored_order)
    pairs = selection.choose(pairs)
    _check(pairs, terms, noise)
    for note in (note for each in contents for note in each.notes):
        tell(note)
    gauge = NoiseGauge() if noise else None
    records = _records(pairs, terms, gauge, contents, DumpRecords(paths[0], paths[1], order))
    outcomes = _report(records, brief=brief, log_path=log, page_path=html)
    raise typer.Exit(_finish(outcomes))


def _paired(
    paths: list[Path], contents: list[Contents], ignored_fields: Sequence[str], *, stored_order: bool
) -> tuple[list[Pair], Order]:
    sides = [each.tensors for each in contents]
    labelled = label_sides(sides, ignored_fields)
    if all(map(Path.is_file, paths)) and all(len(side) == 1 and side[0].is_whole_file for side in sides):
        # Single tensors are a pair whatever their names.
        labelled = [dict(zip(labelled[0], side, strict=True)) for side in sides]
    baseline, target, *noise = labelled
    if baseline and target and baseline.keys().isdisjoint(target):
        examples = (repr(str(next(iter(side)))) for side in (baseline, target))
        tell("no name is on both sides: the baseline has such as {}, and the target {}".format(*examples))
    order = Order.STORED if stored_order else order_for(baseline, target)
    return ordered_pairs(baseline, target, noise[0] if noise else {}, order), order


def _check(pairs: list[Pair], terms: Terms, noise: Path | None) -> None:
    """What would end a long comparison half-way, or make it pointless, is refused before it starts."""
    complete = [pair for pair in pairs if pair.baseline and pair.target]
    for pair in complete:
        terms.rules_for(pair)
    if noise and complete and not any(pair.noise for pair in complete):
        raise TensorspecError(f"--noise {noise} has none of the tensors, such as {str(complete[0].label)!r}")
    if not complete and all(any(map(pair.matches, terms.may_be_missing)) for pair in pairs):
        raise TensorspecError(
            "nothing is left to compare: every tensor is left out, or allowed to be missing"
        )


def _records(
    pairs: list[Pair], terms: Terms, gauge: NoiseGauge | None, contents: list[Contents], made: DumpRecords
) -> Iterator[Record]:
    of_two_dtypes = 0
    for pair in counted(pairs, "tensors compared"):
        start = time.perf_counter()
        judged = judge_pair(pair, terms, gauge)
        record = made.of_pair(pair, judged, time.perf_counter() - start)
        of_two_dtypes += len(record.dtypes) > 1
        yield record
    if of_two_dtypes and not terms.precision:
        tell(f"{of_two_dtypes} pair(s) differ in dtype, which fails them; --precision coarser allows it")
    yield from (made.of_unread_file(sentence) for each in contents for sentence in each.unread)


def _report(
    records: Iterable[Record], *, brief: bool, log_path: Path | None, page_path: Path | None
) -> Counter[Outcome]:
    """Print and log each record as it comes, and then the summary."""
    outcomes, course, page = Counter[Outcome](), Course(), Page()
    with contextlib.closing(Log(log_path)) if log_path else contextlib.nullcontext() as log:
        if log:
            log.start(append=False)
        for record in records:
            outcomes[record.outcome] += 1
            course.add(record)
            if log:
                log.write(record)
            if page_path:
                page.add(record)
            if record.outcome is Outcome.INVALID:
                tell(f"error: not compared: {record.case}: {record.reason}")
            elif not brief:
                print(inert("\n".join(pair_lines(record))), flush=True)
    if page_path:
        page.write(page_path)
        tell(f"wrote {page_path}")
    if summary := course.lines():
        print("\n".join(summary if brief else ["", *summary]), flush=True)
    return outcomes


def _finish(outcomes: Counter[Outcome]) -> int:
    """Print the totals, and return the exit status."""
    passed, failed, unread = outcomes[Outcome.PASSED], outcomes[Outcome.MISMATCH], outcomes[Outcome.INVALID]
    others = {"not compared": unread, "allowed to be missing": outcomes[Outcome.INCONCLUSIVE]}
    print(f"{passed} passed, {failed} failed" + "".join(f", {n} {what}" for what, n in others.items() if n))
    return 2 if unread else 1 if failed else 0
