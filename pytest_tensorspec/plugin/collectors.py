"""Turns case files into items. A packed file has a collector for each op, so a node id reads one op."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.render import call_key, id_of_call
from pytest_tensorspec.cases.selection import Picks
from pytest_tensorspec.cases.store import PackedFile
from pytest_tensorspec.plugin.groups import group_items
from pytest_tensorspec.plugin.items import CaseItem, Item
from pytest_tensorspec.runtime.jobs import Job

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession

MAX_ITEMS = 1_000_000


class Collection:
    """Makes the items of all files, so that a case runs once however often it is written."""

    def __init__(self, session: CaseSession) -> None:
        self.session = session
        self._first: dict[tuple[str, Any], CaseItem] = {}
        self._made: dict[str, list[Item]] = {}

    def check_size(self, picks: Iterable[Picks]) -> None:
        shard = self.session.selection.shard
        count = sum(len(positions) for each in picks for positions in each.values()) // (
            shard[1] if shard else 1
        )
        if count // (self.session.config.option.tscase_group or 1) > MAX_ITEMS and not any(
            "::" in argument for argument in self.session.config.args
        ):
            raise TensorspecError(
                f"{count:,} cases are selected, and pytest cannot hold more than {MAX_ITEMS:,} items; "
                "narrow them with --tscase-op, --tscase-shard or --tscase-sample, or use --tscase-group"
            )

    def _named_ids(self, path: Path, op: str | None) -> set[str] | None:
        """The cases that node ids on the command line ask of a collector, or None for all of them."""
        ids = set()
        for argument in self.session.config.args:
            file, *names = argument.partition("[")[0].split("::") if "::" in argument else [argument]
            if Path(os.path.abspath(file)) in (path, *path.parents):
                if names in ([], [op]):
                    return None
                ids.add(names[-1])
        return {"-".join(each.split("-")[:2]) for each in ids} or None

    def items(self, collector: pytest.Collector, op: str | None) -> list[Item]:
        if collector.nodeid not in self._made:  # pytest collects a file again for each node id in it.
            grouped = self.session.config.option.tscase_group
            made = group_items(self.session, collector, op) if grouped else self._items(collector, op)
            self._made[collector.nodeid] = list(made)
        return self._made[collector.nodeid]

    def _items(self, collector: pytest.Collector, op: str | None) -> Iterator[CaseItem]:
        session, path = self.session, collector.path
        source, picks = session.source(path)
        all_sides, named = session.settings.sides(source.header), self._named_ids(path, op)
        wanted = session.selection.in_shard if named is None else named.__contains__
        for entry in source.entries(picks if op is None else {op: picks[op]}, wanted):
            for sides in all_sides:
                job = Job(entry, sides, path)
                if (first := self._first.get((entry.id, sides))) and not self._same(first.job.entry, entry):
                    job = replace(job, entry=replace(entry, id=f"{entry.id}-{self._distinction(entry)}"))
                    first = self._first.get((job.entry.id, sides))
                if first:
                    first.duplicates += ((entry.line if first.path == path else None),)
                elif job.key not in session.done:
                    item = CaseItem.named(collector, job.entry.id, sides, session.execution)
                    item.job, self._first[job.entry.id, sides] = job, item
                    yield item

    def _distinction(self, entry: Entry) -> str:
        """Ids leave out what the catalog adds, so an imported call and the bare one share theirs."""
        case = entry.case
        if case is None:
            return str(entry.line)
        with contextlib.suppress(TensorspecError):
            case = self.session.comparator._runner.catalog.complete(case)
        return id_of_call("", call_key(case))[-6:]

    def _same(self, first: Entry, second: Entry) -> bool:
        return (first.case is not None and first.case == second.case) or self._distinction(
            first
        ) == self._distinction(second)


class _Collector(pytest.Collector):
    def __init__(self, *, collection: Collection, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.collection = collection

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
        return (
            str(excinfo.value)
            if isinstance(excinfo.value, TensorspecError)
            else super().repr_failure(excinfo)
        )


class CaseFile(_Collector, pytest.File):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        self.add_marker(pytest.mark.tscase)
        source, picks = self.collection.session.source(self.path)
        if isinstance(source, PackedFile):
            return [OpCases.from_parent(self, name=op, collection=self.collection) for op in picks]
        return self.collection.items(self, None)


class OpCases(_Collector):
    def collect(self) -> Iterable[pytest.Item]:
        return self.collection.items(self, self.name)
