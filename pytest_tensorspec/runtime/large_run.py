"""A `CaseRun` for large tensors: inputs made once, sides in turn, and no rerun that would not fit."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.metrics import Location, Metrics, Stored
from framework_workers.execute.replies import Failure, FailureKind, Output, Probe, Reply
from framework_workers.spec.pieces import LARGE, Part
from pytest_tensorspec.catalog.footprints import Footprint
from pytest_tensorspec.config.sides import COMPARED, Side
from pytest_tensorspec.runtime import memory
from pytest_tensorspec.runtime.device_run import DeviceRun
from pytest_tensorspec.runtime.pool import Pool
from pytest_tensorspec.runtime.worker import Request
from pytest_tensorspec.runtime.worker_run import WorkerRun

_BYTES_AN_ELEMENT = {
    Probe.WIDE: (16, 24),
    Probe.SCALES: (8, 64),
    Probe.EXACTNESS: (56, 64),
    Probe.NARROWING: (16, 128),
    Probe.SLOPES: (32, 64),
    Probe.ENVELOPE: (16, 400),
    Probe.TIES: (480, 16),
}
"""About what a probe of the whole case holds on the host, for each element of the inputs and of the results."""
_STAY_ON_THE_GPU = (Probe.WIDE, Probe.SCALES)
_TAKES_LONG = 1 << 30
"""Bytes, for a step in this process."""


@dataclass(frozen=True, slots=True)
class Plan:
    size: Footprint
    room: int
    """What the host's budget leaves for reruns, in bytes."""
    rerun: int
    """What one more plain run takes of that."""


class LargeRun(WorkerRun):
    """Any probe takes the option `piece`, and then runs only that piece of the case."""

    is_large = True

    def __init__(self, *arguments: Any, pool: Pool, plan: Plan, **more: Any) -> None:
        super().__init__(*arguments, **more)
        self._pool, self._plan = pool, plan
        self.offsets = {}
        self._parts: dict[tuple[int, Part], Output] = {}
        self._stored_parts: dict[int, Stored] = {}

    def start(self, *, hold_back_reference: bool) -> None:
        if any(self.targets[side].device.kind == "cpu" for side in COMPARED if side in self.targets):
            if not self._pool.inputs.holds(self.case, self.key):
                self._say("making the inputs", self._plan.size.inputs)
            self.offsets = self._pool.inputs.make(self.case, self.key)
        super().start(hold_back_reference=hold_back_reference)

    def _say(self, doing: str, size: int) -> None:
        if size > LARGE:
            self._pool.narrator.say(self.turn.job.entry.id, doing, is_long=size >= _TAKES_LONG)

    def request(self, side: Side, message: bytes, probe: Probe, options: dict[str, Any]) -> Request:
        request, size = super().request(side, message, probe, options), self._plan.size
        if "piece" in options:
            request.is_of_a_piece, request.purpose = True, "on a piece"
        else:
            request.size = size.inputs + size.outputs + size.gradients
        return request

    def ask_ahead(self, side: Side, probe: Probe, **options: Any) -> None:
        if not self._lacks_room(side, probe, options):
            super().ask_ahead(side, probe, **options)

    def reply(self, side: Side, probe: Probe = Probe.PLAIN, **options: Any) -> Reply:
        if needed := self._lacks_room(side, probe, options):
            sizes = map(memory.in_words, (needed, max(self._plan.room, 0)))
            message = "a further run would need about {}, and the memory budget leaves {}".format(*sizes)
            return Reply(failure=Failure(FailureKind.MEMORY, message))
        return super().reply(side, probe, **options)

    def _lacks_room(self, side: Side, probe: Probe, options: dict[str, Any]) -> int:
        """The bytes that a run would need, if they are too many."""
        if "piece" in options or (probe is Probe.PLAIN and side in COMPARED and not options):
            return 0
        needed = self._plan.rerun
        if probe in _BYTES_AN_ELEMENT:
            of_inputs, of_results = _BYTES_AN_ELEMENT[probe]
            if probe in _STAY_ON_THE_GPU and self.targets[side].device.kind != "cpu":
                of_results = 0
            results = sum(math.prod(each.shape) for each in self.reply(side).outputs)
            needed = of_inputs * sum(spec.size for spec in self.case.tensors) + of_results * results
        return needed if needed > self._plan.room else 0

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics:
        self._say(f"comparing {a.name}", math.prod(a.shape) * a.dtype.itemsize)
        return super().measure(a, b, rtol)

    def locate(self, a: Output, b: Output, rtol: float, atol: float, scale: Output | None = None) -> Location:
        if (key := ("locate", id(a), id(b), rtol, atol, id(scale))) not in self._measured:
            self._say(f"locating the differences in {a.name}", math.prod(a.shape) * a.dtype.itemsize)
            self._measured[key] = super().locate(a, b, rtol, atol, scale)
        return self._measured[key]

    def part(self, output: Output, part: Part) -> Output:
        if (id(output), part) not in self._parts:
            made = self._parts[id(output), part] = replace(output, shape=part.shape, offset=-1, key=-1)
            self._owners[id(made)] = self._owners[id(output)]
            self._stored_parts[id(made)] = Stored(self.copy_of(output, part), output.stored_as)
        return self._parts[id(output), part]

    @contextlib.contextmanager
    def scratch(self) -> Generator[None]:
        kept = dict(self._requests), dict(self._measured), dict(self._parts), dict(self._stored_parts)
        arenas = [worker.arenas[self.arena] for worker in self.workers.values()]
        self.wait_until_idle()
        ends = [arena.end for arena in arenas]
        yield
        self.wait_until_idle()
        self._requests, self._measured, self._parts, self._stored_parts = kept
        for arena, end in zip(arenas, ends, strict=True):
            arena.end = end

    def copy_of(self, output: Output, part: Part) -> np.ndarray:
        return self.stored(output).array.reshape(part.whole)[part.slices].copy()

    def stored(self, output: Output) -> Stored:
        return self._stored_parts.get(id(output)) or super().stored(output)

    def release(self) -> None:
        """At once, since the case may be run again in fresh workers."""
        self.wait_until_idle()
        super().release()
        self._stored_parts.clear()
        for worker in self.workers.values():
            worker.arenas[self.arena].clear()


class LargeDeviceRun(LargeRun, DeviceRun):
    def copy_of(self, output: Output, part: Part) -> np.ndarray:
        if output.key < 0:
            return super().copy_of(output, part)
        worker = self.owner(output)
        arena = worker.arenas[self.arena]
        self.ask(worker, "fetch_part", output=output, part=tuple(part), arena=self.arena, offset=arena.end)
        return arena.view(arena.end, storage_of(output.stored_as), part.shape).copy()
