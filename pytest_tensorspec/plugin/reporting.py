"""At the end of a run, makes the exit code, the files and the summary, all from the same records."""

from __future__ import annotations

import copy
import itertools
import os
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.plugin.baselines import Baselines
from pytest_tensorspec.plugin.gathering import Gathering
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.changes import baseline_status, written_lines
from pytest_tensorspec.report.difference_text import counts_line
from pytest_tensorspec.report.differences import Differences
from pytest_tensorspec.report.junit import JUnit
from pytest_tensorspec.report.page import Page
from pytest_tensorspec.report.records import Key, Record
from pytest_tensorspec.report.summary import Summary
from pytest_tensorspec.report.text import inert

_FAILURES_SHOWN = 50
_NARROWING = (
    "keyword",
    "markexpr",
    "lf",
    "deselect",
    "tscase_op",
    "tscase_shard",
    "tscase_sample",
    "tscase_retest",
)


class Reporter:
    def __init__(self, session: CaseSession, baselines: Baselines, gathering: Gathering) -> None:
        self.session, self.config, self.baselines = session, session.config, baselines
        self._gathering, self._kinds = gathering, gathering.kinds
        self.summary = Summary()
        self.page = Page() if session.html_path else None
        self.resumed = 0
        self.stopped = False
        self._replaced: set[Key] = set()
        """The cases that have several lines in the log."""
        self._retested: list[Record] = []
        self._written: list[str] = []
        self._write_errors: list[str] = []
        junit = getattr(self.config.option, "xmlpath", None)
        self._junit_path = junit and Path(os.path.expandvars(junit)).expanduser().absolute()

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

    @pytest.hookimpl(trylast=True)  # After pytest has written its JUnit file.
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self.stopped = session.exitstatus > pytest.ExitCode.TESTS_FAILED or bool(
            session.shouldstop or session.shouldfail
        )
        if self.config.option.collectonly or not self._gathering.ledger:
            return
        self._sum_up()
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            is_green = self.summary.standing.is_green
            session.exitstatus = pytest.ExitCode.OK if is_green else pytest.ExitCode.TESTS_FAILED
        for write in (self._write_log, self._write_junit, self._write_baseline, self._write_page):
            try:
                write()
            except TensorspecError as error:
                self._write_errors.append(f"error: {error}")
                session.exitstatus = pytest.ExitCode.INTERNAL_ERROR

    def _sum_up(self) -> None:
        run = self._gathering.run
        for position, (record, counts) in enumerate(self._gathering.ledger.read()):
            is_resumed = position < self._gathering.resumed
            if not counts:
                self._replaced.add(record.key)
                continue
            self.resumed += is_resumed
            self._add(record.replace(run=run), is_resumed=is_resumed)

    def _add(self, record: Record, *, is_resumed: bool) -> None:
        self.summary.add(record)
        if self.session.retest:
            self._retested.append(record)
        if self.page:
            self.page.add(record)
        # A pass from a run that did not time was never tried again either, so it may be flaky.
        is_unproven = is_resumed and record.outcome is Outcome.PASSED and record.timing is None
        if self.baselines.updating and not (is_unproven or record.is_provisional):
            self.baselines.record(record)

    def _write_log(self) -> None:
        if self._gathering.log and (self._replaced or self._gathering.log_is_untidy):
            self._gathering.log.rewrite(self._replaced)

    def _write_junit(self) -> None:
        gathering, standing = self._gathering, self.summary.standing
        has_news = (
            self.resumed or gathering.revised or gathering.reruns or standing.shortfall or standing.warnings
        )
        if not (has_news and self._junit_path and self._junit_path.is_file()):
            return
        junit = JUnit(self._junit_path, self.config.option.junitprefix)
        how = {"gated": self.baselines.gating, "with_properties": self.session.settings.junit_properties}
        for record, counts in itertools.islice(gathering.ledger.read(), gathering.resumed):
            if counts:
                junit.add(gathering.node_id_of(record), record, **how)
        for node_id, record in gathering.revised.items():
            junit.add(node_id, record, **how)
        junit.keep_last_of(node_id for node_id in gathering.reruns if ".py::" not in node_id)
        junit.add_standing(standing)
        junit.write()

    def _write_baseline(self) -> None:
        if not self.baselines.updating:
            return
        if not self.summary.standing.verdicts or (
            self.summary.standing.shortfall and not self.baselines.gating
        ):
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
        if retest := self.session.retest:
            differences = Differences(retest.failures.values(), self._retested)
            terminalreporter.line(inert(f"since {retest.path}: {counts_line(differences)}"))
        if self.baselines.baseline or (self.baselines.updating and not self.baselines.gating):
            status = baseline_status(
                self.baselines.baseline, self.baselines.path, updating=self.baselines.updating
            )
            terminalreporter.line(status)
        for line in self._written:
            terminalreporter.line(inert(line))
        for line in self._write_errors:
            terminalreporter.line(inert(line), red=True)
        for line in self._stale():
            terminalreporter.line(line, yellow=True)
        for warning in self.summary.standing.warnings:
            terminalreporter.line(f"warning: {warning}", yellow=True)
        if shortfall := self.summary.standing.shortfall:
            terminalreporter.line(shortfall, red=True)

    def _stale(self) -> Iterator[str]:
        session, all_sides = self.session, self.session.all_sides
        entries = {
            each.where: each
            for file in (None, *session.files)
            for each in session.runner.known.for_file(file)
        }
        relevant = [entry for entry in entries.values() if not all_sides or entry.concerns(all_sides)]
        return self.summary.stale(relevant, whole_run=bool(all_sides) and self._whole_run)
