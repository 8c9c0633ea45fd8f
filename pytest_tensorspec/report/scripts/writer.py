"""Writes a failure as a script that needs only the framework and numpy."""

from __future__ import annotations

from pathlib import Path

from pytest_tensorspec.cases.entries import read_entry
from pytest_tensorspec.config.checks import Check
from pytest_tensorspec.judge.verdicts import Cause, InCheck, OfTwin
from pytest_tensorspec.report.scripts.derivatives import against_finite_differences, in_every_mode
from pytest_tensorspec.report.scripts.inlining import NoScript
from pytest_tensorspec.report.scripts.parts import Parts
from pytest_tensorspec.report.scripts.sides import against_other_side
from pytest_tensorspec.report.scripts.variations import against_plain_call
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.worker_run import WorkerRun


def write_script(runner: Runner, result: Result, path: Path) -> None:
    """Raises NoScript, with the reason, for a failure that a script cannot show."""
    text = script(runner, result)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise NoScript(f"cannot write {path}: {error.strerror}") from None


def script(runner: Runner, result: Result) -> str:
    """It calls the culprit or else the side that failed, and exits non-zero while the failure lasts."""
    if twin := next((note for note in result.verdict.notes if isinstance(note, OfTwin)), None):
        result = runner.run(Job(read_entry(twin.text), result.job.sides))  # The case itself passed.
    parts = Parts(runner, result)
    endings: list[list[str] | NoScript] = []

    def write(run: WorkerRun) -> None:
        try:
            endings.append(_ending(parts, run, runner.settings.checks))
        except NoScript as refusal:  # The run must still be released.
            endings.append(refusal)

    runner.run(result.job, inspect=write)
    ending = endings[0] if endings else NoScript("its results could not be fetched")
    if isinstance(ending, NoScript):
        raise ending
    return parts.text(ending)


def _ending(parts: Parts, run: WorkerRun, checks: tuple[Check, ...]) -> list[str]:
    verdict = parts.result.verdict
    if died := next((note for note in verdict.notes if isinstance(note, InCheck)), None):
        if died.variation:
            return against_plain_call(parts, run, died.variation)
        return in_every_mode(parts, run, died.check)
    if verdict.cause is not Cause.CHECK_FAILED:
        return against_other_side(parts, run)
    if variation := verdict.first_failed.variation:
        return against_plain_call(parts, run, variation)
    return against_finite_differences(parts, run, checks)
