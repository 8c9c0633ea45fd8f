"""Test items, and how their records reach the report."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Generator, Iterable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pytest

from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.plugin.exploring import explore_job
from pytest_tensorspec.report.comparator import TensorComparator
from pytest_tensorspec.report.records import Record, result_record
from pytest_tensorspec.report.text import failure_text, headline, inert
from pytest_tensorspec.runtime.environments import StartupError
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pipeline import AHEAD
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.settings import Sides

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession

RECORDS = "tscase_records"
"""The report's attribute that holds the item's records. xdist carries it to the controller."""
STARTUP_ERROR = "tscase_startup_error"


def _case(tensor_comparator: TensorComparator) -> None:
    """Declares the fixtures of every item."""


class Item(pytest.Function):
    execution: Execution
    records: list[Record]

    @classmethod
    def named(cls, parent: pytest.Collector, name: str, sides: Sides, execution: Execution) -> Self:
        item = cls.from_parent(
            parent,
            name=f"{name}[{sides.target.label}]",
            callobj=_case,
            fixtureinfo=execution.fixtures.get(parent),
        )
        execution.fixtures[parent] = getattr(item, "_fixtureinfo", None)
        item.execution = execution
        return item

    @cached_property
    def id(self) -> Any:
        """From pytest 9.2, `--lf` finds an item only if its id is split as the cached text would be."""
        plain = super().id
        return type(plain).parse(str(plain))

    def jobs(self) -> list[Job]:
        raise NotImplementedError

    def runtest(self) -> None:
        comparator: Any = self.funcargs["tensor_comparator"]
        self.records = self.execution.run(self.jobs(), comparator)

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
        for record in self.records:
            if self.duplicates:
                record |= {
                    "duplicates": len(self.duplicates),
                    "duplicate_lines": list(filter(None, self.duplicates)),
                }
            self.user_properties += properties(record)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.job.entry.line or 1) - 1, self.name


class Execution:
    """Runs items. Outcomes are set on the report, since raising them would cost a traceback each."""

    def __init__(self, session: CaseSession) -> None:
        self.session = session
        self._upcoming: list[Job] = []
        self._position, self._in_order = -1, not hasattr(session.config, "workerinput")
        self.fixtures: dict[pytest.Collector, Any] = {}
        """What pytest has worked out of the fixtures under a collector, which is the same for all its items."""
        self._startup_error: str | None = None
        option = session.config.option
        self._variants: int | None = option.tscase_explore
        self._scripts = Path(option.tscase_scripts).absolute() if option.tscase_scripts else None
        if self._variants is not None and self._variants < 0:
            raise pytest.UsageError(f"--tscase-explore takes a number from 0, not {self._variants}")
        if self._scripts and self._variants is None:
            raise pytest.UsageError(
                "--tscase-scripts needs --tscase-explore; 0 only shrinks the cases that fail"
            )

    def start_early(self, all_sides: Iterable[Sides]) -> None:
        """Let the frameworks import while pytest collects. Under xdist, the controller builds the venvs."""
        option, pool = self.session.config.option, self.session.comparator._runner.pool
        in_worker, gateways = hasattr(self.session.config, "workerinput"), getattr(option, "tx", None)
        if option.collectonly:
            return
        for sides in all_sides:
            if in_worker:
                with contextlib.suppress(StartupError):  # The first item meets it again, and reports it.
                    pool.workers(sides)
            elif not gateways:
                pool.workers(sides)
            elif all(each.endswith("popen") for each in gateways):
                pool.prepare(sides)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Note what comes next. An xdist worker is told of one item only; otherwise the order is known."""
        items, self._position = item.session.items, self._position + 1
        in_order = self._in_order and self._position < len(items) and items[self._position] is item
        following = items[self._position + 1 : self._position + 1 + AHEAD] if in_order else [nextitem]
        self._upcoming = [each.job for each in following if isinstance(each, CaseItem)]

    def run(self, jobs: list[Job], comparator: TensorComparator) -> list[Record]:
        records = []
        for position, job in enumerate(jobs, 1):
            if self._startup_error:
                break
            try:
                upcoming = jobs[position : position + AHEAD] or self._upcoming
                records.append(self._record(comparator._runner, job, upcoming))
            except StartupError as error:
                self._startup_error = inert(str(error))
        return records

    def _record(self, runner: Runner, job: Job, upcoming: list[Job]) -> Record:
        if self._variants is None:
            return result_record(
                runner.run(job, upcoming), self.session.settings.seed, self.session.rerun_options
            )
        return explore_job(runner, job, self._variants, self._scripts, self.session.rerun_options)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, Item) and call.when == "call" and call.excinfo is None:
            records, item.records = item.records, []
            setattr(report, RECORDS, records)
            if self._startup_error:
                setattr(report, STARTUP_ERROR, self._startup_error)
                report.outcome, report.longrepr = "failed", self._startup_error
                item.session.shouldstop = "a worker cannot start"
            elif isinstance(item, CaseItem):
                _apply(report, records[0], item)
            elif failed := sum(Outcome(record["outcome"]).fails for record in records):
                report.outcome, report.longrepr = (
                    "failed",
                    f"{failed} of its {len(records)} cases failed; each has its own report",
                )
            elif all(Outcome(record["outcome"]).skips for record in records):
                report.outcome, report.longrepr = (
                    "skipped",
                    (str(item.path), 1, f"none of its {len(records)} cases got a verdict"),
                )
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, Any, Any]:
        """Records cross xdist as JSON: execnet fails on an integer below -2**31, and on a lone surrogate."""
        data = yield
        if data and RECORDS in data:
            data[RECORDS] = json.dumps(data[RECORDS])
        return data


def _apply(report: pytest.TestReport, record: Record, item: CaseItem) -> None:
    outcome = Outcome(record["outcome"])
    if outcome.fails or (outcome is Outcome.KNOWN and item.config.getoption("runxfail", False)):
        report.outcome, report.longrepr = "failed", failure_text(record)
    elif outcome is Outcome.KNOWN:
        report.outcome, report.longrepr = "skipped", failure_text(record)
        report.wasxfail = inert(record["reason"])
    elif outcome.skips:
        report.outcome, report.longrepr = "skipped", (str(item.path), record["line"] or 1, headline(record))


def properties(record: Record) -> list[tuple[str, object]]:
    """What JUnit gets of a record."""
    found: list[tuple[str, object]] = [("case", inert(record["case"])), ("outcome", record["outcome"])]
    if "shrunk" in record:
        found.append(("shrunk", inert(record["shrunk"])))
    if record["culprit"]:
        found.append(("culprit", record["culprit"]))
    if measured := [tensor for tensor in record["tensors"] if tensor["rel"] is not None]:
        worst = max(measured, key=lambda tensor: (not tensor["passed"], tensor["rel"]))
        found += [("worst_tensor", worst["name"]), ("max_abs", worst["max_abs"]), ("rel", worst["rel"])]
    return found
