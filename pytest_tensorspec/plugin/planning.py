"""Divides the cases into the units that become pytest's items, so that each runs once however often it is written.

It needs none of pytest's nodes, so xdist's controller too can tell which cases an item had.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from pathlib import Path

from pytest_tensorspec.cases.entries import Entry, unseen
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.cases.store import Form, PackedFile
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.plugin.identities import Identities, Line, Logged, Status
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.runtime.jobs import Job

LOGGED = "tscase_logged"
"""The key under which xdist's controller tells its workers what a resumed log holds."""


@dataclass(slots=True)
class OneCase:
    job: Job
    duplicates: tuple[int | None, ...] = ()
    """The line of each repetition of the case, where that is in the same text file."""

    @property
    def name(self) -> str:
        return f"{self.job.entry.id}[{self.job.sides.target.label}]"

    def jobs(self) -> list[Job]:
        return [self.job]


@dataclass(slots=True)
class Group:
    """For corpora too large for an item a case. Its cases are read only when it runs."""

    number: int
    sides: Sides
    path: Path
    read: Callable[[], Iterable[Entry]]

    @property
    def name(self) -> str:
        return f"group-{self.number}[{self.sides.target.label}]"

    def jobs(self) -> list[Job]:
        return [Job(entry, self.sides, self.path) for entry in self.read()]


Unit = OneCase | Group


class Plan:
    def __init__(self, session: CaseSession) -> None:
        self.session = session
        shipped = getattr(session.config, "workerinput", {}).get(LOGGED, ())
        self.logged = [Logged(*each) for each in shipped]
        """Set before the first unit is asked for. The log grows while workers collect, and all must agree."""
        self._units: dict[tuple[Path, str | None], list[Unit]] = {}
        self._by_name: dict[tuple[str, str | None], OneCase] = {}

    @cached_property
    def _identities(self) -> Identities:
        return Identities(self.session.runner.catalog.complete, self.logged)

    def units(self, path: Path, op: str | None) -> list[Unit]:
        """Of a text file, or of one op of a packed file."""
        if (path, op) not in self._units:
            make = self._groups if self.session.config.option.tscase_group else self._cases
            self._units[path, op] = list(make(path, op))
        return self._units[path, op]

    def jobs_of(self, node_id: str) -> list[Job]:
        """For a process that has not collected. None where the item is not one of ours."""
        file, _, rest = node_id.partition("::")
        path = Path(os.path.abspath(self.session.config.rootpath / file))
        if path not in self.session.files and path.suffix != ".tscase":
            return []
        for each in dict.fromkeys([*self.session.files, path]):  # Earlier files have first claim to an id.
            source, picks = self.session.source(each)
            for op in picks if isinstance(source, PackedFile) else [None]:
                for unit in self.units(each, op):
                    if each == path and rest == (f"{op}::{unit.name}" if op else unit.name):
                        return unit.jobs()
        return []

    def _cases(self, path: Path, op: str | None) -> Iterator[OneCase]:
        session = self.session
        source, picks = session.source(path)
        all_sides, named = session.settings.sides(source.header), self._named_ids(path, op)
        wanted = session.selection.wants if named is None else named.__contains__
        for written in source.entries(picks if op is None else {op: picks[op]}, wanted):
            for sides in all_sides:
                entry, status = self._identities.claim(written, sides)
                unit = OneCase(Job(entry, sides, path))
                name = unit.name, sides.reference_label
                if self._runs(entry, status, sides):
                    self._by_name[name] = unit
                    yield unit
                elif first := self._by_name.get(name):
                    first.duplicates += ((entry.line if first.job.file == path else None),)

    def _named_ids(self, path: Path, op: str | None) -> set[str] | None:
        """The cases that node ids on the command line ask of a collector, or None for all of them."""
        ids = set()
        for argument in self.session.config.args:
            file, *names = argument.partition("[")[0].split("::") if "::" in argument else [argument]
            if Path(os.path.abspath(file)) in (path, *path.parents):
                if names in ([], [op]):
                    return None
                ids.add(plain_id(names[-1]))
        return ids or None

    def _groups(self, path: Path, op: str | None) -> Iterator[Group]:
        session = self.session
        source, picks = session.source(path)
        size, selection = session.config.option.tscase_group, session.selection
        all_sides = session.settings.sides(source.header)
        if op is not None and not self._may_share_ids(op):
            size *= selection.shard[1] if selection.shard else 1
            for number, start in enumerate(range(0, len(picks[op]), size), 1):
                read = partial(source.entries, {op: picks[op][start : start + size]}, selection.wants)
                yield from (Group(number, s, path, partial(self._still_to_run, read, s)) for s in all_sides)
            return
        # A text file cannot be read from its middle, and ids must be given out in order, so these keep their lines.
        entries = source.entries(picks if op is None else {op: picks[op]}, selection.wants)
        entries = unseen(entries, lambda entry: entry.text, set()) if op is None else entries
        for number, chunk in enumerate(iter(lambda: list(islice(entries, size)), []), 1):
            for sides in all_sides:
                if lines := self._claimed(chunk, sides):
                    yield Group(number, sides, path, partial(map, Line.entry, lines))

    def _may_share_ids(self, op: str) -> bool:
        packed = [source for source in self.session.files.values() if isinstance(source, PackedFile)]
        return set().union(*(source.forms(op) for source in packed)) not in ({Form.BARE}, {Form.TRACED})

    def _claimed(self, entries: Sequence[Entry], sides: Sides) -> list[Line]:
        claims = (self._identities.claim(entry, sides) for entry in entries)
        return [Line.of(entry) for entry, status in claims if self._runs(entry, status, sides)]

    def _still_to_run(self, read: Callable[[], Iterable[Entry]], sides: Sides) -> Iterator[Entry]:
        found = (self._identities.look_up(entry, sides) for entry in read())
        return (entry for entry, status in found if self._runs(entry, status, sides))

    def _runs(self, entry: Entry, status: Status, sides: Sides) -> bool:
        retest = self.session.retest
        return status is Status.TO_RUN and (retest is None or retest.wants(entry.id, sides.target.label))
