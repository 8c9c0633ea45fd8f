"""Turns case files into items. A packed file has a collector for each op, so a node id reads one op."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.render import call_key, id_of_call
from pytest_tensorspec.cases.store import PackedFile
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.plugin.groups import Reader, group_readers
from pytest_tensorspec.plugin.items import CaseItem, GroupItem, Item, RunJobs, declare_fixtures
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.runtime.jobs import Job

_Item = TypeVar("_Item", bound=Item)
MAX_ITEMS = 1_000_000


class Collection:
    """Makes the items of all files, so that a case runs once however often it is written."""

    def __init__(self, session: CaseSession, run_jobs: RunJobs) -> None:
        self.session, self._run_jobs = session, run_jobs
        self._first: dict[tuple[str, Sides], CaseItem] = {}
        self._made: dict[str, list[Item]] = {}
        self._fixtures: dict[pytest.Collector, Any] = {}
        """What pytest has worked out of the fixtures under a collector, which is the same for all its items."""

    def collector(self, path: Path, parent: pytest.Collector) -> CaseFile:
        # pytest gives a file outside its rootdir an empty node id.
        node_id = Path(os.path.relpath(path, self.session.config.rootpath)).as_posix()
        return CaseFile.from_parent(parent, path=path, nodeid=node_id, collection=self)

    def check_size(self) -> None:
        shard = self.session.selection.shard
        count = sum(len(positions) for picks in self.session.picks.values() for positions in picks.values())
        count //= shard[1] if shard else 1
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
            made = self._groups(collector, op) if grouped else self._cases(collector, op)
            self._made[collector.nodeid] = list(made)
        return self._made[collector.nodeid]

    def _item(self, kind: type[_Item], parent: pytest.Collector, name: str, sides: Sides) -> _Item:
        name = f"{name}[{sides.target.label}]"
        item = kind.from_parent(
            parent, name=name, callobj=declare_fixtures, fixtureinfo=self._fixtures.get(parent)
        )
        self._fixtures[parent] = getattr(item, "_fixtureinfo", None)
        item.run_jobs = self._run_jobs
        return item

    def _groups(self, collector: pytest.Collector, op: str | None) -> Iterator[GroupItem]:
        session, path = self.session, collector.path
        all_sides = session.settings.sides(session.source(path)[0].header)
        for number, read in enumerate(group_readers(session, path, op), 1):
            for sides in all_sides:
                item = self._item(GroupItem, collector, f"group-{number}", sides)
                item.read = partial(self._jobs_of_group, read, sides, path)
                yield item

    def _jobs_of_group(self, read: Reader, sides: Sides, path: Path) -> Iterator[Job]:
        jobs = (Job(entry, sides, path) for entry in read())
        return (job for job in jobs if job.key not in self.session.done)

    def _cases(self, collector: pytest.Collector, op: str | None) -> Iterator[CaseItem]:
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
                    item = self._item(CaseItem, collector, job.entry.id, sides)
                    item.job, self._first[job.entry.id, sides] = job, item
                    yield item

    def _distinction(self, entry: Entry) -> str:
        """Ids leave out what the catalog adds, so an imported call and the bare one share theirs."""
        case = entry.case
        if case is None:
            return str(entry.line)
        with contextlib.suppress(TensorspecError):
            case = self.session.runner.catalog.complete(case)
        return id_of_call("", call_key(case))[-6:]

    def _same(self, first: Entry, second: Entry) -> bool:
        if first.case is not None and first.case == second.case:
            return True
        return self._distinction(first) == self._distinction(second)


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
