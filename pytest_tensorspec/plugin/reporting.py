"""Gathers records where the reports arrive, which under xdist is the controller: log, summary, exit code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tensorspec.plugin.items import RECORD, STARTUP_ERROR
from pytest_tensorspec.report.log import Log, LogError, read_results
from pytest_tensorspec.report.summary import Summary

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession

_NARROWING = ("keyword", "markexpr", "lf", "deselect", "tscase_op", "tscase_shard", "tscase_sample")


class Reporter:
    def __init__(self, session: CaseSession) -> None:
        self.session, self.config = session, session.config
        self.summary = Summary()
        self.log: Log | None = None
        self.resumed = 0
        self.stopped = False

    def pytest_sessionstart(self) -> None:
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
                    self.summary.add(record)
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
        if message := getattr(report, STARTUP_ERROR, None):
            pytest.exit(message, pytest.ExitCode.USAGE_ERROR)
        if record := vars(report).pop(RECORD, None):  # pytest keeps every report to the end.
            self.summary.add(record)
            try:
                if self.log:
                    self.log.write("result", record)
            except LogError as error:
                pytest.exit(f"{error}; make room, then use --tscase-resume", pytest.ExitCode.INTERNAL_ERROR)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.stopped = session.exitstatus > pytest.ExitCode.TESTS_FAILED or bool(
            session.shouldstop or session.shouldfail
        )
        finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED)
        if finished and self.summary.outcomes and not self.config.option.collectonly:
            failed = self.summary.failed or not self.summary.has_verdict
            session.exitstatus = pytest.ExitCode.TESTS_FAILED if failed else pytest.ExitCode.OK

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self.summary.outcomes:
            return
        terminalreporter.section("tensorspec")
        if self.resumed:
            terminalreporter.line(f"resumed: {self.resumed} result(s) come from the log")
        for line in self.summary.lines(every_op=self.config.option.verbose > 0):
            terminalreporter.line(line)
        for line in self._stale():
            terminalreporter.line(line, yellow=True)
        if not self.summary.has_verdict:
            terminalreporter.line("no case got a verdict, so the run fails", red=True)

    def _stale(self) -> Iterator[str]:
        session, runner = self.session, self.session.comparator._runner
        narrowed = any(self.config.getoption(name, None) for name in _NARROWING) or any(
            "::" in each for each in self.config.args
        )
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
        return self.summary.stale(relevant, whole_run=bool(sides) and not narrowed and not self.stopped)
