"""Takes records off pytest's reports and logs them, and sees to it that every case that began has one."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.baselines.changes import Change
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Verdict
from pytest_tensorspec.plugin.baselines import Baselines
from pytest_tensorspec.plugin.basis import Bases
from pytest_tensorspec.plugin.execution import Execution
from pytest_tensorspec.plugin.identities import Logged
from pytest_tensorspec.plugin.items import CONVICTIONS, RECORDS, STARTUP_ERROR
from pytest_tensorspec.plugin.planning import LOGGED, Plan
from pytest_tensorspec.plugin.resuming import Resuming
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.changes import regression_text
from pytest_tensorspec.report.encoding import record_from_bytes
from pytest_tensorspec.report.ledger import Ledger
from pytest_tensorspec.report.log import Log, LogError, LogReader
from pytest_tensorspec.report.records import Key, Record, RunRecord
from pytest_tensorspec.report.text import failure_text, junit_properties

_PLAIN_RUN = RunRecord()


class Gathering:
    """A later record of a case replaces an earlier one: in the ledger at once, and in the log at the end."""

    def __init__(
        self, session: CaseSession, plan: Plan, bases: Bases, baselines: Baselines, execution: Execution
    ) -> None:
        self.session, self.config, self._plan = session, session.config, plan
        self._bases, self._baselines, self._execution = bases, baselines, execution
        self.ledger, self.log = Ledger(), None
        self.config.add_cleanup(self.ledger.close)
        self.log_is_untidy = False
        self.resumed = 0
        """How many of the ledger's first records come from the log."""
        self.kinds: dict[str, tuple[str, str] | None] = {}
        """The op and cause of each failed item, by node id. None for a group."""
        self.revised: dict[str, Record] = {}
        """By node id, the records that came after their item's own report."""
        self.reruns: Counter[str] = Counter()
        """By node id, the attempts that another plugin has set aside."""
        self._failed: set[Key] = set()

    @cached_property
    def run(self) -> RunRecord:
        warnings = dict.fromkeys([*self.session.warnings, *self._baselines.warnings()])
        return RunRecord(self._baselines.gating, self.session.settings.min_verdicts, tuple(warnings))

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._pytest_session = session
        path, option = self.session.log_path, self.config.option
        if path is None:
            return
        try:
            if not option.collectonly:
                self.log = Log(path)
                self.config.add_cleanup(self.log.close)
            if option.tscase_resume and path.is_file():
                self._resume(path)
            if self.log:
                self.log.start(append=bool(option.tscase_resume))
        except TensorspecError as error:
            raise pytest.UsageError(str(error)) from None

    def _resume(self, path: Path) -> None:
        reader = LogReader(path)
        Resuming(self.session, self._bases, path).check(reader)
        if getattr(self.config.option, "tx", None):
            self.session.runner.close()  # xdist's workers start their own.
        for record in reader:
            self._plan.logged.append(Logged.of(record))
            self.ledger.add(self._baselines.classified(record, slower=record.baseline is Change.SLOWER))
            self.resumed += 1
        self.log_is_untidy = reader.is_untidy

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[LOGGED] = list(map(tuple, self._plan.logged))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.outcome == "passed" and report.when != "call" and not hasattr(report, RECORDS):
            return
        records, convictions = (_taken(report, name) for name in (RECORDS, CONVICTIONS))
        if report.outcome == "rerun":  # pytest-rerunfailures is about to try again.
            self.reruns[report.nodeid] += 1
        elif report.when == "???":  # xdist's word for an item whose worker died.
            self._add_lost(report)
        else:
            reruns = self.reruns[report.nodeid]
            self._add_of_item(
                report, [each.replace(reruns=reruns) for each in records] if reruns else records
            )
        for record in convictions:
            if self._add(record):
                self._revise(record)
        if message := getattr(report, STARTUP_ERROR, None):
            pytest.exit(message, pytest.ExitCode.USAGE_ERROR)

    def _add_lost(self, report: pytest.TestReport) -> None:
        why = f"the pytest process that had it died ({report.longrepr}); --tscase-resume runs it again"
        verdict = Verdict(Outcome.CRASH, Cause.NO_RESULT, message=why)
        records = [self._execution.unjudged(job, verdict) for job in self._plan.jobs_of(report.nodeid)]
        for record in filter(self._add, records):
            if self.config.option.tscase_group:
                self.kinds[report.nodeid] = None
                self._revise(record)
            else:
                self.kinds[report.nodeid], self.revised[report.nodeid] = (record.op, record.cause), record

    def _add_of_item(self, report: pytest.TestReport, records: Iterable[Record]) -> None:
        for record in filter(self._add, records):
            if self._baselines.fails(record) and self.config.option.tscase_group and not record.test:
                self.kinds[report.nodeid] = None
                self._report_apart(record)
            elif self._baselines.fails(record):
                self.kinds[report.nodeid] = record.op, record.cause

    def _add(self, record: Record) -> bool:
        """False for a record that is left out, since nothing but another failure replaces a failure."""
        if self._baselines.fails(record):
            self._failed.add(record.key)
        elif self._failed and record.key in self._failed:
            return False
        self.ledger.add(record)
        if self.log:
            try:
                self.log.write(record if self.run == _PLAIN_RUN else record.replace(run=self.run))
            except LogError as error:
                pytest.exit(f"{error}; make room, then use --tscase-resume", pytest.ExitCode.INTERNAL_ERROR)
        return True

    def node_id_of(self, record: Record) -> str:
        """That which the case has as an item of its own."""
        if record.test:
            return record.test
        file = self.session.node_id_of(Path(record.file or "").absolute())
        return f"{file}::{record.name}" if record.line else f"{file}::{record.op}::{record.name}"

    def _revise(self, record: Record) -> None:
        node_id = self.node_id_of(record)
        self.revised[node_id] = record
        if not self._baselines.fails(record):
            return
        if terminal := self.config.pluginmanager.get_plugin("terminalreporter"):
            for reports in filter(None, map(terminal.stats.get, ("passed", "failed", "skipped", "xfailed"))):
                reports[:] = [each for each in reports if each.nodeid != node_id]
        self._report_apart(record)

    def _report_apart(self, record: Record) -> None:
        """Give a failed case a report of its own, as if it had just been run as an item."""
        node = self.node_id_of(record), (record.file or "", None, record.name)
        text = regression_text(record) if self._baselines.gating else failure_text(record)
        properties = junit_properties(record) if self.session.settings.junit_properties else []
        report = pytest.TestReport(*node, {}, "failed", text, "call", duration=record.seconds)
        teardown = pytest.TestReport(*node, {}, "passed", None, "teardown", user_properties=properties)
        self._pytest_session.testscollected += report.nodeid not in self.revised
        self.kinds[report.nodeid] = record.op, record.cause
        for each in (report, teardown):
            self.config.hook.pytest_runtest_logreport(report=each)


def _taken(report: pytest.TestReport, name: str) -> list[Record]:
    """pytest keeps every report to the end, so the records come off it."""
    return [record_from_bytes(each) if type(each) is bytes else each for each in vars(report).pop(name, ())]
