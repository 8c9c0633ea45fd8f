"""`--tscase-explore`: one record for a case and all its variants."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_tensorspec.explore.explorer import Finding, explore
from pytest_tensorspec.explore.inlining import NoScript
from pytest_tensorspec.explore.scripts import write_script
from pytest_tensorspec.report.records import (
    Record,
    explored_record,
    finding_record,
    result_record,
    shown_path,
)
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.runner import Runner


def explore_job(
    runner: Runner, job: Job, count: int, scripts: Path | None, rerun_options: Sequence[str]
) -> Record:
    seed, found = runner.settings.seed, explore(runner, job, count)
    findings = [
        finding_record(result_record(each.result, seed, rerun_options), each.cause, each.count)
        | (_script(runner, each, scripts) if scripts else {})
        for each in found.findings
    ]
    return explored_record(
        result_record(found.result, seed, rerun_options), findings, found.outcomes, found.dismissed
    )


def _script(runner: Runner, finding: Finding, folder: Path) -> Record:
    job = finding.result.job
    path = folder / f"{job.entry.id}-{job.sides.target.name}.py"
    try:
        write_script(runner, finding.result, path)
    except NoScript as error:
        return {"no_script": str(error)}
    return {"script": shown_path(path)}
