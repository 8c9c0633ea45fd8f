"""One case on its sides' workers: the judge's `CaseRun`."""

from __future__ import annotations

import sys
from typing import Any, NamedTuple

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Metrics, Stored
from framework_workers.execute.replies import Failure, FailureKind, Output, Probe, Reply
from framework_workers.execute.weighing import Budget, Weighed
from framework_workers.process.messages import frame
from framework_workers.spec.dtypes import FLOAT64
from pytest_tensorspec.cases.model import Case
from pytest_tensorspec.cases.render import plain_id
from pytest_tensorspec.catalog.entry import Op
from pytest_tensorspec.config.sides import COMPARED, REFERENCE, TARGET, Side
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.judge.outcomes import needs_a_reference
from pytest_tensorspec.judge.verdicts import RouteTaken
from pytest_tensorspec.runtime.host import HostMeasurements
from pytest_tensorspec.runtime.worker import Death, History, Request, Turn, Worker

_WIDENING = (Probe.WIDE, Probe.ENVELOPE, Probe.SLOPES)
_RUNS = {
    Probe.DERIVATIVES: 60,
    Probe.SCALES: 30,
    Probe.RANDOMNESS: 14,
    Probe.TIES: 16,
    Probe.ENVELOPE: 12,
    Probe.NARROWING: 12,
    Probe.CONDITION: 10,
    Probe.SLOPES: 3,
    Probe.EXACTNESS: 3,
    Probe.OVERWRITING: 2,
}
"""A probe's runs are wider or deeper than the case's own, so each may take that many times its timeout."""


class Unanswered(Exception):
    """A reply that the judge needs has not come yet, and it is not to wait."""


class SideDeath(NamedTuple):
    side: Side
    death: Death
    was_survived: bool
    """Whether a fresh worker then answered the request."""


class WorkerRun(HostMeasurements):
    """Its life has four stages:

    1. `start` sends the case to the workers, often while earlier cases are still being judged.
    2. `start_reference` sends it to a reference that was held back, once the target has answered.
    3. The judge asks for replies and measurements. Each reply is kept, and its tensors stay in the arena. Ahead
       of the case's turn `may_wait` is false, and the judge starts over whenever the case `is_answered` again.
    4. `release` lets go of the results. A run that is never judged must `wait_until_idle` instead.
    """

    copy_up_to = 0
    """Results on a GPU of at most this many elements come straight to the host."""
    route: RouteTaken | None = None
    may_wait = True
    is_large = False
    offsets: dict[str, int] | None = None
    """For a large case: where its inputs lie in the shared file."""

    def __init__(
        self,
        case: Case,
        turn: Turn,
        op: Op,
        seed: int,
        targets: dict[Side, Target],
        workers: dict[Side, Worker],
        arena: int,
    ) -> None:
        self.turn, self.op, self.targets, self.workers, self.arena = turn, op, targets, workers, arena
        self.sides = list(targets)
        self.case, self.key = case, f"{seed}/{plain_id(turn.job.entry.id)}"
        """The key decides the data."""
        self._call = (op.key, case.args, dict(case.kwargs), self.key)
        self._requests: dict[tuple[Any, ...], Request] = {}
        """By the side, the probe and the probe's options."""
        self._watches_aliases = (
            REFERENCE in targets and not self.independent(TARGET, REFERENCE) and _run_alike(op, targets)
        )
        """Two different kernels need not both return a view."""
        self._owners: dict[int, Side] = {}
        self._measured: dict[tuple[Any, ...], Any] = {}
        """Kept for when the judge starts over."""
        for worker in workers.values():
            worker.arenas[arena].clear()

    def start(self, *, hold_back_reference: bool) -> None:
        message = self.message(Probe.PLAIN, {}, 0, self.arena)
        for side in (TARGET,) if hold_back_reference else COMPARED:
            if side in self.sides:
                self._requests[side, Probe.PLAIN] = self._submit(side, message, Probe.PLAIN, {})

    def start_reference(self) -> None:
        """The reference is dropped from `sides` where the target's answer leaves nothing to compare."""
        if REFERENCE not in self.sides or (REFERENCE, Probe.PLAIN) in self._requests:
            return
        request = self._requests[TARGET, Probe.PLAIN]
        if needs_a_reference(self.reply(TARGET)):
            self._requests[REFERENCE, Probe.PLAIN] = self._submit(REFERENCE, request.message, Probe.PLAIN, {})
        else:
            self.sides.remove(REFERENCE)

    def wait_until_idle(self) -> None:
        for (side, *_), request in self._requests.items():
            arena = self.workers[side].arenas[self.arena]
            arena.end = max(arena.end, self.workers[side].wait(request).end)

    @property
    def is_answered(self) -> bool:
        return all(request.reply for request in self._requests.values())

    def release(self) -> None:
        """In an arena, the next case simply overwrites the results."""

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        """Its reply must be taken before the side is asked anything else, since it takes the arena's free end."""
        if (key := (side, probe, *options.values())) not in self._requests:
            message = self.message(probe, options, self.workers[side].arenas[self.arena].end, self.arena)
            self._requests[key] = self._submit(side, message, probe, options)
            self.workers[side].flush()

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        if side is TARGET and probe in _WIDENING and not self.op.takes(FLOAT64):
            return Reply(failure=Failure(FailureKind.NO_KERNEL, "its entry's dtypes leave out float64"))
        self.ask_ahead(side, probe, **options)
        worker = self.workers[side]
        arena = worker.arenas[self.arena]
        request = self._requests[side, probe, *options.values()]
        if not (request.reply or self.may_wait):
            raise Unanswered
        reply = worker.wait(request)
        arena.end = max(arena.end, reply.end)
        for output in reply.outputs:
            self._owners[id(output)] = side
        return reply

    def message(self, probe: Probe, options: dict[str, Any], offset: int, arena: int) -> bytes:
        where: dict[str, Any] = {"arena": arena, "offset": offset, "copy_up_to": self.copy_up_to}
        where["aliases"] = self._watches_aliases
        if self.offsets is not None:
            where["offsets"] = self.offsets
            if "piece" in options:
                options, where["copy_up_to"] = options | {"piece": tuple(options["piece"])}, sys.maxsize
        return frame(("run", {"call": self._call, "probe": probe, "options": options, **where}))

    def _submit(self, side: Side, message: bytes, probe: Probe, options: dict[str, Any]) -> Request:
        return self.workers[side].submit(self.request(side, message, probe, options))

    def request(self, side: Side, message: bytes, probe: Probe, options: dict[str, Any]) -> Request:
        target = self.targets[side]
        operation = self.op.operation(target.name, target.framework)
        purpose = "" if probe is Probe.PLAIN else f"a rerun: {probe}"
        return Request(message, self.turn, operation, runs=_RUNS.get(probe, 1), purpose=purpose)

    @property
    def deaths(self) -> list[SideDeath]:
        """Not those in a piece, which is a call of our own making, and need not be valid."""
        return [
            SideDeath(side, death, request.history is not None)
            for (side, *_), request in self._requests.items()
            for death in request.deaths
            if not request.is_of_a_piece
        ]

    @property
    def eager_parts(self) -> dict[Side, str]:
        """Why a part of the case ran eagerly, for each compiled side on which one did."""
        replies = {
            side: request.reply
            for (side, probe, *options), request in self._requests.items()
            if probe is Probe.PLAIN and not options
        }
        return {side: reply.eager_part for side, reply in replies.items() if reply and reply.eager_part}

    @property
    def histories(self) -> list[History]:
        """What had run before in the processes that answered for the compared sides."""
        requests = self._requests.items()
        return [request.history for (side, *_), request in requests if request.history and side in COMPARED]

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics:
        if (key := (id(a), id(b), rtol)) not in self._measured:
            self._measured[key] = super().measure(a, b, rtol)
        return self._measured[key]

    def weigh(self, a: Output, b: Output, budget: Budget, scale: Output | None = None) -> Weighed:
        if (key := (id(a), id(b), budget, id(scale))) not in self._measured:
            self._measured[key] = super().weigh(a, b, budget, scale)
        return self._measured[key]

    def owner(self, output: Output) -> Worker:
        return self.workers[self._owners[id(output)]]

    def stored(self, output: Output) -> Stored:
        dtype, arena = output.stored_as, self.owner(output).arenas[self.arena]
        return Stored(arena.view(output.offset, storage_of(dtype), output.shape), dtype)

    def independent(self, first: Side, second: Side) -> bool:
        return self.targets[first].framework != self.targets[second].framework


def _run_alike(op: Op, targets: dict[Side, Target]) -> bool:
    """Whether both compared sides call the same functions."""
    ours, theirs = (op.operation(targets[side].name, targets[side].framework) for side in COMPARED)
    return ours == theirs
