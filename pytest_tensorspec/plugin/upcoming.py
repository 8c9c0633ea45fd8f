"""Tells which jobs come next in this process, so that the runner can send them ahead of their turn."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Iterator
from itertools import islice
from typing import Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.plugin.items import Item
from pytest_tensorspec.plugin.shipping import xdist_worker
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pipeline import AHEAD


class Upcoming:
    """What it tells is only expected: a fixture may skip an item, and xdist may take one back."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._xdist_worker = xdist_worker(config)
        self._position = -1
        self._following: list[pytest.Item] = []
        self._read: dict[pytest.Item, list[Job]] = {}
        """The jobs of groups that have been read ahead. The runner knows a job by its identity."""

    def begin(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Called for every item, in the order in which they run."""
        items, self._position = item.session.items, self._position + 1
        if nextitem is None:
            self._following = []
        elif hasattr(self._config, "workerinput"):
            self._following = [nextitem, *(items[index] for index in _queued(self._xdist_worker))]
        elif self._position < len(items) and items[self._position] is item:
            self._following = items[self._position + 1 : self._position + 1 + AHEAD]
        else:  # Another plugin decides the order.
            self._following = [nextitem]
        if self._read:
            expected = {item, *self._following}
            self._read = {group: jobs for group, jobs in self._read.items() if group in expected}

    def jobs_of(self, item: Item) -> list[Job]:
        if item.job:
            return [item.job]
        if item not in self._read:
            self._read[item] = item.unit.jobs()
        return self._read[item]

    def jobs(self) -> list[Job]:
        """Those of the items after the one that has begun, as far as the runner looks."""
        if not self._config.option.tscase_group:
            return [item.job for item in self._following if type(item) is Item and item.job]
        return list(islice(self._jobs_of_groups(), AHEAD))

    def _jobs_of_groups(self) -> Iterator[Job]:
        with contextlib.suppress(TensorspecError):  # A damaged group is reported in its own turn.
            for item in self._following:
                if isinstance(item, Item):
                    yield from self.jobs_of(item)


def _queued(worker: Any) -> list[int]:
    """The indices of the items that xdist has given this worker, after the next one.

    No hook tells of them, so they are read from its queue. With a queue of an unknown kind, there are none.
    """
    queue: Any = getattr(worker, "torun", None)
    if hasattr(queue, "lock"):  # From xdist 3.7.
        with queue.lock() as waiting:
            first = list(islice(waiting, AHEAD - 1))
    elif isinstance(waiting := getattr(queue, "queue", None), deque):
        with queue.mutex:
            first = list(islice(waiting, AHEAD - 1))
    else:
        return []
    return [index for index in first if type(index) is int]
