"""Runs items, and puts their records and outcomes on pytest's reports."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import pytest

from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.plugin.exploring import explore_job
from pytest_tensorspec.plugin.items import RECORDS, STARTUP_ERROR, CaseItem, Item
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import failure_text, headline, inert, junit_properties
from pytest_tensorspec.runtime.environments import StartupError
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pipeline import AHEAD


class Execution:
    """Outcomes are set on the report, since raising them would cost a traceback each."""

    def __init__(self, session: CaseSession, runs_ahead: Callable[[], bool]) -> None:
        """`runs_ahead` is false in a run that times: later cases would keep the workers busy meanwhile."""
        self.session, self._runs_ahead = session, runs_ahead
        self._upcoming: list[Job] = []
        self._position = -1
        self._startup_error: str | None = None
        option = session.config.option
        self._variants: int | None = option.tscase_explore
        self._scripts = Path(option.tscase_scripts).absolute() if option.tscase_scripts else None

    def start_early(self) -> None:
        """Let the frameworks import while pytest collects. Under xdist, the controller builds the venvs."""
        all_sides, option, pool = self.session.all_sides, self.session.config.option, self.session.runner.pool
        gateways = getattr(option, "tx", None)
        if option.collectonly:
            return
        for sides in all_sides:
            if self.session.is_xdist_worker:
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
        in_order = (
            not self.session.is_xdist_worker and self._position < len(items) and items[self._position] is item
        )
        following = items[self._position + 1 : self._position + 1 + AHEAD] if in_order else [nextitem]
        self._upcoming = [each.job for each in following if isinstance(each, CaseItem)]

    def run(self, jobs: list[Job]) -> list[Record]:
        records = []
        for position, job in enumerate(jobs, 1):
            if self._startup_error:
                break
            upcoming = jobs[position : position + AHEAD] or self._upcoming
            try:
                records.append(self._record(job, upcoming if self._runs_ahead() else []))
            except StartupError as error:
                self._startup_error = inert(str(error))
        return records

    def _record(self, job: Job, upcoming: list[Job]) -> Record:
        session = self.session
        if self._variants is None:
            return result_record(
                session.runner.run(job, upcoming), session.settings.seed, session.rerun_options
            )
        return explore_job(session.runner, job, self._variants, self._scripts, session.rerun_options)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if not (isinstance(item, Item) and call.when == "call" and call.excinfo is None):
            return (yield)
        records, item.records = item.records, []
        if isinstance(item, CaseItem) and records:
            item.user_properties += junit_properties(records[0])
        report = yield
        setattr(report, RECORDS, records)
        if self._startup_error:
            setattr(report, STARTUP_ERROR, self._startup_error)
            report.outcome, report.longrepr = "failed", self._startup_error
            item.session.shouldstop = "a worker cannot start"
        elif isinstance(item, CaseItem):
            _set_outcome_of_case(report, records[0], item)
        else:
            _set_outcome_of_group(report, records, item)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_report_to_serializable(self) -> Generator[None, Any, Any]:
        """Records cross xdist as JSON: execnet fails on an integer below -2**31, and on a lone surrogate."""
        data = yield
        if data and RECORDS in data:
            data[RECORDS] = json.dumps([record.as_json() for record in data[RECORDS]])
        return data


def _set_outcome_of_case(report: pytest.TestReport, record: Record, item: Item) -> None:
    outcome = record.outcome
    if outcome.fails or (outcome is Outcome.KNOWN and item.config.getoption("runxfail", False)):
        report.outcome, report.longrepr = "failed", failure_text(record)
    elif outcome is Outcome.KNOWN:
        report.outcome, report.longrepr = "skipped", failure_text(record)
        report.wasxfail = inert(record.reason or "")
    elif outcome.skips:
        report.outcome, report.longrepr = "skipped", (str(item.path), record.line or 1, headline(record))


def _set_outcome_of_group(report: pytest.TestReport, records: list[Record], item: Item) -> None:
    if failed := sum(record.outcome.fails for record in records):
        report.outcome = "failed"
        report.longrepr = f"{failed} of its {len(records)} cases failed; each has its own report"
    elif all(record.outcome.skips for record in records):
        report.outcome = "skipped"
        report.longrepr = str(item.path), 1, f"none of its {len(records)} cases got a verdict"
