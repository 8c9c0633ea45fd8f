"""Takes an entry of a case file to its result: runs it on its sides, and asks the judge."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import COMPARED
from pytest_tensorspec.judge import known
from pytest_tensorspec.judge.criteria import criteria_for
from pytest_tensorspec.judge.options import judge_options
from pytest_tensorspec.judge.outcomes import judge_case, judge_op_by_op
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Verdict
from pytest_tensorspec.runtime.device_run import ComparisonFailed
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.pipeline import Pipeline, Queued
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.worker_run import WorkerRun

Inspect = Callable[[WorkerRun], object]


class Runner:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings, self.pool = settings, Pool(settings, progress)
        self.catalog = Catalog(settings.catalog)
        self.known = known.KnownDifferences(settings.known_differences, self.catalog)
        self._pipeline = Pipeline(settings, self.catalog, self.pool)

    def run(self, job: Job, upcoming: Sequence[Job] = (), inspect: Inspect | None = None) -> Result:
        """`upcoming` are the jobs expected next. `inspect` is called while the sides' results are still there."""
        begun = time.perf_counter()
        queued = self._pipeline.take(job, upcoming)
        verdict = self._judge(queued)
        if (
            queued.run
            and verdict.outcome is Outcome.MISMATCH
            and (sides := job.sides.op_by_op()) != job.sides
        ):
            queued.run.release()
            queued = self._pipeline.take(replace(job, sides=sides), ())
            verdict = judge_op_by_op(verdict, self._judge(queued))
        if queued.run:
            try:
                if inspect and verdict.cause not in (Cause.NO_ROUTE_ON_GPU, Cause.LOST_ON_GPU):
                    inspect(queued.run)
            except ComparisonFailed as failed:
                verdict = failed.verdict
            queued.run.release()
        return self._result(job, queued, verdict, time.perf_counter() - begun)

    def _judge(self, queued: Queued) -> Verdict:
        if queued.verdict:
            return queued.verdict
        run, case = queued.run, queued.case
        assert run is not None
        assert case is not None
        try:
            verdict = judge_case(run, criteria_for(case, run.op, run.targets, self.settings))
        except ComparisonFailed as failed:
            return failed.verdict
        if verdict.failures:
            compared = sum(side in run.sides for side in COMPARED)
            verdict = judge_options(verdict, case, run.op, self.catalog, compared)
        crashes = run.crashes
        return replace(verdict, notes=crashes, route=run.route) if crashes or run.route else verdict

    def _result(self, job: Job, queued: Queued, verdict: Verdict, seconds: float) -> Result:
        run, entry = queued.run, job.entry
        dtypes = tuple(dict.fromkeys(spec.dtype.name for spec in queued.case.tensors)) if queued.case else ()
        versions = (
            {side: each.info["version"] for side, each in run.workers.items() if each.info} if run else {}
        )
        explained = known.Explained(verdict)
        if run and (differences := [each for each in self.known.for_file(job.file) if entry.op in each.ops]):
            compared = [(run.targets[side], versions[side]) for side in COMPARED if side in run.sides]
            circumstances = known.Circumstances(
                entry.op, entry.id, dtypes, job.sides.target.device.kind, compared
            )
            explained = known.explain(verdict, circumstances, differences)
        return Result(
            job,
            queued.text,
            explained.verdict,
            dtypes=dtypes,
            column=queued.column,
            seconds=seconds,
            versions=versions,
            applying=explained.applying,
            explaining=explained.explaining,
        )

    def close(self) -> None:
        self.pool.close()
