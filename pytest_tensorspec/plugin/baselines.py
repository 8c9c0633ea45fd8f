"""The hooks for baselines: each result is classed in the process that ran it, and only regressions fail."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pytest

from pytest_tensorspec.baselines.changes import Timing, Tracked, classify
from pytest_tensorspec.baselines.file import Baseline, baseline_path, parse_baseline, read_text
from pytest_tensorspec.baselines.recheck import Recheck
from pytest_tensorspec.baselines.refresh import Refresh, gone_from, id_in
from pytest_tensorspec.cases.lookup import ids_among
from pytest_tensorspec.judge.tolerances import RULE_VERSION
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.plugin.items import RECORDS, STARTUP_ERROR, Item
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.report.changes import OLDER_RULE, baseline_status, gone_line, regression_text
from pytest_tensorspec.report.recording import rechecked_record, result_record
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import headline
from pytest_tensorspec.report.wording import Wording
from pytest_tensorspec.runtime.environments import StartupError
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner

_SHIPPED = "tscase_baseline"


class Baselines:
    def __init__(self, session: CaseSession) -> None:
        self.session, option = session, session.config.option
        self.gating = bool(option.tscase_fail_on_regression)
        self.updating = bool(option.tscase_update_baseline)
        self.timing_all = self.updating or bool(option.tscase_time)
        self.path: Path = baseline_path(session.settings.baseline or session.settings.root)

    @cached_property
    def _text(self) -> str | None:
        """xdist's workers take the controller's, since they may be on other hosts."""
        shipped = getattr(self.session.config, "workerinput", {})
        return shipped[_SHIPPED] if _SHIPPED in shipped else read_text(self.path)

    @cached_property
    def baseline(self) -> Baseline | None:
        return None if self._text is None else parse_baseline(self._text, self.path)

    @cached_property
    def in_use(self) -> bool:
        named = self.session.settings.baseline is not None
        return self.gating or self.updating or named or self.baseline is not None

    @cached_property
    def times_any(self) -> bool:
        entries = self.baseline.entries.values() if self.baseline else ()
        return self.timing_all or any(each.timing for each in entries)

    @cached_property
    def refresh(self) -> Refresh:
        """The next baseline. Only the process that gathers the records has one."""
        return Refresh(self.baseline or Baseline(), self.session.settings.root, keep_regressed=self.gating)

    def record(self, record: Record) -> None:
        """Offer a result to the next baseline."""
        timing = Timing(record.timing.target, record.timing.yardsticks) if record.timing else None
        result = Tracked(record.outcome, timing, record.variant, was_compared=record.reference is not None)
        name = self.refresh.new.name_for(record.id, record.variant, record.target)
        self.refresh.versions |= record.versions_by_label
        self.refresh.add(
            name, record.file or "", result, regressed=record.regressed, flaky=bool(record.flaky)
        )

    def fails(self, record: Record) -> bool:
        return record.fails_run(gated=self.gating)

    def _tracked(self, record: Record) -> Tracked | None:
        if (baseline := self.baseline) is None:
            return None
        return baseline.entries.get(baseline.name_for(record.id, record.variant, record.target))

    def classified(self, record: Record, *, slower: bool = False) -> Record:
        if not self.in_use or record.cause_kind is Cause.SKIPPED_BY_PYTEST:
            return record
        change = classify(
            self._tracked(record),
            record.outcome,
            differs=bool(record.failed_tensors),
            slower=slower,
            is_compared=record.reference is not None,
        )
        return record.replace(baseline=change)

    def warnings(self) -> Iterator[str]:
        """What makes a run's standing against the baseline mean less than it seems to."""
        baseline = self.baseline
        if not self.in_use or (self.updating and not self.gating):
            return
        if baseline is None:
            yield baseline_status(None, self.path, updating=self.updating)
            return
        if baseline.rule < RULE_VERSION and not self.updating:
            yield OLDER_RULE
        gone = gone_from(baseline, self.session.settings.root)
        ids = set(map(id_in, gone))
        moved = set().union(*(ids_among(source, ids) for source in self.session.files.values() if ids))
        if gone := [key for key in gone if id_in(key) not in moved]:
            yield gone_line(gone)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHIPPED] = self._text

    def assessed(self, record: Record, job: Job, runner: Runner) -> Record:
        """The record with its class. A pass that the baseline or the options want timed is run again first."""
        tracked = self._tracked(record)
        then = tracked.timing if tracked and tracked.outcome is Outcome.PASSED else None
        if record.outcome is not Outcome.PASSED or not (then or self.timing_all):
            return self.classified(record)
        recheck = Recheck(then, self.session.settings.regression_threshold_pct, self.updating)
        try:
            recheck.run(runner, job)
        except StartupError as error:  # The next item meets it again, and stops the run.
            return self.classified(record.replace(flaky=str(error)))
        if (again := recheck.failed_again) and again.verdict.outcome is Outcome.CRASH:
            crashed = result_record(again, record.seed, self.session.rerun_options)
            return self.classified(crashed.replace(basis=record.basis))
        return self.classified(
            rechecked_record(record, recheck, Wording(job.sides.names)), slower=recheck.slower
        )


class Gate:
    """Under `--tscase-fail-on-regression`, fails the items that have regressed, and no others."""

    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        records = getattr(report, RECORDS, None)
        if not records or report.when != "call" or hasattr(report, STARTUP_ERROR):
            return report
        if not isinstance(item, Item):  # A test of the user's own may have failed for any reason.
            return report
        single, regressed = item.job, list(filter(self._baselines.fails, records))
        if regressed:
            if hasattr(report, "wasxfail"):
                del report.wasxfail
            report.outcome = "failed"
            report.longrepr = (
                regression_text(regressed[0])
                if single
                else f"{len(regressed)} of its {len(records)} cases regressed; each has its own report"
            )
        elif report.failed:
            report.outcome = "skipped"
            report.wasxfail = f"no regression: {headline(records[0]) if single else report.longrepr}"
            report.longrepr = report.longrepr if single else report.wasxfail
        return report
