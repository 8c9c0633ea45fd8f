"""Takes an entry of a case file to its verdict."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from framework_workers.spec import DTYPES, TensorSpec
from framework_workers.spec.nests import leaves
from pytest_tensorspec.cases.entries import Entry
from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.judge import known
from pytest_tensorspec.judge.bench import ARBITER, TARGET
from pytest_tensorspec.judge.outcomes import judge_case, judge_repeat
from pytest_tensorspec.judge.tensors import Criteria
from pytest_tensorspec.judge.verdicts import Outcome, Verdict
from pytest_tensorspec.runtime import memory
from pytest_tensorspec.runtime.bench import CaseBench
from pytest_tensorspec.runtime.device_bench import ComparisonFailed, DeviceBench
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.settings import Settings, Sides
from pytest_tensorspec.runtime.worker import ARENAS

_AHEAD_BYTES = 256 << 20
_AHEAD_TEXT = 8192
"""A larger case is not started ahead: it would double the memory in use, or might fill the socket."""


@dataclass(frozen=True, slots=True)
class Job:
    entry: Entry
    sides: Sides
    file: Path | None = None

    @property
    def key(self) -> tuple[str, str, str | None]:
        """What a resumed run looks for in the log."""
        return (
            self.entry.id,
            self.sides.target.label,
            self.sides.reference.label if self.sides.reference else None,
        )


@dataclass(frozen=True, slots=True)
class Result:
    job: Job
    text: str
    """The case's canonical text, or the line itself where it is no case."""
    verdict: Verdict
    dtypes: tuple[str, ...] = ()
    column: int | None = None
    seconds: float = 0.0
    versions: dict[str, str] = field(default_factory=dict)
    applying: tuple[known.Difference, ...] = ()
    explaining: tuple[known.Difference, ...] = ()


@dataclass(slots=True)
class _Started:
    job: Job
    text: str
    case: Case | None = None
    op: Op | None = None
    verdict: Verdict | None = None
    """Set where the case need not run."""
    column: int | None = None
    size: int = 0
    bench: CaseBench | None = None


class Runner:
    def __init__(self, settings: Settings, progress: Progress, catalog: Catalog | None = None) -> None:
        self.settings, self.pool = settings, Pool(settings, progress)
        self.catalog = catalog or Catalog(settings.catalog)
        self.budget = settings.memory_budget or memory.default_budget()
        self._differences: dict[Path | None, list[known.Difference]] = {}
        self._ahead: _Started | None = None
        self._turn = 0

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
        self, job: Job, upcoming: Job | None = None, inspect: Callable[[CaseBench], object] | None = None
    ) -> Result:
        """`upcoming` is started before `job` is judged, so the workers are never idle.

        `inspect` is called while the sides' results are still there.
        """
        begun, started, self._ahead = time.perf_counter(), self._ahead, None
        if started is None or started.job is not job:
            if started is not None and started.bench is not None:
                for side in started.bench.names.keys() - {ARBITER}:
                    started.bench.run(side)  # Its arena must be at rest before it is used again.
            started = self._prepare(job)
        self._launch(started)
        if upcoming is not None:
            self._ahead = ahead = self._prepare(upcoming)
            small = max(started.size, ahead.size) < _AHEAD_BYTES and len(ahead.text) < _AHEAD_TEXT
            if small and not (job.sides.use_gpu or upcoming.sides.use_gpu):
                self._launch(ahead)
        verdict, bench = started.verdict, started.bench
        if bench is not None:
            try:
                verdict = bench.finish(self._judge(started, bench))
                if inspect:
                    inspect(bench)
            except ComparisonFailed as failed:
                verdict = failed.verdict
            bench.release()
        assert verdict
        return self._result(started, verdict, time.perf_counter() - begun)

    def _prepare(self, job: Job) -> _Started:
        entry = job.entry
        try:
            if entry.case is None:
                raise CaseError(*entry.problem or ("",))
            case = self.catalog.complete(entry.case)
        except CaseError as error:
            text = render_case(entry.case) if entry.case else entry.text.strip()[:2000]
            place = f"{job.file}:{entry.line}:{error.column}: " if job.file and entry.line else ""
            cause = "unknown op" if str(error).startswith("unknown op") else "the arguments do not bind"
            verdict = Verdict(
                Outcome.INVALID, f"{place}{error}", cause=cause if entry.case else "the line does not parse"
            )
            return _Started(job, text, verdict=verdict, column=error.column)
        started = _Started(job, render_case(case), case, op := self.catalog.op(case.op))
        for side, target in job.sides.by_role().items():
            if side == ARBITER:
                continue
            started.size += memory.bytes_needed(case, op, on_host=target.device.kind == "cpu")
            if (mapping := op.mapping(target.name, target.framework)).kind == "unsupported":
                reason = (
                    mapping.name
                    if mapping.name.startswith("no mapping")
                    else f"no mapping to {target.name}: {mapping.name}"
                )
                started.verdict = Verdict(
                    Outcome.UNSUPPORTED, reason, cause=f"no mapping to {target.name}", side=side
                )
        if started.verdict is None and started.size > self.budget:
            reason = f"over the memory budget of {memory.in_words(self.budget)}: it needs about {memory.in_words(started.size)}"
            started.verdict = Verdict(Outcome.UNSUPPORTED, reason, cause="out of memory")
        return started

    def _launch(self, started: _Started) -> None:
        if started.verdict or started.bench or not (started.case and started.op):
            return
        job, op = started.job, started.op
        targets = {
            side: t
            for side, t in job.sides.by_role().items()
            if op.mapping(t.name, t.framework).kind != "unsupported"
        }
        self._turn = (self._turn + 1) % ARENAS
        workers = self.pool.workers(job.sides)
        bench = partial(DeviceBench, settings=self.settings) if job.sides.use_gpu else CaseBench
        started.bench = bench(
            started.case, job.entry.id, op, self.settings.seed, targets, workers, self._turn
        )

    def _judge(self, started: _Started, bench: CaseBench) -> Verdict:
        op, case = bench.op, started.case
        assert case
        tensors = case.tensors
        amp = next((DTYPES[target.amp] for target in bench.targets.values() if target.amp), None)
        shapes = [spec.shape for spec in tensors]
        early = [spec.dtype for spec in tensors if op.rounds_early]
        criteria = Criteria(
            f"{op.name}/", self.settings.rules, op.elementwise, op.cancels, op.ties, shapes, amp, early
        )
        asks_for_nan = not tensors or any(map(_chosen_by_value, leaves((case.args, case.kwargs))))
        verdict = judge_case(bench, criteria, viewed=op.view is not None, asks_for_nan=asks_for_nan)
        if self.settings.repeat and verdict.outcome in (Outcome.PASSED, Outcome.INCONCLUSIVE):
            verdict = judge_repeat(bench, bench.run(TARGET), bench.run(TARGET, "again")) or verdict
        return verdict

    def _result(self, started: _Started, verdict: Verdict, seconds: float) -> Result:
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
                if side != ARBITER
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


def _chosen_by_value(spec: object) -> bool:
    if not isinstance(spec, TensorSpec):
        return spec != spec
    if spec.elements is not None:
        return spec.dtype.inexact
    return spec.size == 0 or not {"has_nan", "has_inf"}.isdisjoint(spec.constraints.given())
