"""Brings the results of `tensor_comparator.check` into the run: its baseline, its log and its reports."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Generator

import pytest

from pytest_tensorspec.cases.render import id_of_call, suffixed_id
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.kernels.checking import KernelCheck
from pytest_tensorspec.plugin.baselines import Baselines
from pytest_tensorspec.plugin.items import RECORDS
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.recording import shown_path
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import headline, junit_properties


class Checking:
    """A check's record waits here until pytest makes the next report of its test, and then travels on that."""

    def __init__(
        self, session: CaseSession, baselines: Baselines, running: pytest.StashKey[pytest.Item]
    ) -> None:
        self.session, self._baselines, self._running = session, baselines, running
        self._waiting: list[Record] = []
        self._asked: Counter[str] = Counter()
        """How often the running test has checked each case."""
        self._raised: tuple[AssertionError, Record] | None = None

    @property
    def item(self) -> pytest.Item:
        return self.session.config.stash[self._running]

    @property
    def variants(self) -> int | None:
        return self.session.config.option.tscase_explore

    @property
    def is_gated(self) -> bool:
        return self._baselines.gating

    def assessed(self, record: Record, check: KernelCheck) -> Record:
        """The record under an id of its own, and with its class against any baseline.

        Other tests may check other functions of the same name on the same arguments, so the id tells of the test.
        """
        self._watch_reports()
        test = self.item.nodeid
        self._asked[record.id] += 1
        variant = id_of_call("", ascii([test, self._asked[record.id]]))[1:]
        rerun = self._rerun_command() if record.rerun else ""
        wants_script = record.findings and self.session.config.option.tscase_scripts
        record = record.replace(
            no_script="it would need the test's own functions" if wants_script else "",
            id=suffixed_id(record.id, variant),
            variant=variant,
            test=test,
            rerun=rerun,
            findings=tuple(each.replace(rerun=rerun) for each in record.findings),
        )
        return self._baselines.assessed(record, check.job, check.runner)

    def _rerun_command(self) -> str:
        options = [f"--tscase-{each.removeprefix('--')}" for each in self.session.rerun_options]
        options += [] if self.variants is None else [f"--tscase-explore={self.variants}"]
        test = f"{shown_path(self.item.path)}::{self.item.nodeid.partition('::')[2]}"
        return shlex.join(["pytest", test, *options])

    def add(self, record: Record, raised: AssertionError | None) -> None:
        self._watch_reports()
        self._waiting.append(record)
        self._raised = (raised, record) if raised else None

    def _watch_reports(self) -> None:
        """From the first check on, so that a run of case files does not pay for the hook."""
        if not self.session.config.pluginmanager.is_registered(self):
            self.session.config.pluginmanager.register(self)

    @pytest.hookimpl(wrapper=True, tryfirst=True)  # Outermost, to see the outcome that `xfail` has made.
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        records, raised, self._waiting, self._raised = self._waiting, self._raised, [], None
        if call.when == "teardown":
            self._asked.clear()
        if records and self.session.settings.junit_properties:
            item.user_properties += junit_properties(records[-1])
        report = yield
        if not records:
            return report
        if not report.failed:
            records = [
                each if each.outcome is Outcome.PASSED else each.replace(expected=True) for each in records
            ]
        fails_by_check = report.failed and raised and call.excinfo and call.excinfo.value is raised[0]
        if self.is_gated and fails_by_check and not raised[1].regressed:
            report.outcome, report.wasxfail = "skipped", f"no regression: {headline(raised[1])}"
        setattr(report, RECORDS, records)
        return report
