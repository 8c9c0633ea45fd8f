"""Whether a run is green, and what a reader must know before trusting that. Every report takes it from here."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_tensorspec.baselines.changes import Change
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.checks import CheckCounts
from pytest_tensorspec.report.records import Record, RunRecord
from pytest_tensorspec.report.text import first_few, inert

_NAMED = 3


class Standing:
    def __init__(self) -> None:
        self.results = self.failing = self.verdicts = self.tracked_verdicts = 0
        self.run = RunRecord()
        """Of the last record that has one."""
        self._warnings: dict[str, None] = {}
        self._skipped_by_pytest = self._survived = self._rerun = self._partly_eager = 0
        self._expected = self._unexplained = 0
        self.checks = CheckCounts()
        self._excused: list[Record] = []

    def add(self, record: Record) -> None:
        self.run = record.run or self.run
        self._warnings |= dict.fromkeys(self.run.warnings)
        self.results += 1
        self.checks.add(record.checks)
        self.failing += record.fails_run(gated=self.run.gated)
        self.verdicts += record.has_verdict
        self.tracked_verdicts += record.has_verdict and record.baseline not in (None, Change.UNTRACKED)
        self._skipped_by_pytest += record.cause_kind is Cause.SKIPPED_BY_PYTEST or record.expected
        self._expected += record.expected
        self._unexplained += record.unexplained
        self._survived += bool(record.crashed_once)
        self._partly_eager += record.partly_eager
        self._rerun += bool(record.reruns) and not record.outcome.fails
        if record.failed_as in (Outcome.CRASH, Outcome.TIMEOUT):
            self._excused.append(record)

    def warn(self, sentence: str) -> None:
        self._warnings[sentence] = None

    @property
    def is_green(self) -> bool:
        return not (self.failing or self.shortfall)

    @property
    def shortfall(self) -> str:
        """Why the run fails whatever its cases' outcomes, if it does."""
        counted, least = self.tracked_verdicts if self.run.gated else self.verdicts, self.run.min_verdicts
        if least is not None and 100 * counted < least * max(self.results, 1):
            which = "are tracked and got a verdict" if self.run.gated else "got a verdict"
            share = int(1000 * counted / max(self.results, 1)) / 10
            return (
                f"only {counted} of {self.results} cases ({share:g}%) {which}, and "
                f"--tscase-min-verdicts asks for {least:g}%, so the run fails"
            )
        if not self.verdicts and self.results > self._skipped_by_pytest:
            return "no case got a verdict, so the run fails"
        return ""

    @property
    def warnings(self) -> list[str]:
        return list(map(inert, [*self._warnings, *self._counted()]))

    def _counted(self) -> Iterator[str]:
        if self.run.gated and self.verdicts and not self.tracked_verdicts:
            yield "no tracked case got a verdict, so the gate has checked nothing"
        if self._expected:
            yield f"{self._expected} check(s) of a kernel did not pass, as their tests expect"
        if self._unexplained:
            yield f"known differences that are not yet explained excuse {self._unexplained} case(s)"
        if self._survived:
            yield f"{self._survived} case(s) lost a worker, as to a kill from outside, and kept their outcome"
        if self._partly_eager:
            yield f"{self._partly_eager} case(s) ran partly eagerly in compiled mode; their notes say why"
        if self._rerun:
            yield f"{self._rerun} case(s) failed at first, and count by a rerun"
        for outcome in (Outcome.CRASH, Outcome.TIMEOUT):
            if names := [record.name for record in self._excused if record.failed_as is outcome]:
                listed = first_few(names, _NAMED)
                yield f"known differences excuse {len(names)} case(s) that end in a {outcome}: {listed}"
