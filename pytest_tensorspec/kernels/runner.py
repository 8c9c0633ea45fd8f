"""The runner of cases, with functions of this process in the place of workers."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace

from framework_workers.execute.replies import Reply
from framework_workers.inprocess import Guest, Opchecked
from framework_workers.inprocess.responder import Subject, SubjectResponder
from framework_workers.process.messages import unframe
from framework_workers.transport.arena import Arena, nameless_file
from pytest_tensorspec.catalog import Catalog
from pytest_tensorspec.catalog.bound import BoundOp
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import TARGET, Side, Sides
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.judge import known
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.runtime.attempts import Inspect
from pytest_tensorspec.runtime.jobs import Job, Result
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.runner import Runner
from pytest_tensorspec.runtime.worker import Request, Worker


class LocalWorker(Worker):
    """It answers a request as soon as that is submitted. There is no process to start, wait for or replace."""

    def __init__(self, guest: Guest, target: Target, op: Op, subject: Subject) -> None:
        self.arenas = [Arena(nameless_file("tensorspec-arena"))]
        self.info = {"version": f"{target.framework} {guest.describe()['version']}"}
        operation = op.operation(target.name, target.framework)
        self.responder = SubjectResponder(guest, self.arenas, operation, subject)

    def submit(self, request: Request) -> Request:
        request.reply = self.responder.respond(*unframe(request.message))
        return request

    def wait(self, request: Request) -> Reply:
        assert request.reply is not None
        return request.reply

    @property
    def python(self) -> str:
        return sys.executable

    def flush(self) -> None:
        pass

    def restart(self) -> None:
        pass

    def close(self) -> None:
        self.arenas[0].close()


class _LocalPool(Pool):
    keeps_results_on_gpu = streams_large_cases = False

    def __init__(self, settings: Settings, workers: dict[Target, LocalWorker]) -> None:
        super().__init__(settings, print)
        self.arenas, self._local = 1, workers

    def worker(self, target: Target, copy: int = 0) -> Worker:
        """Only a worker that is neither side, as the oracle's, is a process."""
        return self._local.get(target) or super().worker(target, copy)

    def close(self) -> None:
        super().close()
        for worker in self._local.values():
            worker.close()


class _CatalogOfOne(Catalog):
    """Without the built-in ops, whose rules would apply to a kernel that happens to have the name of one."""

    def __init__(self, op: Op) -> None:
        super().__init__(built_in=False)
        self._ops[op.name] = op

    def forms(self, name: str) -> list[BoundOp]:
        return []


class KernelRunner(Runner):
    """It runs one case at a time, and a case that passes is then held to the declarations of the ops it calls."""

    def __init__(
        self, settings: Settings, guest: Guest, op: Op, sides: Sides, subjects: dict[Side, Subject]
    ) -> None:
        self._workers = {
            side: LocalWorker(guest, target, op, subjects[side]) for side, target in sides.by_side.items()
        }
        pool = _LocalPool(settings, {sides.by_side[side]: each for side, each in self._workers.items()})
        super().__init__(settings, print, pool, _CatalogOfOne(op))
        self.known = known.KnownDifferences((), self.catalog)  # They name the catalog's ops.
        self.opchecked: dict[str, Opchecked | None] = {}
        """By the case's id."""

    def run(
        self, job: Job, upcoming: Sequence[Job] = (), inspect: Inspect | None = None, *, confirm: bool = True
    ) -> Result:
        result = super().run(job, (), inspect, confirm=False)
        if result.verdict.outcome not in (Outcome.PASSED, Outcome.INCONCLUSIVE):
            return result
        if job.entry.id not in self.opchecked:
            calls_no_such_op = bool(self.opchecked) and not any(self.opchecked.values())
            self.opchecked[job.entry.id] = (
                None if calls_no_such_op else self._workers[TARGET].responder.opcheck()
            )
        if not ((found := self.opchecked[job.entry.id]) and found.broken):
            return result
        verdict = replace(
            result.verdict,
            outcome=Outcome.MISMATCH,
            cause=Cause.BREAKS_DECLARATION,
            culprit=TARGET,
            message=f"opcheck: {found.broken[0]}",
        )
        return replace(result, verdict=verdict)

    def error_of(self, side: Side) -> Exception | None:
        """What the side raised in the last case."""
        return self._workers[side].responder.error
