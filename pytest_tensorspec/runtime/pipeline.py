"""Sets workers to cases, some of them ahead of their turn, so that no worker waits for the judge."""

from __future__ import annotations

import bisect
import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from framework_workers.spec.operation import MappingKind
from pytest_tensorspec.cases.model import Case, CaseError, UnknownOp
from pytest_tensorspec.cases.render import render_case, variant_of
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import ARBITER, COMPARED, Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Verdict
from pytest_tensorspec.runtime import memory
from pytest_tensorspec.runtime.device_run import DeviceRun
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.oracle import Oracle
from pytest_tensorspec.runtime.pool import ARENAS, Pool
from pytest_tensorspec.runtime.worker import Turn, Worker
from pytest_tensorspec.runtime.worker_run import WorkerRun

AHEAD = ARENAS - 8
_BURST = 8
"""The queue is refilled once this many places are free, since each write to a socket wakes a worker."""
_WORTH_SPARING = 1 << 19
"""Bytes, as `memory` estimates them."""
_BYTES_IN_FLIGHT = 1 << 30
_TEXT_IN_FLIGHT = 24 << 10
"""More might fill a worker's socket while it is not reading."""


@dataclass(slots=True)
class Queued:
    """A job on its way. Once it is launched, it has either a `verdict` or a `run`."""

    job: Job
    text: str
    case: Case | None = None
    op: Op | None = None
    verdict: Verdict | None = None
    """Set where the case need not run."""
    variant: str = ""
    column: int | None = None
    size: int = 0
    run: WorkerRun | None = None
    oracle: Oracle | None = None
    judged: Verdict | None = None
    """Of the run, once the judge has had all that it needs."""


class Pipeline:
    """A job is first prepared, which needs no worker, and then launched, which takes a free arena."""

    def __init__(self, settings: Settings, catalog: Catalog, pool: Pool) -> None:
        self.settings, self.catalog, self.pool = settings, catalog, pool
        self.budget = settings.memory_budget or memory.default_budget()
        self._queue: deque[Queued] = deque()
        """The jobs that are expected next. All but the last are launched."""
        self._current: Queued | None = None
        self._free = list(range(pool.arenas))
        self._turns = itertools.count()

    def take(self, job: Job, upcoming: Sequence[Job]) -> Queued:
        """The job, launched. Its arena stays untouched until the next one is taken."""
        finished, self._current = self._current, None
        self._retire(finished)
        if self.is_ahead(job):
            while self._queue[0].job is not job:
                self._retire(self._queue.popleft())
            current = self._queue.popleft()
        else:
            current = self.prepare(job)
        while upcoming and self._queue and self._queue[0].job is not upcoming[0]:
            self._retire(self._queue.popleft())
        self._current = current
        self._launch(current)
        refill_at = max(min(len(upcoming), AHEAD) - _BURST, min(len(upcoming), AHEAD) // 2)
        if not job.sides.use_gpu and len(self._queue) <= refill_at:
            self._launch_ahead(current, upcoming[:AHEAD])
        self.pool.flush()
        return current

    def answered_ahead(self) -> Iterator[Queued]:
        """The jobs ahead that are not judged, and that wait for no worker."""
        self.pool.take_in()
        for queued in self._queue:
            if queued.judged is None and queued.run and queued.run.is_answered:
                yield queued
        self.pool.flush()

    def is_ahead(self, job: Job) -> bool:
        return any(queued.job is job for queued in self._queue)

    def _retire(self, queued: Queued | None) -> None:
        if queued and queued.run:
            queued.run.wait_until_idle()  # Its arena must be at rest before it is used again.
            bisect.insort(self._free, queued.run.arena)

    def _launch_ahead(self, current: Queued, upcoming: Sequence[Job]) -> None:
        size, text = current.size, len(current.text)
        for position, job in enumerate(upcoming):
            if position == len(self._queue):
                self._queue.append(self.prepare(job))
            ahead = self._queue[position]
            if ahead.verdict is None:
                size, text = size + ahead.size, text + len(ahead.text)
                is_full = size > min(_BYTES_IN_FLIGHT, self.budget) or text > _TEXT_IN_FLIGHT
                if is_full or ahead.job.sides.use_gpu:
                    return
                if ahead.run is None:
                    self._launch(ahead)

    def prepare(self, job: Job) -> Queued:
        try:
            if job.entry.case is None:
                raise CaseError(*job.entry.problem or ("",))
            case = self.catalog.complete(job.entry.case)
        except CaseError as error:
            return _invalid(job, error)
        text = render_case(case)
        variant = variant_of(case, text)
        if self.settings.no_grad:  # The case keeps its text and its id, and so its data.
            case = case.with_tensors(lambda spec: replace(spec, need_grad=False))
        op = self.catalog.op_of(case)
        if job.traits:
            op = replace(op, traits=job.traits, _operations={})
        queued = Queued(job, text, case, op, variant=variant)
        for side, target in job.sides.by_side.items():
            if side is ARBITER:
                continue
            queued.size += memory.bytes_needed(case, op, on_host=target.device.kind == "cpu")
            if reason := op.why_unmapped(target.name, target.framework):
                queued.verdict = Verdict(Outcome.UNSUPPORTED, Cause.NO_MAPPING, side=side, message=reason)
        if queued.verdict is None and queued.size > self.budget:
            budget, needed = map(memory.in_words, (self.budget, queued.size))
            reason = f"over the memory budget of {budget}: it needs about {needed}"
            queued.verdict = Verdict(Outcome.UNSUPPORTED, Cause.OUT_OF_MEMORY, message=reason)
        return queued

    def _launch(self, queued: Queued) -> None:
        job, case, op = queued.job, queued.case, queued.op
        if queued.verdict or queued.run or not (case and op):
            return
        targets = {
            side: target
            for side, target in job.sides.by_side.items()
            if op.mapping(target.name, target.framework).kind is not MappingKind.UNSUPPORTED
        }
        workers = self.pool.workers(job.sides)
        if job.sides.use_gpu and (verdict := _too_large_for_a_card(case, workers)):
            queued.verdict = verdict
            return
        on_gpu = job.sides.use_gpu and self.pool.keeps_results_on_gpu
        make = partial(DeviceRun, settings=self.settings) if on_gpu else WorkerRun
        # Large cases keep to the same few arenas, whose pages are then already there.
        arena = self._free.pop(0 if queued.size > _WORTH_SPARING else -1)
        queued.run = make(case, Turn(next(self._turns), job), op, self.settings.seed, targets, workers, arena)
        queued.oracle = Oracle(self.pool, queued.run, case)
        # CPU builds lack many half-precision kernels and emulate others, so the reference may toil for nothing.
        queued.run.start(
            hold_back_reference=not job.sides.use_gpu
            and queued.size > _WORTH_SPARING
            and any(spec.dtype.inexact and spec.dtype.itemsize <= 2 for spec in case.tensors)
        )


def _invalid(job: Job, error: CaseError) -> Queued:
    entry = job.entry
    if entry.case is None:
        text, cause = entry.text.strip()[:2000], Cause.UNPARSED
    else:
        text = render_case(entry.case)
        cause = Cause.UNKNOWN_OP if isinstance(error, UnknownOp) else Cause.UNBOUND_ARGUMENTS
    place = f"{job.file}:{entry.line}:{error.column}: " if job.file and entry.line else ""
    verdict = Verdict(Outcome.INVALID, cause, message=f"{place}{error}")
    return Queued(job, text, verdict=verdict, column=error.column)


def _too_large_for_a_card(case: Case, workers: dict[Side, Worker]) -> Verdict | None:
    """Said before any data is generated, which for such a case would take minutes."""
    needed = memory.least_on_the_card(case)
    for side in filter(workers.__contains__, COMPARED):
        workers[side].connect()
        card = workers[side].info.get("gpu_bytes")
        if card is not None and needed > card:
            reason = (
                f"its inputs and their gradients alone take {memory.in_words(needed)}, "
                f"and {workers[side].supervisor.target.name}'s card has {memory.in_words(card)}"
            )
            return Verdict(Outcome.UNSUPPORTED, Cause.OUT_OF_MEMORY, side=side, message=reason)
    return None
