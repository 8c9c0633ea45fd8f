"""Test items: one for a case, or one for a group of cases."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_tensorspec.plugin.planning import OneCase, Unit
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.runtime.jobs import Job

RECORDS = "tscase_records"
"""The report's attribute that holds the item's records. xdist carries it to the controller."""
CONVICTIONS = "tscase_convictions"
"""The same for the new records of earlier items' cases, which were found to spoil their worker."""
STARTUP_ERROR = "tscase_startup_error"
"""The report's attribute that says why a worker cannot start."""
_RELATIVE_PATH = pytest.StashKey[str]()
RunJobs = Callable[["Item"], list[Record]]


def declare_fixtures(tensor_comparator: object) -> None:
    """Stands as the test function of every item, so that the repo's autouse fixtures apply."""


class Item(pytest.Function):
    unit: Unit
    job: Job | None
    """None for a group."""
    run_jobs: RunJobs
    records: Sequence[Record] = ()
    own_properties: Sequence[tuple[str, object]] = ()
    """Those of its `user_properties` that the plugin added."""

    @cached_property
    def id(self) -> Any:
        """From pytest 9.2, `--lf` finds an item only if its id is split as the cached text would be."""
        plain = super().id
        return type(plain).parse(str(plain))

    def runtest(self) -> None:
        self.records = self.run_jobs(self)
        if isinstance(self.unit, OneCase) and (duplicates := self.unit.duplicates):
            lines = tuple(filter(None, duplicates))
            self.records = [
                record.replace(duplicates=len(duplicates), duplicate_lines=lines) for record in self.records
            ]

    @cached_property
    def location(self) -> tuple[str, int | None, str]:
        """As pytest has it, but the file's relative path is worked out once for all the items of a collector."""
        assert self.parent is not None
        if _RELATIVE_PATH not in self.parent.stash:
            self.parent.stash[_RELATIVE_PATH] = super().location[0]
        return self.parent.stash[_RELATIVE_PATH], *self.reportinfo()[1:]

    def reportinfo(self) -> tuple[Path, int, str]:
        line = self.job.entry.line if self.job else None
        return self.path, (line or 1) - 1, self.name
