"""The differences between two logs, as a page. It holds only the cases of which there is something to say."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.bugs import Bugs
from pytest_tensorspec.report.difference_text import TITLES, opening_lines
from pytest_tensorspec.report.differences import Differences, Pair, Shift, moved_tensors
from pytest_tensorspec.report.page import heading, write_page
from pytest_tensorspec.report.page_rows import Rows, brief
from pytest_tensorspec.report.records import Record, TensorRecord
from pytest_tensorspec.report.text import headline

_ABSENT = "not run"


def write_difference_page(differences: Differences, path: Path) -> None:
    rows, groups = Rows(), []
    for shift, pairs in differences.pairs.items():
        bugs = Bugs()
        for pair in pairs:
            record = _subject(pair)
            rows.add(
                record,
                group=f"{shift}-{bugs.add(record).id}",
                story="\n".join(_story(pair)),
                change=shift,
                transition=" → ".join(each.outcome if each else _ABSENT for each in pair),
                # The pair has two of each, so these would mislead.
                **dict.fromkeys(["status", "outcome", "reason"], ""),
            )
        groups += [heading(f"{shift}-{bug.id}", bug) for bug in bugs.ordered()]
    subtitle, overlap = opening_lines(differences)
    about = {
        "title": "tensorspec diff",
        "subtitle": subtitle,
        "sections": ["shifts"],
        "groups": groups,
        "changes": list(Shift),
        "titles": TITLES,
        "remarks": [overlap],
        "warnings": differences.warnings,
    }
    write_page(path, rows, about)


def _subject(pair: Pair) -> Record:
    """The record whose details are shown: for what was fixed, the failure that is gone."""
    if pair.old and pair.old.outcome is not Outcome.PASSED and pair.latest.outcome is Outcome.PASSED:
        return pair.old
    return pair.latest


def _story(pair: Pair) -> Iterator[str]:
    for when, record in zip(("before", "now"), pair, strict=True):
        if record is None:
            yield f"{when}: {_ABSENT}"
        else:
            build = f"{record.target} {record.versions.get(Side.TARGET, '')}".strip()
            yield f"{when}, {build}: {brief(headline(record))}"
    if pair.old and pair.new:
        for then, now in moved_tensors(pair.old, pair.new):
            yield f"{now.name}: from {_error(then)} to {_error(now)}"


def _error(tensor: TensorRecord) -> str:
    if tensor.identical:
        return "identical"
    if tensor.max_abs is None:
        return "not compared by value"
    return f"max_abs {tensor.max_abs:.4g} and mean_abs {tensor.mean_abs:.4g}"
