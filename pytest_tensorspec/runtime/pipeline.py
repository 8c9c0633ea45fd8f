"""Sets workers to cases, some of them ahead of their turn, so that no worker waits for the judge."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from pytest_tensorspec.cases.model import Case, CaseError
from pytest_tensorspec.cases.render import render_case
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.judge.bench import ARBITER, SIDES
from pytest_tensorspec.judge.verdicts import Outcome, Verdict
from pytest_tensorspec.runtime import memory
from pytest_tensorspec.runtime.bench import CaseBench
from pytest_tensorspec.runtime.device_bench import DeviceBench
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.settings import Settings
from pytest_tensorspec.runtime.worker import ARENAS, Worker

AHEAD = ARENAS - 1
_BURST = 4
_WORTH_SPARING = 1 << 19
"""Bytes, as `memory` estimates them."""
_BYTES_IN_FLIGHT = 1 << 30
_TEXT_IN_FLIGHT = 16 << 10
"""More might fill a worker's socket while it is not reading."""


@dataclass(slots=True)
class Started:
    job: Job
    text: str
    case: Case | None = None
    op: Op | None = None
    verdict: Verdict | None = None
    """Set where the case need not run."""
    column: int | None = None
    size: int = 0
    bench: CaseBench | None = None


class Pipeline:
    def __init__(self, settings: Settings, catalog: Catalog, pool: Pool) -> None:
        self.settings, self.catalog, self.pool = settings, catalog, pool
        self.budget = settings.memory_budget or memory.default_budget()
        self._queue: deque[Started] = deque()
        """The jobs that are expected next. All but the last are launched."""
        self._turn = 0

    def take(self, job: Job, upcoming: Sequence[Job]) -> Started:
        """The job, launched. Its arena stays untouched until the next one is taken."""
        while self._queue and self._queue[0].job is not job:
            if bench := self._queue.popleft().bench:
                bench.settle()  # Its arena must be at rest before it is used again.
        started = self._queue.popleft() if self._queue else self._prepare(job)
        self._launch(started)
        refill_at = max(len(upcoming) - _BURST, len(upcoming) // 2)  # Requests go out in bursts.
        if not job.sides.use_gpu and len(self._queue) <= refill_at:
            self._fill(started, upcoming[:AHEAD])
        if started.bench:
            started.bench.follow(wait=True)
        return started

    def _fill(self, current: Started, upcoming: Sequence[Job]) -> None:
        size, text = current.size, len(current.text)
        for position, job in enumerate(upcoming):
            if position == len(self._queue):
                self._queue.append(self._prepare(job))
            ahead = self._queue[position]
            if ahead.bench:
                ahead.bench.follow(wait=False)
            if ahead.verdict is None:
                size, text = size + ahead.size, text + len(ahead.text)
                if (
                    ahead.job.sides.use_gpu
                    or size > min(_BYTES_IN_FLIGHT, self.budget)
                    or text > _TEXT_IN_FLIGHT
                ):
                    return
                self._launch(ahead)

    def _prepare(self, job: Job) -> Started:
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
            return Started(job, text, verdict=verdict, column=error.column)
        started = Started(job, render_case(case), case, op := self.catalog.op(case.op))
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
            budget, needed = map(memory.in_words, (self.budget, started.size))
            reason = f"over the memory budget of {budget}: it needs about {needed}"
            started.verdict = Verdict(Outcome.UNSUPPORTED, reason, cause="out of memory")
        return started

    def _launch(self, started: Started) -> None:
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
        if job.sides.use_gpu and (verdict := _too_large_for_a_card(started.case, workers)):
            started.verdict = verdict
            return
        bench = partial(DeviceBench, settings=self.settings) if job.sides.use_gpu else CaseBench
        started.bench = bench(
            started.case, job.entry.id, op, self.settings.seed, targets, workers, self._turn
        )
        # CPU builds lack many half-precision kernels and emulate others, so the reference may toil for nothing.
        started.bench.start(
            target_first=not job.sides.use_gpu
            and started.size > _WORTH_SPARING
            and any(spec.dtype.inexact and spec.dtype.itemsize <= 2 for spec in started.case.tensors)
        )


def _too_large_for_a_card(case: Case, workers: dict[str, Worker]) -> Verdict | None:
    """Said before any data is generated, which for such a case would take minutes."""
    needed = memory.least_on_the_card(case)
    for side in filter(workers.__contains__, SIDES):
        workers[side].connect()
        card = workers[side].info.get("gpu_bytes")
        if card is not None and needed > card:
            reason = (
                f"its inputs and their gradients alone take {memory.in_words(needed)}, "
                f"and {workers[side].supervisor.target.name}'s card has {memory.in_words(card)}"
            )
            return Verdict(Outcome.UNSUPPORTED, reason, cause="out of memory", side=side)
    return None
