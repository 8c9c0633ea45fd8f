"""Gathers records where the reports arrive, on the controller under xdist: files, summary, exit code."""

from __future__ import annotations

import copy
import json
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.baselines.changes import Change
from pytest_tensorspec.judge.tolerances import RULE_VERSION
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.plugin.baselines import Baselines
from pytest_tensorspec.plugin.items import RECORDS, STARTUP_ERROR
from pytest_tensorspec.plugin.session import DONE, CaseSession
from pytest_tensorspec.report.changes import OLDER_RULE, baseline_status, regression_text, written_lines
from pytest_tensorspec.report.log import Log, LogError, read_results
from pytest_tensorspec.report.page import Page
from pytest_tensorspec.report.records import Record, record_from_json
from pytest_tensorspec.report.summary import Summary
from pytest_tensorspec.report.text import failure_text, inert, junit_properties

_FAILURES_SHOWN = 50
_NARROWING = ("keyword", "markexpr", "lf", "deselect", "tscase_op", "tscase_shard", "tscase_sample")


class Reporter:
    def __init__(self, session: CaseSession, baselines: Baselines) -> None:
        self.session, self.config, self.baselines = session, session.config, baselines
        self.summary = Summary()
        self.log: Log | None = None
        self.page = Page() if session.html_path else None
        self.resumed = 0
        self.stopped = False
        self._written: list[str] = []
        self._write_errors: list[str] = []
        self._kinds: dict[str, tuple[str, str] | None] = {}
        """The op and cause of each failed item, by node id. None for a group."""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._pytest_session = session
        if (path := self.session.log_path) is None:
            return
        try:
            if self.session.done:
                self._resume(path)
            if not self.config.option.collectonly:
                self.log = Log(path, append=bool(self.config.option.tscase_resume))
                self.config.add_cleanup(self.log.close)
        except LogError as error:
            raise pytest.UsageError(str(error)) from None

    def _resume(self, path: Path) -> None:
        for record in read_results(path):
            if record.seed != self.session.settings.seed:
                raise LogError(f"{path} was written with seed {record.seed}; resume it with that seed")
            # A pass from a run that did not time was never tried again either, so it may be flaky.
            unproven = record.outcome is Outcome.PASSED and record.timing is None
            self._add(
                self.baselines.classified(record, slower=record.baseline is Change.SLOWER),
                to_baseline=not unproven,
            )
            self.resumed += 1

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[DONE] = list(self.session.done)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        records = vars(report).pop(RECORDS, ())  # pytest keeps every report to the end.
        for record in map(record_from_json, json.loads(records)) if isinstance(records, str) else records:
            self._add(record)
            try:
                if self.log:
                    self.log.write(record)
            except LogError as error:
                pytest.exit(f"{error}; make room, then use --tscase-resume", pytest.ExitCode.INTERNAL_ERROR)
            if self.baselines.fails(record):
                failed = self._report_apart(report, record) if self.config.option.tscase_group else report
                self._kinds[failed.nodeid] = record.op, record.cause
        if message := getattr(report, STARTUP_ERROR, None):
            pytest.exit(message, pytest.ExitCode.USAGE_ERROR)

    def _add(self, record: Record, *, to_baseline: bool = True) -> None:
        self.summary.add(record)
        if self.page:
            self.page.add(record)
        if self.baselines.updating and to_baseline:
            self.baselines.record(record)

    def _report_apart(self, of_group: pytest.TestReport, record: Record) -> pytest.TestReport:
        """Give a failed case of a group a report of its own, as if it had been an item."""
        self._kinds[of_group.nodeid] = None
        node_id = f"{of_group.nodeid.rpartition('::')[0]}::{record.name}"
        node = node_id, (record.file or "", None, record.name)
        text = regression_text(record) if self.baselines.gating else failure_text(record)
        report = pytest.TestReport(*node, {}, "failed", text, "call", duration=record.seconds)
        teardown = pytest.TestReport(
            *node, {}, "passed", None, "teardown", user_properties=junit_properties(record)
        )
        self._pytest_session.testscollected += 1
        for each in (report, teardown):
            self.config.hook.pytest_runtest_logreport(report=each)
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_shortened(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Of many failures, show one of each kind. pytest's own listing takes quadratic time."""
        if not self._kinds:
            return (yield)
        failed = terminalreporter.stats.get("failed", [])
        many = len(self._kinds) > _FAILURES_SHOWN and self.config.option.verbose <= 1
        firsts = {self._kinds[each.nodeid]: each for each in reversed(failed) if each.nodeid in self._kinds}
        firsts.pop(None, None)
        shown = {each.nodeid for each in list(firsts.values())[-_FAILURES_SHOWN:]} if many else self._kinds
        terminalreporter.stats["failed"] = [
            e for e in failed if e.nodeid in shown or e.nodeid not in self._kinds
        ]
        try:
            return (yield)
        finally:
            terminalreporter.stats["failed"] = failed
            if many:
                terminalreporter.line(
                    f"{len(shown)} failed cases are shown, one of a kind; the log, JUnit and -vv have all"
                )

    def _cut_to_headlines(self, failed: list[pytest.TestReport]) -> None:
        """For pytest's short summary, which on CI and with -vv would print each whole report again."""
        for position, report in enumerate(failed):
            if report.nodeid in self._kinds and isinstance(report.longrepr, str):
                failed[position] = copy.copy(report)
                failed[position].longrepr = report.longrepr.partition("\n")[0]

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.stopped = session.exitstatus > pytest.ExitCode.TESTS_FAILED or bool(
            session.shouldstop or session.shouldfail
        )
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if finished and self.summary.outcomes and not self.config.option.collectonly:
            failed = self.summary.changes.regressions if self.baselines.gating else self.summary.failed
            failed = failed or not self.summary.has_verdict
            session.exitstatus = pytest.ExitCode.TESTS_FAILED if failed else pytest.ExitCode.OK
        if self.summary.outcomes and not self.config.option.collectonly:
            for write in (self._write_baseline, self._write_page):
                try:
                    write()
                except TensorspecError as error:
                    self._write_errors.append(f"error: {error}")
                    session.exitstatus = pytest.ExitCode.INTERNAL_ERROR

    def _write_baseline(self) -> None:
        if not self.baselines.updating:
            return
        if not self.summary.has_verdict:
            self._written.append("the baseline is left as it was")
            return
        path, notes = self.baselines.path, self.config.option.tscase_baseline_notes
        self._written += written_lines(
            self.baselines.refresh.write(path, notes, whole_run=self._whole_run), path
        )

    def _write_page(self) -> None:
        if self.page and self.session.html_path:
            self.page.write(self.session.html_path)
            self._written.append(f"wrote {self.session.html_path}")

    @property
    def _whole_run(self) -> bool:
        narrowed = any(self.config.getoption(name, None) for name in _NARROWING)
        return not (narrowed or self.stopped or any("::" in each for each in self.config.args))

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self.summary.outcomes:
            return
        if self.config.option.tbstyle != "no":  # Else the short summary is the only place for the details.
            self._cut_to_headlines(terminalreporter.stats.get("failed", []))
        terminalreporter.section("tensorspec")
        if self.resumed:
            terminalreporter.line(f"resumed: {self.resumed} result(s) come from the log")
        for line in self.summary.lines(every_op=self.config.option.verbose > 0):
            terminalreporter.line(line)
        if self.baselines.in_use:
            baseline = self.baselines.baseline
            status = baseline_status(baseline, self.baselines.path, updating=self.baselines.updating)
            terminalreporter.line(status, yellow=baseline is None)
            if baseline and baseline.rule < RULE_VERSION and not self.baselines.updating:
                terminalreporter.line(OLDER_RULE, yellow=True)
        for line in self._written:
            terminalreporter.line(inert(line))
        for line in self._write_errors:
            terminalreporter.line(inert(line), red=True)
        for line in self._stale():
            terminalreporter.line(line, yellow=True)
        if not self.summary.has_verdict:
            terminalreporter.line("no case got a verdict, so the run fails", red=True)

    def _stale(self) -> Iterator[str]:
        session, all_sides = self.session, self.session.all_sides
        entries = {
            each.where: each
            for file in (None, *session.files)
            for each in session.runner.known.for_file(file)
        }
        relevant = [entry for entry in entries.values() if not all_sides or entry.concerns(all_sides)]
        return self.summary.stale(relevant, whole_run=bool(all_sides) and self._whole_run)
