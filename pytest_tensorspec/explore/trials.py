"""Runs the calls that exploring tries, and has the judge say what each failure amounts to."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from framework_workers.execute.replies import Probe
from framework_workers.spec import TensorSpec
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.cases.render import case_id, render_case
from pytest_tensorspec.config.sides import TARGET
from pytest_tensorspec.explore.programs import as_input
from pytest_tensorspec.explore.space import Point, Space
from pytest_tensorspec.judge.known import Difference
from pytest_tensorspec.judge.variants import (
    Dismissal,
    Symptom,
    Variant,
    dismissal,
    has_finite_outputs,
    symptom_of,
)
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.pipeline import AHEAD
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.worker_run import WorkerRun


@dataclass(frozen=True, slots=True)
class Trial:
    point: Point
    result: Result
    symptom: Symptom | None = None
    """None unless it failed."""
    dismissal: Dismissal | None = None


class Trials:
    """Runs the points of one space in the place of one job. Only `alone` asks the arbiter."""

    def __init__(self, runner: Runner, job: Job, space: Space) -> None:
        self.runner, self.job, self.space = runner, job, space
        self._pair = replace(job.sides, arbiter=None)
        targets, op = job.sides.by_side, space.op
        self._mapped_sides = frozenset(
            side for side, target in targets.items() if op.is_composed(target.name, target.framework)
        )
        self._tests_users_kernel = op.runs_users_code(job.sides.target.name, job.sides.target.framework)
        self.explaining: dict[Difference, None] = {}
        """The known differences that explained a failure, in order."""

    def _job(self, point: Point) -> Job:
        case = self.space.build(point)
        return Job(Entry(case_id(case), case.op, render_case(case), case=case), self._pair, self.job.file)

    def run(self, point: Point, job: Job | None = None, upcoming: Sequence[Job] = ()) -> Trial:
        finite: list[bool] = []
        result = self.runner.run(
            job or self._job(point),
            upcoming,
            lambda run: finite.append(has_finite_outputs(run)),
            confirm=False,
        )
        self.explaining |= dict.fromkeys(result.explaining)
        verdict = result.verdict
        if not verdict.outcome.fails:
            return Trial(point, result)
        dismissed = dismissal(verdict, self._variant(point), finite_outputs=all(finite))
        return Trial(point, result, symptom_of(verdict, point.tensors), dismissed)

    def each(self, points: Sequence[Point]) -> Iterator[Trial]:
        jobs = list(map(self._job, points))
        for at, (point, job) in enumerate(zip(points, jobs, strict=True), 1):
            yield self.run(point, job, jobs[at : at + AHEAD])

    def alone(self, point: Point) -> Trial:
        """In fresh workers, so that nothing which ran before has a part in the result."""
        for worker in self.runner.pool.workers(self._pair).values():
            worker.restart()
        return self.run(point, replace(self._job(point), sides=self.job.sides))

    def on_reference(self, case: Case) -> list[TensorSpec] | None:
        """The case's results as inputs, or None where it does not run. Without a reference, the target's.

        This tells an invalid program apart without the cost of compiling it.
        """
        results: list[TensorSpec] = []

        def keep(run: WorkerRun) -> None:
            for output in run.reply(TARGET, Probe.PLAIN).outputs:
                if output.name == "out" and output.compare.by_element:
                    results.append(as_input(TensorSpec.of(output.dtype, output.shape), run.values(output)))

        sides = replace(self._pair, target=self._pair.reference or self._pair.target, reference=None)
        job = replace(self._job(Point((), {}, case)), sides=sides)
        outcome = self.runner.run(job, (), keep, confirm=False).verdict.outcome
        return None if outcome in (Outcome.INVALID, Outcome.ERROR, Outcome.UNSUPPORTED) else results

    def _variant(self, point: Point) -> Variant:
        start = self.space.start
        if point.rewritten:  # Its dtypes and options are those of the steps that remain.
            point = start
        return Variant(
            other_dtypes=[spec.dtype for spec in point.tensors] != [spec.dtype for spec in start.tensors],
            other_shapes=[spec.shape for spec in point.tensors] != [spec.shape for spec in start.tensors],
            other_options=point.options != start.options,
            mapped_sides=self._mapped_sides,
            tests_users_kernel=self._tests_users_kernel,
        )
