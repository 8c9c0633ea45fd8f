"""Sets workers to cases, some of them ahead of their turn, so that no worker waits for the judge."""

from __future__ import annotations

import bisect
import itertools
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from framework_workers.spec.operation import MappingKind
from framework_workers.spec.pieces import LARGE
from pytest_tensorspec.cases.model import Case, CaseError, UnknownOp
from pytest_tensorspec.cases.render import render_case, variant_of
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.catalog.footprints import Footprint, footprint_of
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import ARBITER, COMPARED, Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Verdict
from pytest_tensorspec.runtime import memory
from pytest_tensorspec.runtime.device_run import SMALL, DeviceRun
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.large_run import LargeDeviceRun, LargeRun, Plan
from pytest_tensorspec.runtime.oracle import Oracle
from pytest_tensorspec.runtime.pool import ARENAS, Pool
from pytest_tensorspec.runtime.worker import Turn, Worker
from pytest_tensorspec.runtime.worker_run import WorkerRun

AHEAD = ARENAS - 8
_BURST = 16
"""The queue is refilled once this many places are free, since each write to a socket wakes a worker."""
_WORTH_SPARING = 1 << 19
"""Bytes, as `memory` estimates them."""
_MOST_HELD = 2.5
"""Times one side's inputs and results. The sides of a large case take turns rather than hold more."""
_USABLE = 0.5
"""Of a card. On a GPU an op takes so little time that sides run at once only with room to spare."""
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
    """The most bytes that it takes on the host."""
    footprint: Footprint | None = None
    large: Plan | None = None
    in_turn: bool = False
    """Whether its reference waits for its target, so that they do not hold their memory at once."""
    run: WorkerRun | None = None
    oracle: Oracle | None = None
    judged: Verdict | None = None
    """Of the run, once the judge has had all that it needs."""
    may_overlap: bool = True
    """Whether its workers may be given other cases while it is on its way."""


class Pipeline:
    """A job is first prepared, which needs no worker, and then launched, which takes a free arena."""

    def __init__(self, settings: Settings, catalog: Catalog, pool: Pool) -> None:
        self.settings, self.catalog, self.pool = settings, catalog, pool
        self._default_budget = memory.default_budget()
        self._queue: deque[Queued] = deque()
        """The jobs that are expected next. All but the last are launched."""
        self._current: Queued | None = None
        self._free = list(range(pool.arenas))
        self._turns = itertools.count()

    @property
    def budget(self) -> int:
        return self.settings.memory_budget or self._default_budget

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
        if current.may_overlap and len(self._queue) <= refill_at:
            self._launch_ahead(current, upcoming[:AHEAD])
        self.pool.flush()
        return current

    def answered_ahead(self) -> Iterator[Queued]:
        """The jobs ahead that are not judged, and that wait for no worker."""
        self.pool.take_in()
        for queued in self._queue:
            is_due = queued.judged is None and queued.run and queued.run.is_answered
            if is_due and queued.oracle and queued.oracle.is_answered:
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
                if is_full or not ahead.may_overlap:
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
        on_cpu = []
        for side, target in job.sides.by_side.items():
            if side is ARBITER:
                continue
            on_cpu.append(target.device.kind == "cpu")
            if reason := op.why_unmapped(target.name, target.framework):
                queued.verdict = Verdict(Outcome.UNSUPPORTED, Cause.NO_MAPPING, side=side, message=reason)
        if queued.verdict is None:
            self._plan_memory(queued, case, op, on_cpu)
        return queued

    def _plan_memory(self, queued: Queued, case: Case, op: Op, on_cpu: list[bool]) -> None:
        size = queued.footprint = footprint_of(case, op)
        is_large = size.most_elements > LARGE and self.pool.streams_large_cases
        host = memory.on_the_host(case, op, size, on_cpu, is_large=is_large)
        queued.size = host.at_once
        if queued.size > self.budget or (
            is_large and queued.size > _MOST_HELD * (size.inputs + size.outputs + size.gradients)
        ):
            queued.size, queued.in_turn = host.in_turn, host.in_turn < queued.size
        if is_large:
            queued.large = Plan(
                size, self.budget - host.while_judged, host.in_turn - host.shared - min(host.results)
            )
        # What stays on a GPU is lost if a later case ends its worker.
        stays_on_gpu = queued.job.sides.use_gpu and (
            size.most_elements > SMALL or self.settings.require_device_compare
        )
        queued.may_overlap = not (is_large or stays_on_gpu)
        if queued.size > (budget := self.budget):
            reason = f"over the memory budget of {memory.in_words(budget)}: it needs about "
            reason += memory.in_words(queued.size)
            queued.verdict = Verdict(Outcome.UNSUPPORTED, Cause.OUT_OF_MEMORY, message=reason)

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
        if job.sides.use_gpu:
            _plan_cards(queued, workers)
            if queued.verdict:
                return
        make = self._kind_of_run(queued)
        # Large cases keep to the same few arenas, whose pages are then already there.
        arena = self._free.pop(0 if queued.size > _WORTH_SPARING else -1)
        queued.run = make(case, Turn(next(self._turns), job), op, self.settings.seed, targets, workers, arena)
        queued.oracle = Oracle(self.pool, queued.run, case)
        # CPU builds lack many half-precision kernels and emulate others, so the reference may toil for nothing.
        may_be_in_vain = (
            not job.sides.use_gpu
            and queued.size > _WORTH_SPARING
            and any(spec.dtype.inexact and spec.dtype.itemsize <= 2 for spec in case.tensors)
        )
        queued.run.start(hold_back_reference=queued.in_turn or may_be_in_vain)

    def _kind_of_run(self, queued: Queued) -> Callable[..., WorkerRun]:
        on_gpu = queued.job.sides.use_gpu and self.pool.keeps_results_on_gpu
        if queued.large and on_gpu:
            return partial(LargeDeviceRun, pool=self.pool, plan=queued.large, settings=self.settings)
        if queued.large:
            return partial(LargeRun, pool=self.pool, plan=queued.large)
        if on_gpu:
            return partial(DeviceRun, settings=self.settings, all_to_host=queued.may_overlap)
        return WorkerRun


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


def _plan_cards(queued: Queued, workers: dict[Side, Worker]) -> None:
    """Has the sides on a card take turns if they must, and skips a case that does not fit even then."""
    sides_on: dict[str, list[Side]] = {}
    for side in filter(workers.__contains__, COMPARED):
        workers[side].connect()
        if gpu := workers[side].info.get("gpu"):
            sides_on.setdefault(gpu, []).append(side)
    size = queued.footprint
    assert size is not None
    for side, *others in sides_on.values():
        card, count = workers[side].info["gpu_bytes"], 1 + len(others)
        queued.in_turn |= bool(others) and memory.on_a_card(size, count).at_once > _USABLE * card
        if (needed := memory.least_on_a_card(size, count)) > card:
            reason = (
                f"its inputs and results alone take {memory.in_words(needed)}, "
                f"and {workers[side].supervisor.target.name}'s card has {memory.in_words(card)}"
            )
            queued.verdict = Verdict(Outcome.UNSUPPORTED, Cause.OUT_OF_MEMORY, side=side, message=reason)
