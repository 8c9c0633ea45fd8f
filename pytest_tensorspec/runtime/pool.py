"""This process's workers, started when they are first needed."""

from __future__ import annotations

from framework_workers.spec import Device
from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import Side, Sides
from pytest_tensorspec.config.targets import EXACT, Target
from pytest_tensorspec.runtime.environments import find_interpreter
from pytest_tensorspec.runtime.input_store import InputStore
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.narrating import Narrator
from pytest_tensorspec.runtime.supervisor import Supervisor
from pytest_tensorspec.runtime.worker import Worker

ARENAS = 64
"""One for each case in flight. With that many queued, a slow case on one side does not idle the others."""
ORACLE = Target(EXACT, EXACT, Device.cpu())


class Pool:
    """A pool with a `parent` has workers of its own, which the parent's supervisors fork."""

    keeps_results_on_gpu = streams_large_cases = True

    def __init__(self, settings: Settings, progress: Progress, parent: Pool | None = None) -> None:
        self.settings, self.progress, self._parent = settings, progress, parent
        self.arenas = 1 if parent else ARENAS
        self.narrator: Narrator = parent.narrator if parent else Narrator(progress)
        self.inputs: InputStore = parent.inputs if parent else InputStore()
        self._timeout = settings.timeout
        self._workers: dict[tuple[Target, int], Worker] = {}
        self._by_sides: dict[Sides, dict[Side, Worker]] = {}

    def worker(self, target: Target, copy: int = 0) -> Worker:
        """Where one target is on two sides, each has a `copy` of its own."""
        if (target, copy) not in self._workers:
            if self._parent:
                supervisor, slot = self._parent.worker(target, copy).supervisor, 1
            else:
                interpreter = find_interpreter(target, self.settings, self.progress)
                supervisor, slot = Supervisor(target, interpreter, self.settings), 0
            self._workers[target, copy] = Worker(
                supervisor, slot, self.arenas, self._timeout, self.inputs.descriptor, self.narrator
            )
        return self._workers[target, copy]

    def oracle(self) -> Worker:
        """The one that blame asks. No side has it, so no question waits behind cases that were sent ahead."""
        return self._parent.oracle() if self._parent else self.worker(ORACLE, len(Side))

    def workers(self, sides: Sides) -> dict[Side, Worker]:
        if sides not in self._by_sides:
            targets = list(sides.by_side.values())
            copies = [targets[:at].count(target) for at, target in enumerate(targets)]
            self._by_sides[sides] = dict(zip(sides.by_side, map(self.worker, targets, copies), strict=True))
        return self._by_sides[sides]

    def set_timeout(self, seconds: float) -> None:
        self._timeout = seconds
        for worker in self._workers.values():
            worker.timeout = seconds

    def flush(self) -> None:
        for worker in self._workers.values():
            worker.flush()

    def take_in(self) -> None:
        for worker in self._workers.values():
            worker.take_in()

    def restart(self) -> None:
        """On the CPU, the fresh processes start at once. On a GPU they would hold memory for nothing."""
        for worker in [each for each in self._workers.values() if each.is_running]:
            worker.restart()
            if worker.supervisor.target.device.kind == "cpu":
                worker.start()

    def close(self) -> None:
        """The pool can be used again, and then starts anew."""
        for worker in self._workers.values():
            if self._parent is None:
                worker.supervisor.close()
            worker.close()
        self._workers.clear()
        self._by_sides.clear()
        if self._parent is None:
            self.inputs.close()
