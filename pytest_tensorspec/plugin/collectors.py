"""Turns case files into items. A packed file has a collector for each op, so a node id reads one op."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.store import PackedFile
from pytest_tensorspec.plugin.items import Item, RunJobs, declare_fixtures
from pytest_tensorspec.plugin.planning import OneCase, Plan, Unit
from pytest_tensorspec.plugin.session import CaseSession

MAX_ITEMS = 1_000_000
_WORTH_FREEZING = 500


class Collection:
    """Makes an item of each unit of the plan."""

    def __init__(self, session: CaseSession, plan: Plan, run_jobs: RunJobs) -> None:
        self.session, self._plan, self._run_jobs = session, plan, run_jobs
        self._made: dict[str, list[Item]] = {}
        self._fixtures: dict[pytest.Collector, Any] = {}
        """What pytest has worked out of the fixtures under a collector, which is the same for all its items."""

    def collector(self, path: Path, parent: pytest.Collector) -> CaseFile:
        return CaseFile.from_parent(parent, path=path, nodeid=self.session.node_id_of(path), collection=self)

    def check_size(self) -> None:
        shard = self.session.selection.shard
        count = sum(len(positions) for picks in self.session.picks.values() for positions in picks.values())
        count //= shard[1] if shard else 1
        if count // (self.session.config.option.tscase_group or 1) > MAX_ITEMS and not any(
            "::" in argument for argument in self.session.config.args
        ):
            raise TensorspecError(
                f"{count:,} cases are selected, and pytest cannot hold more than {MAX_ITEMS:,} items; "
                "narrow them with --tscase-op, --tscase-shard or --tscase-sample, or use --tscase-group"
            )

    def items(self, collector: pytest.Collector, op: str | None) -> list[Item]:
        if collector.nodeid not in self._made:  # pytest collects a file again for each node id in it.
            with _no_garbage_collection():
                units = self._plan.units(collector.path, op)
                self._made[collector.nodeid] = [self._item(collector, unit) for unit in units]
        return self._made[collector.nodeid]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        """Items live to the end, and the garbage collector would otherwise go through them again and again."""
        if len(session.items) >= _WORTH_FREEZING and all(type(item) is Item for item in session.items):
            gc.freeze()
            if not self.session.is_xdist_worker:  # The process may live on, as after `pytest.main`.
                session.config.add_cleanup(gc.unfreeze)

    def _item(self, parent: pytest.Collector, unit: Unit) -> Item:
        item = Item.from_parent(
            parent, name=unit.name, callobj=declare_fixtures, fixtureinfo=self._fixtures.get(parent)
        )
        self._fixtures[parent] = getattr(item, "_fixtureinfo", None)
        item.unit, item.run_jobs = unit, self._run_jobs
        item.job = unit.job if isinstance(unit, OneCase) else None
        return item


@contextlib.contextmanager
def _no_garbage_collection() -> Generator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _Collector(pytest.Collector):
    def __init__(self, *, collection: Collection, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.collection = collection

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException]) -> Any:
        return (
            str(excinfo.value)
            if isinstance(excinfo.value, TensorspecError)
            else super().repr_failure(excinfo)
        )


class CaseFile(_Collector, pytest.File):
    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        self.add_marker(pytest.mark.tscase)
        source, picks = self.collection.session.source(self.path)
        if isinstance(source, PackedFile):
            return [OpCases.from_parent(self, name=op, collection=self.collection) for op in picks]
        return self.collection.items(self, None)


class OpCases(_Collector):
    def collect(self) -> Iterable[pytest.Item]:
        return self.collection.items(self, self.name)
