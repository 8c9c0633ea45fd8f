"""Takes an entry of a case file to its result, and makes sure that a failure is the case's own."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from dataclasses import replace

from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import COMPARED
from pytest_tensorspec.judge import history, known
from pytest_tensorspec.judge.severity import set_aside
from pytest_tensorspec.judge.verdicts import Outcome, RanInFreshWorker, Replayed, Verdict
from pytest_tensorspec.runtime.attempts import Attempt, Attempts, Inspect
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.pipeline import Queued
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.replays import Search

_CONFIRMED = frozenset(8**power for power in range(10))
"""Of the failures with one op and cause, the first is run again in fresh workers, the eighth, and so on."""


class Runner:
    """Cases run in long-lived workers. Where one fails, a second set of workers, always fresh, tells whether an
    earlier case is to blame. That case has had its result by then, so a new one waits in `take_convictions`.
    """

    def __init__(
        self, settings: Settings, progress: Progress, pool: Pool | None = None, catalog: Catalog | None = None
    ) -> None:
        self.settings, self.pool = settings, pool or Pool(settings, progress)
        self._fresh_pool = Pool(settings, progress, parent=self.pool)
        self.catalog = catalog or Catalog(settings.catalog)
        self.known = known.KnownDifferences(settings.known_differences, self.catalog, settings.checks)
        self._start_attempts()
        self._failures: Counter[Hashable] = Counter()
        self._spoilers: dict[int, Result] = {}
        """By the identity of the job."""
        self._convictions: list[Result] = []

    def _start_attempts(self) -> None:
        self._attempts = Attempts(self.settings, self.catalog, self.pool)
        self._fresh = Attempts(self.settings, self.catalog, self._fresh_pool)

    def configure(self, settings: Settings) -> None:
        """Judge by other settings from now on. Workers that have started keep theirs."""
        self.settings = self._attempts.pipeline.settings = self._fresh.pipeline.settings = settings

    def set_timeout(self, seconds: float) -> None:
        for pool in (self.pool, self._fresh_pool):
            pool.set_timeout(seconds)

    def run(
        self, job: Job, upcoming: Sequence[Job] = (), inspect: Inspect | None = None, *, confirm: bool = True
    ) -> Result:
        """`upcoming` are the jobs expected next. `inspect` is called while the sides' results are still there.

        Without `confirm`, only crashes are looked into.
        """
        begun = time.perf_counter()
        if self._convictions and self._attempts.pipeline.is_ahead(job):
            self._convictions = [each for each in self._convictions if each.job is not job]
        try:
            attempt = self._attempts.make(job, upcoming, inspect)
            result = self._spoilers.get(id(job)) or self._result(job, attempt.queued, attempt.verdict)
            if attempt.fatal or (confirm and result.verdict.outcome is not Outcome.KNOWN):
                verdict = self._confirmed(job, attempt)
                if verdict is not attempt.verdict and id(job) not in self._spoilers:
                    result = self._result(job, attempt.queued, verdict)
        finally:
            self.pool.inputs.clear()
        return replace(result, seconds=time.perf_counter() - begun)

    def take_convictions(self, upcoming: Collection[Job] = ()) -> list[Result]:
        """New results for jobs that were found to spoil their worker.

        One that was only sent ahead gets its result in its own turn, unless it is no longer `upcoming`, as when
        xdist has given it to another process.
        """
        expected = set(map(id, upcoming)) if self._convictions else ()
        due = [each for each in self._convictions if id(each.job) not in expected]
        self._convictions = [each for each in self._convictions if id(each.job) in expected]
        return due

    def _confirmed(self, job: Job, attempt: Attempt) -> Verdict:
        """The attempt's verdict, unless that depends on what its workers had run before."""
        is_due = attempt.fatal is not None or self._is_due(job, attempt.verdict)
        if not (is_due or (self._spoilers and history.kind_to_confirm(attempt.verdict))):
            return attempt.verdict
        earlier = attempt.earlier_jobs()
        # The case may have been sent ahead, to a worker that has since been found spoilt and replaced.
        spoiler = next((each for each in earlier if id(each) in self._spoilers), None)
        if not (attempt.fatal or spoiler or (is_due and earlier)):
            return attempt.verdict
        try:
            alone = attempt.verdict if attempt.fatal else self._if_other_alone(job, attempt.verdict)
            if alone is None:
                return attempt.verdict
            self._failures.clear()
            if spoiler:
                return replace(alone, notes=(*alone.notes, RanInFreshWorker(spoiler.entry.id)))
            return self._traced_back(job, attempt, alone, earlier)
        finally:
            self._fresh_pool.restart()

    def _is_due(self, job: Job, verdict: Verdict) -> bool:
        if (kind := history.kind_to_confirm(verdict)) is None:
            return False
        self._failures[job.entry.op, job.sides, kind] += 1
        return self._failures[job.entry.op, job.sides, kind] in _CONFIRMED

    def _if_other_alone(self, job: Job, verdict: Verdict) -> Verdict | None:
        """The job's verdict in fresh workers, or None if it fails there too."""
        if self._fresh.fails_alike(job, verdict):
            return None
        self._fresh_pool.restart()
        alone = self._fresh.make(job).ending
        return None if alone.outcome.fails or alone.outcome is verdict.outcome else alone

    def _traced_back(self, job: Job, attempt: Attempt, alone: Verdict, earlier: list[Job]) -> Verdict:
        """The verdict of a job that failed after the `earlier` ones, and has another `alone`."""
        failed = attempt.ending
        found = Search(self._fresh, job, failed.outcome, earlier).find()
        texts = tuple(self._fresh.pipeline.prepare(each).text for each in found.sequence)
        replayed = Replayed(job.entry.id, failed, texts, len(earlier))
        if not attempt.fatal:
            self.pool.restart()
        if found.guilty is None:
            return alone if failed.outcome.skips else history.without_spoiler(replayed)
        self._fresh_pool.restart()
        result = self._result(
            found.guilty, self._fresh.make(found.guilty).queued, history.of_spoiler(replayed)
        )
        self._spoilers[id(found.guilty)] = result
        self._convictions.append(result)
        return replace(alone, notes=(*alone.notes, RanInFreshWorker(found.guilty.entry.id)))

    def unjudged(self, job: Job, verdict: Verdict) -> Result:
        """The result of a job that did not run to its end."""
        return self._result(job, self._attempts.pipeline.prepare(job), verdict)

    def _result(self, job: Job, queued: Queued, verdict: Verdict) -> Result:
        run, entry, case = queued.run, job.entry, queued.case
        dtypes = tuple(dict.fromkeys(spec.dtype.name for spec in case.tensors)) if case else ()
        variant = queued.variant
        versions = (
            {side: each.info["version"] for side, each in run.workers.items() if each.info} if run else {}
        )
        explained = known.Explained(verdict)
        if run and (differences := [each for each in self.known.for_file(job.file) if entry.op in each.ops]):
            compared = [(run.targets[side], versions[side]) for side in COMPARED if side in run.sides]
            circumstances = known.Circumstances(
                entry.op, entry.id, variant, dtypes, job.sides.target.device.kind, compared
            )
            explained = known.explain(verdict, circumstances, differences)
        op = run.op if run and verdict.outcome.fails else None
        return Result(
            job,
            queued.text,
            set_aside(explained.verdict, self.settings.min_severity),
            variant=variant,
            dtypes=dtypes,
            column=queued.column,
            versions=versions,
            applying=explained.applying,
            explaining=explained.explaining,
            kernel=self.catalog.kernel(op) if op else "",
            is_built_in=op is not None and (op.built_in or self.catalog.definition(op.name) is None),
        )

    def close(self) -> None:
        """End all workers, whatever they are doing. A later job starts new ones."""
        self._fresh_pool.close()
        self.pool.close()
        self._start_attempts()
