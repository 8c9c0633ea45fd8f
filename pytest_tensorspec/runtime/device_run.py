"""A `CaseRun` whose results stay on the GPU, and which picks the best route to compare each pair."""

from __future__ import annotations

import math
import sys
from typing import Any, cast

from framework_workers.datagen.storage import storage_of
from framework_workers.execute.device.metrics import can_measure
from framework_workers.execute.metrics import Location, Metrics, Stored
from framework_workers.execute.replies import Comparison, Export, Output, Reply
from framework_workers.execute.weighing import Budget, Weighed
from framework_workers.spec.tensors import Element
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.judge.outcomes import lost_on_gpu
from pytest_tensorspec.judge.verdicts import Cause, Outcome, Route, RouteTaken, Verdict
from pytest_tensorspec.runtime.worker import Worker
from pytest_tensorspec.runtime.worker_run import WorkerRun

SMALL = 1 << 18
"""Elements. Copying so few to the host costs less than opening a handle, let alone compiling a kernel."""


class ComparisonFailed(Exception):
    """Results could not be brought together."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.cause)
        self.verdict = verdict


class _NoIpc(Exception):
    """The reason why a pair must go through the host."""


def _name(worker: Worker) -> str:
    return worker.supervisor.target.name


class DeviceRun(WorkerRun):
    def __init__(self, *arguments: Any, settings: Settings, all_to_host: bool = False) -> None:
        """With `all_to_host`, the results are expected to be small, and the workers may go on to other cases."""
        super().__init__(*arguments)
        self.settings, self._all_to_host = settings, all_to_host
        self.copy_up_to = sys.maxsize if all_to_host else 0 if settings.require_device_compare else SMALL
        self._exports: dict[int, Export] = {}
        self._fetched: dict[int, Stored] = {}
        self._importers: list[Worker] = []

    def _took(self, route: Route, reason: str) -> None:
        """A case's route is the dearest that any of its tensors took."""
        by_cost = list(Route)
        if self.route is None or by_cost.index(route) > by_cost.index(self.route.route):
            self.route = RouteTaken(route, reason)

    def measure(self, a: Output, b: Output, rtol: float) -> Metrics:
        return self._on_device("measure", [a, b], rtol) or super().measure(a, b, rtol)

    def weigh(self, a: Output, b: Output, budget: Budget, scale: Output | None = None) -> Weighed:
        return self._on_device("weigh", [a, b, scale], budget) or super().weigh(a, b, budget, scale)

    def locate(self, a: Output, b: Output, rtol: float, atol: float, scale: Output | None = None) -> Location:
        return self._on_device("locate", [a, b, scale], rtol, atol) or super().locate(a, b, rtol, atol, scale)

    def locate_bits(self, a: Output, b: Output) -> Location:
        fits_a_word = a.stored_as.itemsize <= 8
        return (self._on_device("locate_bits", [a, b]) if fits_a_word else None) or super().locate_bits(a, b)

    def element(self, output: Output, index: int) -> Element:
        if output.key < 0 or output.key in self._fetched:
            return super().element(output, index)
        reply = self.ask(
            self.owner(output), "compare", how="element", operands=[(output, None)], arguments=[index]
        )
        return cast(Any, reply.figures).found

    def _on_device(self, how: str, given: list[Output | None], *arguments: Any) -> Any:
        """What the comparing worker found, or None where the host has to measure."""
        a, b, *_ = outputs = [each for each in given if each]
        try:
            if any("gpu" not in self.owner(each).info for each in (a, b)):
                raise _NoIpc("the sides are on different devices")
            if self.owner(a).info["gpu"] != self.owner(b).info["gpu"]:
                raise _NoIpc("the sides are on different GPUs")
            if any(each.key < 0 for each in outputs):  # Small tensors, Python numbers and views' results.
                if self.op.view:
                    self._took(
                        Route.HOST, "the op has several right answers, and its view is computed on the host"
                    )
                elif self._all_to_host and math.prod(a.shape) > SMALL:
                    self._took(Route.HOST, "a result is larger than was foreseen")
                elif 0 < math.prod(a.shape) <= self.copy_up_to:
                    self._took(
                        Route.SMALL_COPY, f"results of up to {SMALL} elements are compared on the host"
                    )
                elif a.key >= 0 and b.key >= 0:
                    raise _NoIpc("the reference's backend cannot compute budgets on a GPU")
                return None
            comparer = self._comparer(a, b)
            operands = [
                (each, None if self.owner(each) is comparer else self._export(each)) for each in outputs
            ]
            if comparer not in self._importers:
                self._importers.append(comparer)
            reply = self.ask(comparer, "compare", how=how, operands=operands, arguments=list(arguments))
        except _NoIpc as reason:
            if self.settings.require_device_compare:
                route = RouteTaken(Route.HOST, str(reason))
                raise ComparisonFailed(Verdict(Outcome.ERROR, Cause.NO_ROUTE_ON_GPU, route=route)) from None
            self._took(Route.HOST, str(reason))
            return None
        comparison = reply.figures
        assert isinstance(comparison, Comparison)
        copied = [_name(self.owner(each)) for each, export in operands if export and export.copied]
        self._took(*_route_of(comparison, _name(comparer), copied))
        return comparison.found

    def _comparer(self, a: Output, b: Output) -> Worker:
        """The worker that needs the fewest copies, and among those the first by priority."""
        first, second = self.owner(a), self.owner(b)
        if unusable := [each.stored_as for each in (a, b) if not can_measure(each.stored_as)]:
            raise _NoIpc(f"the frameworks have no arithmetic on {unusable[0]}")
        able = [worker for worker in (second, first) if worker.info["gpu_compare"]]
        if not able:
            raise _NoIpc("neither side's backend can compare on a GPU")
        priority = [*self.settings.compare_priority, None]

        def cost(worker: Worker) -> tuple[int, bool, int]:
            target = worker.supervisor.target
            copies = sum(not each.exportable for each in (a, b) if self.owner(each) is not worker)
            rank = next(
                at for at, name in enumerate(priority) if name in (target.name, target.framework, None)
            )
            # A compiled target empties its compiler's cache for each case, and our kernels with it.
            return copies, target.mode == "compiled", rank

        return min(able, key=cost)

    def _export(self, output: Output) -> Export:
        if output.key not in self._exports:
            export = self.ask(self.owner(output), "export", key=output.key).figures
            assert isinstance(export, Export)
            self._exports[output.key] = export
        return self._exports[output.key]

    def ask(self, worker: Worker, action: str, **request: Any) -> Reply:
        reply = worker.ask(action, **request)
        if reply.failure is None:
            return reply
        if not action.startswith("fetch") and worker.is_running:
            raise _NoIpc(f"{_name(worker)} could not {action}: {reply.failure.message}")
        side = next(side for side, each in self.workers.items() if each is worker)
        raise ComparisonFailed(lost_on_gpu(side, reply.failure))

    def stored(self, output: Output) -> Stored:
        if output.key < 0:
            return super().stored(output)
        if output.key not in self._fetched:
            worker, dtype = self.owner(output), output.stored_as
            arena = worker.arenas[self.arena]
            reply = self.ask(worker, "fetch", output=output, arena=self.arena, offset=arena.end)
            arena.end = reply.end
            self._fetched[output.key] = Stored(
                arena.view(reply.outputs[0].offset, storage_of(dtype), output.shape), dtype
            )
        return self._fetched[output.key]

    def release(self) -> None:
        """Importers close before exporters free. A worker that can do neither is ended, which does both."""
        if self._all_to_host:
            return
        holders = [worker for worker in self.workers.values() if "gpu" in worker.info]
        for action, workers in (("close", self._importers), ("release", holders)):
            for worker in workers:
                if worker.is_running and worker.ask(action).failure and worker.is_running:
                    worker.restart()


def _route_of(comparison: Comparison, comparer: str, copying_exporters: list[str]) -> tuple[Route, str]:
    route = Route.DEVICE_COPY
    if copying_exporters:
        reason = f"{copying_exporters[0]}'s allocator cannot export its memory; {comparer} compared a copy"
    elif comparison.copied_on_import:
        reason = f"{comparer} copied the memory when it imported it"
    elif comparison.realigned:
        reason = f"a result is a view at an unaligned address; {comparer} compared a copy"
    else:
        route, reason = Route.ZERO_COPY, f"{comparer} compared in place"
    if comparison.unfused_because:
        reason += f", slowly and op by op, because {comparison.unfused_because}"
    return route, reason
