"""Gathers records where the reports arrive, on the controller under xdist: files, summary, exit code."""

from __future__ import annotations

import copy
import json
from collections.abc import Generator, Iterator
from typing import TYPE_CHECKING, Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.judge.baseline import Change
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.plugin.baselines import regression_text
from pytest_tensorspec.plugin.items import RECORDS, STARTUP_ERROR, properties
from pytest_tensorspec.report.baseline_file import Baseline
from pytest_tensorspec.report.log import Log, LogError, read_results
from pytest_tensorspec.report.page import Page
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.refresh import Refresh
from pytest_tensorspec.report.summary import Summary
from pytest_tensorspec.report.text import failure_text, inert

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession

_FAILURES_SHOWN = 50
_NARROWING = ("keyword", "markexpr", "lf", "deselect", "tscase_op", "tscase_shard", "tscase_sample")


class Reporter:
    def __init__(self, session: CaseSession) -> None:
        self.session, self.config = session, session.config
        self.summary = Summary()
        self.log: Log | None = None
        self.baselines = session.baselines
        self.page = Page() if session.html_path else None
        self.refresh: Refresh | None = None
        self._closing: list[str] = []
        self.resumed = 0
        self.stopped = False
        self._kinds: dict[str, str] = {}
        """The op and cause of each failed item, by node id."""

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._pytest_session = session
        if self.baselines.updating:
            old, root = self.baselines.baseline or Baseline(), self.session.settings.root
            self.refresh = Refresh(old, root, keep_regressed=self.baselines.gating)
        path, resume = self.session.log_path, bool(self.config.option.tscase_resume)
        if path is None:
            return
        try:
            if self.session.done:
                for record in read_results(path):
                    if record.get("seed", self.session.settings.seed) != self.session.settings.seed:
                        raise LogError(
                            f"{path} was written with seed {record['seed']}; resume it with that seed"
                        )
                    self.baselines.classify(record, slower=record.get("baseline") == Change.SLOWER)
                    # A pass from a run that did not time was never tried again either.
                    self._add(record, to_baseline=record["outcome"] != Outcome.PASSED or "timing" in record)
                    self.resumed += 1
            if not self.config.option.collectonly:
                self.log = Log(path, append=resume)
                self.config.add_cleanup(self.log.close)
        except LogError as error:
            raise pytest.UsageError(str(error)) from None

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["tscase_done"] = list(self.session.done)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        records = vars(report).pop(RECORDS, ())  # pytest keeps every report to the end.
        for record in json.loads(records) if isinstance(records, str) else records:
            self._add(record)
            try:
                if self.log:
                    self.log.write("result", record)
            except LogError as error:
                pytest.exit(f"{error}; make room, then use --tscase-resume", pytest.ExitCode.INTERNAL_ERROR)
            if self.baselines.fails(record):
                self._failed(report, record)
        if message := getattr(report, STARTUP_ERROR, None):
            pytest.exit(message, pytest.ExitCode.USAGE_ERROR)

    def _add(self, record: Record, *, to_baseline: bool = True) -> None:
        self.summary.add(record)
        if self.page:
            self.page.add(record)
        if self.refresh and to_baseline:
            self.refresh.add(record)

    def _failed(self, report: pytest.TestReport, record: Record) -> None:
        if self.config.option.tscase_group:
            self._kinds[report.nodeid] = "group"
            name = f"{record['id']}[{record['target']}]"
            node = f"{report.nodeid.rpartition('::')[0]}::{name}", (record["file"], None, name)
            text = regression_text(record) if self.baselines.gating else failure_text(record)
            change = [("baseline", record["baseline"])] if "baseline" in record else []
            report = pytest.TestReport(*node, {}, "failed", text, "call", duration=record["seconds"])
            teardown = pytest.TestReport(
                *node, {}, "passed", None, "teardown", user_properties=properties(record) + change
            )
            self._pytest_session.testscollected += 1
            for each in (report, teardown):
                self.config.hook.pytest_runtest_logreport(report=each)
        self._kinds[report.nodeid] = f"{record['op']} {record.get('cause')}"

    @pytest.hookimpl(wrapper=True, tryfirst=True, specname="pytest_terminal_summary")
    def pytest_terminal_summary_shortened(self, terminalreporter: pytest.TerminalReporter) -> Generator[None]:
        """Of many failures, show one of each kind. pytest's own listing takes quadratic time."""
        if not self._kinds:
            return (yield)
        failed = terminalreporter.stats.get("failed", [])
        many = len(self._kinds) > _FAILURES_SHOWN and self.config.option.verbose <= 1
        firsts = {self._kinds[each.nodeid]: each for each in reversed(failed) if each.nodeid in self._kinds}
        firsts.pop("group", None)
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
                    self._closing.append(f"error: {error}")
                    session.exitstatus = pytest.ExitCode.INTERNAL_ERROR

    def _write_baseline(self) -> None:
        if self.refresh and not self.summary.has_verdict:
            self._closing.append("the baseline is left as it was")
        elif self.refresh:
            notes = self.config.option.tscase_baseline_notes
            self._closing += self.refresh.write(self.baselines.path, notes, whole_run=self._whole_run)

    def _write_page(self) -> None:
        if self.page and self.session.html_path:
            self.page.write(self.session.html_path)
            self._closing.append(f"wrote {self.session.html_path}")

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
            terminalreporter.line(self.baselines.status(), yellow=self.baselines.baseline is None)
        for line in self._closing:
            terminalreporter.line(inert(line), red=line.startswith("error"))
        for line in self._stale():
            terminalreporter.line(line, yellow=True)
        if not self.summary.has_verdict:
            terminalreporter.line("no case got a verdict, so the run fails", red=True)

    def _stale(self) -> Iterator[str]:
        session, runner = self.session, self.session.comparator._runner
        sides = [each for source in session.files.values() for each in session.settings.sides(source.header)]
        present = {
            name
            for each in sides
            for t in (each.target, each.reference)
            if t
            for name in (t.name, t.framework)
        }
        entries = {
            entry.where: entry for file in (None, *session.files) for entry in runner.differences(file)
        }
        devices = {each.target.device.kind for each in sides}
        relevant = [
            (where, f"{', '.join(entry.ops)}: {entry.reason}")
            for where, entry in entries.items()
            if not sides
            or (
                all(name in present for name, _ in entry.versions)
                and not devices.isdisjoint(entry.devices or devices)
            )
        ]
        return self.summary.stale(relevant, whole_run=bool(sides) and self._whole_run)
