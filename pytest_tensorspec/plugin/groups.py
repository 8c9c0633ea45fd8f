"""Items that stand for many cases, for corpora too large for an item a case."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

import pytest

from pytest_tensorspec.cases.entries import Entry, read_entry, unseen
from pytest_tensorspec.plugin.items import Item
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.settings import Sides

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession


class GroupItem(Item):
    """Its cases are read only when it runs."""

    read: Callable[[], Iterable[Entry]]
    sides: Sides

    def jobs(self) -> list[Job]:
        jobs = (Job(entry, self.sides, self.path) for entry in self.read())
        return [job for job in jobs if job.key not in self.execution.session.done]


def _readers(
    session: CaseSession, collector: pytest.Collector, op: str | None
) -> Iterator[Callable[[], Iterable[Entry]]]:
    source, picks = session.source(collector.path)
    size, selection = session.config.option.tscase_group, session.selection
    if op is None:  # A text file cannot be read from its middle, so its groups keep their lines.
        entries = unseen(source.entries(picks, selection.in_shard), lambda entry: entry.text, set())
        while lines := [(entry.text, entry.line) for entry in islice(entries, size)]:
            yield partial(lambda lines: (read_entry(*line) for line in lines), lines)
        return
    positions = picks[op]
    size *= selection.shard[1] if selection.shard else 1
    for start in range(0, len(positions), size):
        yield partial(source.entries, {op: positions[start : start + size]}, selection.in_shard)


def group_items(session: CaseSession, collector: pytest.Collector, op: str | None) -> Iterator[GroupItem]:
    all_sides = session.settings.sides(session.source(collector.path)[0].header)
    for number, read in enumerate(_readers(session, collector, op), 1):
        for sides in all_sides:
            item = GroupItem.named(collector, f"group-{number}", sides, session.execution)
            item.read, item.sides = read, sides
            yield item
