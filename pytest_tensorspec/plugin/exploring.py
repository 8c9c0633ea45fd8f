"""`--tscase-explore`: one record for a case and all its variants."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_tensorspec.explore.explorer import Finding, explore
from pytest_tensorspec.report.recording import (
    explored_record,
    finding_record,
    result_record,
    shown_path,
)
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.scripts.inlining import NoScript
from pytest_tensorspec.report.scripts.writer import write_script
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner


def explore_job(
    runner: Runner, job: Job, count: int, scripts: Path | None, rerun_options: Sequence[str]
) -> Record:
    seed, exploration = runner.settings.seed, explore(runner, job, count)
    findings = []
    for finding in exploration.findings:
        record = finding_record(finding, seed, rerun_options)
        findings.append(_with_script(record, runner, finding, scripts) if scripts else record)
    return explored_record(result_record(exploration.result, seed, rerun_options), exploration, findings)


def _with_script(record: Record, runner: Runner, finding: Finding, folder: Path) -> Record:
    job = finding.result.job
    path = folder / f"{job.entry.id}-{job.sides.target.name}.py"
    try:
        write_script(runner, finding.result, path)
    except NoScript as error:
        return record.replace(no_script=str(error))
    return record.replace(script=shown_path(path))
