"""Runs items, and puts their records and outcomes on pytest's reports."""

from __future__ import annotations

import contextlib
import traceback
import unittest
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pytest

from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Verdict
from pytest_tensorspec.plugin.baselines import Baselines
from pytest_tensorspec.plugin.basis import Bases
from pytest_tensorspec.plugin.exploring import explore_job
from pytest_tensorspec.plugin.items import CONVICTIONS, RECORDS, STARTUP_ERROR, Item
from pytest_tensorspec.plugin.session import SHARING, CaseSession
from pytest_tensorspec.plugin.shipping import Shipping
from pytest_tensorspec.plugin.upcoming import Upcoming
from pytest_tensorspec.report.recording import result_record
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import failure_text, headline, inert, junit_properties
from pytest_tensorspec.runtime.dumping import dump
from pytest_tensorspec.runtime.environments import StartupError, find_interpreter
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.launching import Launch
from pytest_tensorspec.runtime.pipeline import AHEAD


class Execution:
    """Outcomes are set on the report, since raising them would cost a traceback each."""

    def __init__(self, session: CaseSession, bases: Bases, baselines: Baselines, shipping: Shipping) -> None:
        self.session, self._bases, self._baselines = session, bases, baselines
        self._upcoming, self._shipping = Upcoming(session.config), shipping
        self._expected: list[Job] = []
        """The jobs that may have been sent ahead for later items."""
        self._startup_error: str | None = None
        option = session.config.option
        self._variants: int | None = option.tscase_explore
        self._dump = partial(dump, Path(option.tscase_dump).absolute()) if option.tscase_dump else None
        self._scripts = Path(option.tscase_scripts).absolute() if option.tscase_scripts else None

    def start_early(self) -> None:
        """Let the frameworks import while pytest collects. Under xdist, the controller does it for all."""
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
            elif not self.session.has_remote_workers:
                self._import_for_all(sides)

    def _import_for_all(self, sides: Sides) -> None:
        settings = self.session.settings
        for target in sides.by_side.values():
            interpreter = find_interpreter(target, settings, self.session.runner.pool.progress)
            if shared := Launch(target, interpreter, settings).start_shared():
                self.session.config.add_cleanup(shared.close)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[SHARING] = self.session.settings.sharing

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(
        self, item: pytest.Item, nextitem: pytest.Item | None
    ) -> Generator[None, object, object]:
        self._upcoming.begin(item, nextitem)
        self._shipping.begin(item)
        return (yield)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """pytest-timeout's limit becomes the workers'. Its own timer would end the item, and leave the hang."""
        if not isinstance(item, Item):
            return None
        self.session.runner.set_timeout(min(settings.timeout, self.session.settings.timeout))
        return True

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self, item: pytest.Item) -> bool | None:
        if not isinstance(item, Item):
            return None
        self.session.runner.set_timeout(self.session.settings.timeout)
        return True

    def run(self, item: Item) -> list[Record]:
        records, jobs = [], self._upcoming.jobs_of(item)
        # In a run that times, later cases would keep the workers busy meanwhile.
        self._expected = [] if self._baselines.times_any else self._upcoming.jobs()
        expected = [] if self._baselines.times_any else jobs + self._expected
        for position, job in enumerate(jobs, 1):
            if self._startup_error:
                break
            upcoming = expected[position : position + AHEAD]
            try:
                records.append(
                    self._baselines.assessed(self._record(job, upcoming), job, self.session.runner)
                )
            except StartupError as error:
                self._startup_error = inert(str(error))
            except (Exception, pytest.fail.Exception):  # As from another plugin's alarm, or a fault of ours.
                self.session.runner.close()  # Nobody knows which replies are still on their way.
                why = f"it was cut short: {traceback.format_exc(-3)}"
                records.append(self.unjudged(job, Verdict(Outcome.ERROR, Cause.NO_RESULT, message=why)))
        return records

    def _record(self, job: Job, upcoming: list[Job]) -> Record:
        session = self.session
        if session.log_path:
            self._bases.of(job.sides, job.file, job.entry.op)  # While the workers are still idle.
        if self._variants is None:
            return self.record_of(session.runner.run(job, upcoming, self._dump))
        record = explore_job(session.runner, job, self._variants, self._scripts, session.rerun_options)
        return self._with_basis(record, job)

    def record_of(self, result: Result) -> Record:
        record = result_record(result, self.session.settings.seed, self.session.rerun_options)
        return self._with_basis(record, result.job)

    def _with_basis(self, record: Record, job: Job) -> Record:
        if self.session.log_path is None:
            return record
        sides = None if record.is_provisional else job.sides
        return record.replace(basis=self._bases.of(sides, job.file, job.entry.op))

    def unjudged(self, job: Job, verdict: Verdict) -> Record:
        return self._baselines.classified(self.record_of(self.session.runner.unjudged(job, verdict)))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        if not isinstance(item, Item) or call.when == "teardown":
            return (yield)
        if call.excinfo:  # As when a fixture fails or skips.
            report = yield
            verdict = _verdict_of_exception(call.excinfo)
            setattr(report, RECORDS, [self.unjudged(job, verdict) for job in item.unit.jobs()])
            return report
        if call.when == "setup":
            return (yield)
        records, convictions = self._with_convictions(item.records)
        item.records = ()
        if item.job and records and self.session.settings.junit_properties:
            # An earlier attempt at the item may have left its own.
            kept = [each for each in item.user_properties if each not in item.own_properties]
            item.own_properties = junit_properties(records[0])
            item.user_properties[:] = [*kept, *item.own_properties]
        report = yield
        vars(report).update({RECORDS: records, CONVICTIONS: convictions})
        if self._startup_error:
            setattr(report, STARTUP_ERROR, self._startup_error)
            report.outcome, report.longrepr = "failed", self._startup_error
            item.session.shouldstop = "a worker cannot start"
        elif item.job:
            _set_outcome_of_case(report, records[0], item)
        else:
            _set_outcome_of_group(report, records, item)
        return report

    def _with_convictions(self, records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
        """The item's records, in which convictions take the place of what they concern, and the other convictions."""
        found = map(self.record_of, self.session.runner.take_convictions(self._expected))
        convictions = {each.key: self._baselines.classified(each) for each in found}
        records = [convictions.pop(each.key, each) for each in records] if convictions else list(records)
        return records, list(convictions.values())


def _verdict_of_exception(raised: pytest.ExceptionInfo[BaseException]) -> Verdict:
    if raised.errisinstance((pytest.skip.Exception, pytest.xfail.Exception, unittest.SkipTest)):
        return Verdict(
            Outcome.UNSUPPORTED, Cause.SKIPPED_BY_PYTEST, message=f"pytest skipped it: {raised.value}"
        )
    return Verdict(Outcome.ERROR, Cause.NO_RESULT, message=f"its item failed: {raised.exconly()}")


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
