"""The test item of one case and target, and how its record reaches the report."""

from __future__ import annotations

import contextlib
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.comparator import TensorComparator
from pytest_tensorspec.report.records import Record, result_record
from pytest_tensorspec.report.text import failure_text, headline, inert
from pytest_tensorspec.runtime.environments import StartupError
from pytest_tensorspec.runtime.runner import Job
from pytest_tensorspec.runtime.settings import Sides

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession

RECORD = "tscase_record"
"""The report's attribute that holds the record. xdist carries it to the controller."""
STARTUP_ERROR = "tscase_startup_error"


def _case(tensor_comparator: TensorComparator) -> None:
    """Declares the fixtures of every item."""


class CaseItem(pytest.Function):
    job: Job
    execution: Execution
    duplicates: tuple[int | None, ...] = ()
    """The line of each repetition of the case, where that is in the same text file."""
    record: Record | None = None

    @classmethod
    def of(cls, parent: pytest.Collector, job: Job, execution: Execution) -> CaseItem:
        name = f"{job.entry.id}[{job.sides.target.label}]"
        item = cls.from_parent(parent, name=name, originalname=job.entry.id, callobj=_case)
        item.job, item.execution = job, execution
        item.add_marker(pytest.mark.tscase)
        return item

    def runtest(self) -> None:
        comparator: Any = self.funcargs["tensor_comparator"]
        self.record = self.execution.run(self, comparator)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.job.entry.line or 1) - 1, self.name


class Execution:
    """Runs items. Outcomes are set on the report, since raising them would cost a traceback each."""

    def __init__(self, session: CaseSession) -> None:
        self.session = session
        self._upcoming: Job | None = None
        self._startup_error: str | None = None

    def start_early(self, all_sides: Iterable[Sides]) -> None:
        """Let the frameworks import while pytest collects. Under xdist, the controller builds the venvs."""
        option, pool = self.session.config.option, self.session.comparator._runner.pool
        if option.collectonly:
            return
        controller = bool(getattr(option, "tx", None)) and not hasattr(self.session.config, "workerinput")
        if controller and not all(each.partition("//")[0].endswith("popen") for each in option.tx):
            return
        with contextlib.suppress(*[StartupError] * hasattr(self.session.config, "workerinput")):
            for sides in all_sides:
                pool.prepare(sides) if controller else pool.workers(sides)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, nextitem: pytest.Item | None) -> None:
        self._upcoming = nextitem.job if isinstance(nextitem, CaseItem) else None

    def run(self, item: CaseItem, comparator: TensorComparator) -> Record | None:
        if self._startup_error:
            return None
        try:
            result = comparator._runner.run(item.job, self._upcoming)
        except StartupError as error:
            self._startup_error = inert(str(error))
            return None
        record = result_record(result, self.session.settings.seed, self.session.rerun_options)
        if item.duplicates:
            record |= {
                "duplicates": len(item.duplicates),
                "duplicate_lines": list(filter(None, item.duplicates)),
            }
        item.user_properties += _properties(record)
        return record

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if isinstance(item, CaseItem) and call.when == "call" and call.excinfo is None:
            record, item.record = item.record, None
            if record is None:
                setattr(report, STARTUP_ERROR, self._startup_error)
                report.outcome, report.longrepr = "failed", self._startup_error
                item.session.shouldstop = "a worker cannot start"
            else:
                apply_record(report, record, item)
        return report


def apply_record(report: pytest.TestReport, record: Record, item: CaseItem) -> None:
    setattr(report, RECORD, record)
    outcome = Outcome(record["outcome"])
    if outcome.fails or (outcome is Outcome.KNOWN and item.config.getoption("runxfail", False)):
        report.outcome, report.longrepr = "failed", failure_text(record)
    elif outcome is Outcome.KNOWN:
        report.outcome, report.longrepr = "skipped", failure_text(record)
        report.wasxfail = inert(record["reason"])
    elif outcome.skips:
        report.outcome, report.longrepr = "skipped", (str(item.path), record["line"] or 1, headline(record))


def _properties(record: Record) -> list[tuple[str, object]]:
    properties: list[tuple[str, object]] = [("case", inert(record["case"])), ("outcome", record["outcome"])]
    if record["culprit"]:
        properties.append(("culprit", record["culprit"]))
    if measured := [tensor for tensor in record["tensors"] if tensor["rel"] is not None]:
        worst = max(measured, key=lambda tensor: (not tensor["passed"], tensor["rel"]))
        properties += [("worst_tensor", worst["name"]), ("max_abs", worst["max_abs"]), ("rel", worst["rel"])]
    return properties
