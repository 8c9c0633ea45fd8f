"""Test items: one for a case, or one for a group of cases."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_tensorspec.plugin.fixture import TensorComparator
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.runtime.jobs import Job

RECORDS = "tscase_records"
"""The report's attribute that holds the item's records. xdist carries it to the controller."""
STARTUP_ERROR = "tscase_startup_error"
"""The report's attribute that says why a worker cannot start."""
RunJobs = Callable[[list[Job]], list[Record]]


def declare_fixtures(tensor_comparator: TensorComparator) -> None:
    """Stands as the test function of every item, so that the repo's autouse fixtures apply."""


class Item(pytest.Function):
    run_jobs: RunJobs
    records: list[Record]

    @cached_property
    def id(self) -> Any:
        """From pytest 9.2, `--lf` finds an item only if its id is split as the cached text would be."""
        plain = super().id
        return type(plain).parse(str(plain))

    def jobs(self) -> list[Job]:
        raise NotImplementedError

    def runtest(self) -> None:
        self.records = self.run_jobs(self.jobs())

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class CaseItem(Item):
    job: Job
    duplicates: tuple[int | None, ...] = ()
    """The line of each repetition of the case, where that is in the same text file."""

    def jobs(self) -> list[Job]:
        return [self.job]

    def runtest(self) -> None:
        super().runtest()
        if self.duplicates:
            lines = tuple(filter(None, self.duplicates))
            self.records = [
                record.replace(duplicates=len(self.duplicates), duplicate_lines=lines)
                for record in self.records
            ]

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.job.entry.line or 1) - 1, self.name


class GroupItem(Item):
    """For corpora too large for an item a case. Its cases are read only when it runs."""

    read: Callable[[], Iterable[Job]]

    def jobs(self) -> list[Job]:
        return list(self.read())
