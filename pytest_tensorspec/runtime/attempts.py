"""One attempt at a job: it is run on a pool's workers, and judged."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.render import case_id, render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.twins import twin_of
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import COMPARED, Sides
from pytest_tensorspec.judge import history
from pytest_tensorspec.judge.criteria import criteria_for
from pytest_tensorspec.judge.options import judge_options
from pytest_tensorspec.judge.outcomes import judge_case, judge_op_by_op, judge_twin, may_be_due_to_staging
from pytest_tensorspec.judge.verdicts import AlsoCrashed, Cause, Killed, Note, Outcome, PartlyEager, Verdict
from pytest_tensorspec.runtime.device_run import ComparisonFailed
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pipeline import Pipeline, Queued
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.worker import History
from pytest_tensorspec.runtime.worker_run import SideDeath, WorkerRun

Inspect = Callable[[WorkerRun], object]
_LOOK_EVERY = 16
"""Cases are judged in batches. Taking turns with pytest's own code for each would keep the processor's caches cold."""


@dataclass(slots=True)
class Attempt:
    queued: Queued
    verdict: Verdict
    """From the replies, whichever processes gave them."""
    fatal: SideDeath | None = None
    """A death that the verdict does not show, and that may not be excused."""

    @property
    def ending(self) -> Verdict:
        """The verdict, or the crash that outweighs it."""
        if self.fatal is None:
            return self.verdict
        return history.crashed(self.fatal.side, self.fatal.death.ending, self.fatal.death.output)

    def earlier_jobs(self) -> list[Job]:
        """Those that the processes in question had run, in order."""
        run = self.queued.run
        if run is None:
            return []
        histories: Iterable[History] = [self.fatal.death.history] if self.fatal else run.histories
        jobs = {turn.number: turn.job for each in histories for turn in each.turns[: each.length]}
        return [jobs[number] for number in sorted(jobs) if number != run.turn.number]


class Attempts:
    def __init__(self, settings: Settings, catalog: Catalog, pool: Pool) -> None:
        self.pipeline = Pipeline(settings, catalog, pool)
        self._made = 0

    def make(self, job: Job, upcoming: Sequence[Job] = (), inspect: Inspect | None = None) -> Attempt:
        queued = self.pipeline.take(job, upcoming)
        self._made += 1
        if upcoming and (queued.judged is None or self._made % _LOOK_EVERY == 0):
            self._judge_ahead()
        verdict, deaths = self._judge(queued), []
        if queued.run and may_be_due_to_staging(verdict) and (sides := job.sides.op_by_op()) != job.sides:
            queued.run.release()
            deaths = queued.run.deaths
            queued = self.pipeline.take(replace(job, sides=sides), ())
            verdict = judge_op_by_op(verdict, self._judge(queued))
        if queued.run:
            try:
                if inspect and verdict.cause not in (Cause.NO_ROUTE_ON_GPU, Cause.LOST_ON_GPU):
                    inspect(queued.run)
            except ComparisonFailed as failed:
                verdict = failed.verdict
            queued.run.release()
            deaths += queued.run.deaths
        attempt = _with_deaths(queued, verdict, deaths) if deaths else Attempt(queued, verdict)
        if attempt.ending.passed and (twin := _twin_job(queued)):
            of_twin = self.make(twin)
            attempt.verdict = judge_twin(attempt.verdict, of_twin.ending, of_twin.queued.text)
        return attempt

    def fails_alike(self, job: Job, verdict: Verdict) -> bool:
        """Whether the job gives the very same failure here. That is much faster to see than a verdict."""
        run = self.pipeline.take(job, ()).run
        if run is None:
            return False
        try:
            run.start_reference()
            return history.fails_alike(run, verdict)
        except ComparisonFailed:
            return False
        finally:
            run.release()

    def _judge_ahead(self) -> None:
        """So the probes that a case needs are asked for early, and have been run by the time of its turn."""
        for queued in self.pipeline.answered_ahead():
            assert queued.run is not None
            queued.run.may_wait = False
            # Mostly `Unanswered`. Any other fault comes again in the case's own turn, and is reported there.
            with contextlib.suppress(Exception):
                queued.judged = self._judge(queued)
            queued.run.may_wait = True

    def _judge(self, queued: Queued) -> Verdict:
        if verdict := queued.verdict or queued.judged:
            return verdict
        run, case = queued.run, queued.case
        assert run is not None
        assert case is not None
        try:
            run.start_reference()
            criteria = criteria_for(case, run.op, run.targets, self.pipeline.settings, queued.oracle)
            verdict = judge_case(run, replace(criteria, is_large=True) if run.is_large else criteria)
        except ComparisonFailed as failed:
            return failed.verdict
        if verdict.failures:
            compared = sum(side in run.sides for side in COMPARED)
            verdict = judge_options(verdict, case, run.op, self.pipeline.catalog, compared)
        if notes := tuple(PartlyEager(side, why) for side, why in run.eager_parts.items()):
            verdict = replace(verdict, notes=(*verdict.notes, *notes))
        return replace(verdict, route=run.route) if run.route else verdict


def _twin_job(queued: Queued) -> Job | None:
    target, reference = queued.job.sides.target, queued.job.sides.reference
    if not (queued.case and queued.op and reference and target.framework == reference.framework):
        return None
    if target.backend or reference.backend or target.amp != reference.amp:
        return None
    twin = twin_of(queued.case, queued.op, target.name, target.framework)
    if twin is None:
        return None
    entry = Entry(case_id(twin), twin.op, render_case(twin), case=twin)
    return Job(entry, Sides(target, reference), traits=queued.op.traits)


def _with_deaths(queued: Queued, verdict: Verdict, deaths: list[SideDeath]) -> Attempt:
    fatal, notes = None, dict[Note, None]()
    for each in deaths:
        side, death, was_survived = each
        if was_survived and not death.is_own:
            notes[Killed(side, death.ending)] = None
        elif history.crash_counts(side, was_survived=was_survived, verdict=verdict):
            fatal = fatal or each
        elif verdict.outcome is not Outcome.CRASH:
            notes[AlsoCrashed(side, death.ending)] = None
    return Attempt(queued, replace(verdict, notes=(*verdict.notes, *notes)), fatal)
