"""Holds each result against the baseline, in the process that ran it, and lets only regressions fail."""

from __future__ import annotations

from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from pytest_tensorspec.judge.baseline import REGRESSIONS, Change, Tracked, classify, lower_quartile
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.plugin.items import RECORDS, STARTUP_ERROR, CaseItem, Item
from pytest_tensorspec.report.baseline_file import Baseline, baseline_path, key_of, parse_baseline, read_text
from pytest_tensorspec.report.changes import what_changed
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import failure_text, headline, inert
from pytest_tensorspec.runtime.environments import StartupError
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.retrial import Retrial

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.session import CaseSession

_SHIPPED = "tscase_baseline"


class Baselines:
    def __init__(self, session: CaseSession) -> None:
        self.session, self.config = session, session.config
        option = session.config.option
        self.gating, self.updating = (
            bool(option.tscase_fail_on_regression),
            bool(option.tscase_update_baseline),
        )
        self.timing_all = self.updating or bool(option.tscase_time)
        self.path: Path = baseline_path(session.settings.baseline or session.settings.root)

    @cached_property
    def _text(self) -> str | None:
        """xdist's workers take the controller's, since they may be on other hosts."""
        shipped = getattr(self.config, "workerinput", {})
        return shipped[_SHIPPED] if _SHIPPED in shipped else read_text(self.path)

    @cached_property
    def baseline(self) -> Baseline | None:
        return None if self._text is None else parse_baseline(self._text, self.path)

    @property
    def in_use(self) -> bool:
        return (
            self.gating
            or self.updating
            or self.session.settings.baseline is not None
            or self.baseline is not None
        )

    @cached_property
    def _times_any(self) -> bool:
        entries = self.baseline.entries.values() if self.baseline else ()
        return self.timing_all or any(each.timing for each in entries)

    def fails(self, record: Record) -> bool:
        return record.get("baseline") in REGRESSIONS if self.gating else Outcome(record["outcome"]).fails

    def _tracked(self, record: Record) -> Tracked | None:
        return self.baseline.entries.get(key_of(record)) if self.baseline else None

    def classify(self, record: Record, *, slower: bool) -> None:
        if self.in_use:
            differs = not all(tensor["passed"] for tensor in record["tensors"])
            change = classify(
                self._tracked(record), Outcome(record["outcome"]), differs=differs, slower=slower
            )
            record["baseline"] = change.value

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_SHIPPED] = self._text

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None]:
        if not isinstance(item, Item) or not (self.in_use or self.timing_all):
            return (yield)
        self.session.comparator._runner.runs_ahead = not self._times_any
        yield
        jobs = {job.key: job for job in item.jobs()} if self._times_any else {}
        for record in item.records:
            job = jobs.get((record["id"], record["target"], record["reference"]))
            slower = job is not None and record["outcome"] == Outcome.PASSED and self._retry(job, record)
            self.classify(record, slower=slower)
            if isinstance(item, CaseItem) and "baseline" in record:
                item.user_properties.append(("baseline", record["baseline"]))

    def _retry(self, job: Job, record: Record) -> bool:
        """Add `timing` or `flaky` to the record of a pass, and tell whether it is slower."""
        tracked = self._tracked(record)
        then = tracked.timing if tracked and tracked.outcome is Outcome.PASSED else None
        if not (then or self.timing_all):
            return False
        trial = Retrial(then, self.session.settings.regression_threshold_pct, self.updating)
        try:
            trial.run(self.session.comparator._runner, job)
        except StartupError as error:  # The next item meets it again, and stops the run.
            trial.flaky = str(error)
        crashes = (note for note in record.get("notes", ()) if "fresh worker" in note)
        if flaky := trial.flaky or next(crashes, ""):
            record["flaky"] = flaky
        if trial.rounds:
            record["timing"] = _timing_record(trial)
        elif trial.untimed:
            record["notes"] = [*record.get("notes", ()), f"it could not be timed: {trial.untimed}"]
        return trial.slower

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        records = getattr(report, RECORDS, None)
        if not (self.gating and records) or hasattr(report, STARTUP_ERROR):
            return report
        single, regressed = isinstance(item, CaseItem), list(filter(self.fails, records))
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

    def status(self) -> str:
        if self.baseline is None:
            hint = "" if self.updating else "; --tscase-update-baseline records one"
            return inert(f"no baseline at {self.path}, so every case is untracked{hint}")
        header = self.baseline.header
        commit = f", commit {str(header['commit'])[:12]}" if header.get("commit") else ""
        return inert(f"baseline: {self.path} ({header.get('label')}, {header.get('time')}{commit})")


def regression_text(record: Record) -> str:
    rest = failure_text(record)
    if record["baseline"] == Change.SLOWER:
        rest = what_changed(record) + "\n" + rest.partition("\n")[2]
    return f"{record['baseline']}: {rest}"


def _rounded(seconds: float) -> float:
    return float(f"{seconds:.3g}")


def _timing_record(trial: Retrial) -> Record:
    typical = trial.typical
    record: Record = {
        "target": _rounded(typical.seconds),
        "yardsticks": {name: _rounded(seconds) for name, seconds in typical.yardsticks.items()},
        "rounds": len(trial.rounds),
    }
    if trial.reference_seconds:
        record["reference"] = _rounded(lower_quartile(trial.reference_seconds))
    if trial.then:
        record |= {"baseline": trial.then.seconds, "loss_pct": round(trial.loss_pct or 0.0, 1)}
    return record
