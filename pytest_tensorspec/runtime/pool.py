"""This process's workers, started when they are first needed."""

from __future__ import annotations

from pytest_tensorspec.config.settings import Settings
from pytest_tensorspec.config.sides import Side, Sides
from pytest_tensorspec.config.targets import Target
from pytest_tensorspec.runtime.environments import find_interpreter
from pytest_tensorspec.runtime.installer import Progress
from pytest_tensorspec.runtime.supervisor import Supervisor
from pytest_tensorspec.runtime.worker import Worker


class Pool:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.settings, self.progress = settings, progress
        self._workers: dict[tuple[Target, int], Worker] = {}
        self._by_sides: dict[Sides, dict[Side, Worker]] = {}

    def worker(self, target: Target, copy: int = 0) -> Worker:
        """Where one target is on two sides, each has a `copy` of its own."""
        if (target, copy) not in self._workers:
            interpreter = find_interpreter(target, self.settings, self.progress)
            self._workers[target, copy] = Worker(
                lambda: Supervisor(target, interpreter, self.settings), self.settings.timeout
            )
        return self._workers[target, copy]

    def workers(self, sides: Sides) -> dict[Side, Worker]:
        if sides not in self._by_sides:
            targets = list(sides.by_side.values())
            copies = [targets[:at].count(target) for at, target in enumerate(targets)]
            self._by_sides[sides] = dict(zip(sides.by_side, map(self.worker, targets, copies), strict=True))
        return self._by_sides[sides]

    def prepare(self, sides: Sides) -> None:
        """Build the venvs that are missing, and start nothing."""
        for target in sides.by_side.values():
            find_interpreter(target, self.settings, self.progress)

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()
        self._workers.clear()
        self._by_sides.clear()
