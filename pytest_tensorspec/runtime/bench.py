"""One case on its sides' workers: the judge's `Bench`."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from framework_workers.datagen.storage import storage_of
from framework_workers.messages import Output, Reply, frame
from framework_workers.metrics import Stored
from framework_workers.spec import DTYPES
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.judge.bench import REFERENCE, SIDES, TARGET
from pytest_tensorspec.judge.verdicts import Verdict
from pytest_tensorspec.runtime.host import HostMeasurements
from pytest_tensorspec.runtime.targets import Target
from pytest_tensorspec.runtime.worker import Request, Worker


class CaseBench(HostMeasurements):
    copy_up_to = 0
    """Results on a GPU of at most this many elements come straight to the host."""

    def __init__(
        self,
        case: Case,
        case_id: str,
        op: Op,
        seed: int,
        targets: dict[str, Target],
        workers: dict[str, Worker],
        arena: int,
    ) -> None:
        self.case_id, self.op, self.targets, self.workers, self.arena = case_id, op, targets, workers, arena
        self.names = {side: target.name for side, target in targets.items()}
        self._call = (case.op, case.args, dict(case.kwargs), f"{seed}/{case_id}")
        self._requests: dict[tuple[Any, ...], Request] = {}
        self._owners: dict[int, Worker] = {}
        for worker in workers.values():
            worker.arenas[arena].clear()

    def start(self, *, target_first: bool) -> None:
        """Set the sides to work. With `target_first`, the reference is left to `follow`."""
        message = self._message("plain", {}, 0)
        for side in (TARGET,) if target_first else SIDES:
            if side in self.names:
                self._requests[side, "plain"] = self._submit(side, message)

    def follow(self, *, wait: bool) -> None:
        """Once the target has answered, start the reference, or leave it out if there is nothing to compare."""
        if REFERENCE not in self.names or (REFERENCE, "plain") in self._requests:
            return
        request = self._requests[TARGET, "plain"]
        if wait or self.workers[TARGET].has_answered(request):
            failure = self.run(TARGET).failure
            if failure and (failure.kind, failure.stage) == ("unsupported", "forward"):
                del self.names[REFERENCE]
            else:
                self._requests[REFERENCE, "plain"] = self._submit(REFERENCE, request.message)

    def settle(self) -> None:
        """Wait for all that was started."""
        for side in SIDES:
            if (side, "plain") in self._requests:
                self.run(side)

    def _message(self, study: str, options: dict[str, Any], offset: int) -> bytes:
        return frame(
            (
                "run",
                {
                    "call": self._call,
                    "arena": self.arena,
                    "offset": offset,
                    "study": study,
                    "options": options,
                    "copy_up_to": self.copy_up_to,
                },
            )
        )

    def _submit(self, side: str, message: bytes) -> Request:
        target = self.targets[side]
        return self.workers[side].submit(
            Request(message, self.case_id, self.op.operation(target.name, target.framework))
        )

    def run(self, side: str, study: str = "plain", **options: Any) -> Reply:
        key, worker = (side, study, *options.values()), self.workers[side]
        arena = worker.arenas[self.arena]
        if key not in self._requests:
            self._requests[key] = self._submit(side, self._message(study, options, arena.end))
        reply = worker.wait(self._requests[key])
        arena.end = max(arena.end, reply.end)
        for output in reply.outputs:
            self._owners[id(output)] = worker
        return reply

    def owner(self, output: Output) -> Worker:
        return self._owners[id(output)]

    def finish(self, verdict: Verdict) -> Verdict:
        """The verdict, with what happened on the way to it."""
        notes = tuple(request.note for request in self._requests.values() if request.note)
        return replace(verdict, notes=verdict.notes + notes) if notes else verdict

    def release(self) -> None:
        """Let go of the case's results. In an arena, the next case simply overwrites them."""

    def stored(self, output: Output) -> Stored:
        dtype, arena = DTYPES[output.stored_as], self.owner(output).arenas[self.arena]
        return Stored(arena.view(output.offset, storage_of(dtype), output.shape), dtype)

    def independent(self, first: str, second: str) -> bool:
        return self.targets[first].framework != self.targets[second].framework
