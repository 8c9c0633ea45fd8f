"""Takes an entry of a case file to its verdict."""

from __future__ import annotations

import cmath
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.nests import leaves
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.judge import known
from pytest_tensorspec.judge.bench import ARBITER, TARGET
from pytest_tensorspec.judge.outcomes import judge_case, judge_repeat
from pytest_tensorspec.judge.tensors import Criteria
from pytest_tensorspec.judge.verdicts import Outcome, Verdict
from pytest_tensorspec.runtime.bench import CaseBench
from pytest_tensorspec.runtime.device_bench import NOT_COMPARED, ComparisonFailed
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.pipeline import Pipeline, Started
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.settings import Settings


class Runner:
    def __init__(self, settings: Settings, progress: Progress, catalog: Catalog | None = None) -> None:
        self.settings, self.pool = settings, Pool(settings, progress)
        self.catalog = catalog or Catalog(settings.catalog)
        self._pipeline = Pipeline(settings, self.catalog, self.pool)
        self.runs_ahead = True
        """False in a run that times: later cases would keep the workers busy meanwhile."""
        self._differences: dict[Path | None, list[known.Difference]] = {}

    def differences(self, file: Path | None) -> list[known.Difference]:
        """The configured known differences, and those that lie beside a case file."""
        if file not in self._differences:
            beside = [file.with_name(known.BESIDE_CASES)] if file else []
            paths = dict.fromkeys(
                path.resolve() for path in (*self.settings.known_differences, *filter(Path.exists, beside))
            )
            self._differences[file] = [
                entry for path in paths for entry in known.load_differences(path, self.catalog)
            ]
        return self._differences[file]

    def run(
        self, job: Job, upcoming: Sequence[Job] = (), inspect: Callable[[CaseBench], object] | None = None
    ) -> Result:
        """`upcoming` are the jobs expected next. `inspect` is called while the sides' results are still there."""
        begun = time.perf_counter()
        started, verdict = self._attempt(job, upcoming if self.runs_ahead else ())
        if verdict.outcome is Outcome.MISMATCH and (sides := job.sides.op_by_op()) != job.sides:
            # Staging is our shortcut for eager JAX, so a difference counts only if it lasts without it.
            assert started.bench
            started.bench.release()
            first, (started, verdict) = verdict, self._attempt(replace(job, sides=sides), ())
            started.job = job
            if not verdict.outcome.fails:
                note = f"JAX ran op by op, because compiled as one function it differs: {first.reason}"
                verdict = replace(verdict, notes=(*verdict.notes, note))
        if started.bench:
            try:
                if inspect and verdict.cause not in NOT_COMPARED:
                    inspect(started.bench)
            except ComparisonFailed as failed:
                verdict = failed.verdict
            started.bench.release()
        return self._result(started, verdict, time.perf_counter() - begun)

    def _attempt(self, job: Job, upcoming: Sequence[Job]) -> tuple[Started, Verdict]:
        started = self._pipeline.take(job, upcoming)
        if started.bench is None:
            assert started.verdict
            return started, started.verdict
        try:
            return started, started.bench.finish(self._judge(started, started.bench))
        except ComparisonFailed as failed:
            return started, failed.verdict

    def _judge(self, started: Started, bench: CaseBench) -> Verdict:
        op, case = bench.op, started.case
        assert case
        tensors = case.tensors
        amp = next((DTYPES[target.amp] for target in bench.targets.values() if target.amp), None)
        shapes = [spec.shape for spec in tensors]
        early = [spec.dtype for spec in tensors if op.traits.rounds_early]
        formulas = sum(
            op.mapping(each.name, each.framework).kind == "formula" for each in bench.targets.values()
        )
        criteria = Criteria(
            f"{op.name}/",
            self.settings.rules,
            op.traits.elementwise,
            op.traits.cancels,
            op.traits.ties,
            shapes,
            amp,
            early,
            shared_formula=formulas > 1,
            finite_inputs=all(map(_is_finite, tensors)),
        )
        asks_for_nan = not tensors or any(map(_chosen_by_value, leaves((case.args, case.kwargs))))
        verdict = judge_case(bench, criteria, asks_for_nan=asks_for_nan)
        if self.settings.repeat and verdict.outcome in (Outcome.PASSED, Outcome.INCONCLUSIVE):
            verdict = judge_repeat(bench, bench.run(TARGET), bench.run(TARGET, "again")) or verdict
        return verdict

    def _result(self, started: Started, verdict: Verdict, seconds: float) -> Result:
        job, bench = started.job, started.bench
        dtypes = (
            tuple(dict.fromkeys(spec.dtype.name for spec in started.case.tensors)) if started.case else ()
        )
        versions = {side: w.info["version"] for side, w in bench.workers.items() if w.info} if bench else {}
        applying, explaining = [], []
        if bench and (
            differences := [each for each in self.differences(job.file) if job.entry.op in each.ops]
        ):
            compared = frozenset({*dtypes} or {tensor.dtype for tensor in verdict.tensors})
            named = [
                (name, versions[side])
                for side, t in bench.targets.items()
                if side != ARBITER and side in bench.names
                for name in (t.name, t.framework)
            ]
            circumstances = known.Circumstances(
                job.entry.op, job.entry.id, compared, job.sides.target.device.kind, named
            )
            applying = [each for each in differences if each.applies(circumstances)]
            verdict, explaining = known.explain(verdict, applying)
        return Result(
            job,
            started.text,
            verdict,
            dtypes,
            started.column,
            seconds,
            versions,
            tuple(applying),
            tuple(explaining),
        )

    def close(self) -> None:
        self.pool.close()


def _is_finite(spec: TensorSpec) -> bool:
    special = {"has_nan", "has_inf"} & spec.constraints.given().keys()
    return not special and all(map(cmath.isfinite, spec.elements or ()))


def _chosen_by_value(spec: object) -> bool:
    if not isinstance(spec, TensorSpec):
        return spec != spec
    if spec.elements is not None:
        return spec.dtype.inexact
    return spec.size == 0 or not {"has_nan", "has_inf"}.isdisjoint(spec.constraints.given())
