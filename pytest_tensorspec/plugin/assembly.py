"""Puts the plugin together, once a case file or the fixture is used."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Generator
from pathlib import Path

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.shipped import located
from pytest_tensorspec.cases.sources import case_files
from pytest_tensorspec.catalog.lint import catalog_warnings
from pytest_tensorspec.plugin.baselines import Baselines, Gate
from pytest_tensorspec.plugin.basis import Bases
from pytest_tensorspec.plugin.checking import Checking
from pytest_tensorspec.plugin.collectors import Collection
from pytest_tensorspec.plugin.execution import Execution
from pytest_tensorspec.plugin.fixture import TensorComparator
from pytest_tensorspec.plugin.gathering import Gathering
from pytest_tensorspec.plugin.planning import Plan
from pytest_tensorspec.plugin.reporting import Reporter
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.plugin.shipping import Shipping


@contextlib.contextmanager
def _usage_errors() -> Generator[None]:
    try:
        yield
    except TensorspecError as error:
        raise pytest.UsageError(str(error)) from None


class Plugin:
    """The parts, in the order in which a case meets them.

    `Plan` puts the case into a unit, and `Collection` makes an item of that. `Execution` runs the item, and puts
    its records on pytest's report. `Baselines` classes each record, and `Gate` may change the report's outcome.
    `Gathering` takes the records off the report and logs them, and at the end `Reporter` makes the exit code, the
    page and the summary of them. Under xdist, these two exist on the controller alone.
    For `tensor_comparator.check`, `Checking` puts the record on the report of the user's own test.
    """

    def __init__(self, config: pytest.Config, running: pytest.StashKey[pytest.Item]) -> None:
        """`running` is where the configuration's stash has the test that is being run."""
        with _usage_errors():
            self.session = session = CaseSession(config)
        self.baselines = Baselines(session)
        checking = Checking(session, self.baselines, running)
        self.comparator = TensorComparator(session.settings, checking)
        plan, bases = Plan(session), Bases(session)
        shipping = Shipping(config)
        self.execution = Execution(session, bases, self.baselines, shipping)
        self.collection = Collection(session, plan, self.execution.run)
        config.pluginmanager.register(self.execution)
        config.pluginmanager.register(self.collection)
        config.pluginmanager.register(shipping)
        config.pluginmanager.register(self.baselines)
        if self.baselines.gating:
            config.pluginmanager.register(Gate(self.baselines))
        if not session.is_xdist_worker:
            gathering = Gathering(session, plan, bases, self.baselines, self.execution)
            config.pluginmanager.register(gathering)
            config.pluginmanager.register(Reporter(session, self.baselines, gathering))

    def take_arguments(self, by_node_id: list[str]) -> None:
        """Open the files that `--tscase` and node ids name, and make them what pytest collects."""
        session, config = self.session, self.session.config
        with _usage_errors():
            given = [_given(each) for each in config.option.tscase or self._files_to_retest()]
            if session.retest and not session.retest.failures:
                pytest.exit(f"no case failed in {session.retest.path}, so there is nothing to retest", 0)
            arguments = list(config.args) if config.option.file_or_dir or not given else []
            narrowed = {_split(each)[0] for each in arguments if "::" in each}
            for path, node in [*given, *map(_split, by_node_id)]:
                files = list(case_files([path], note=session.warnings.append))
                session.open_files(files)
                for file in files:
                    if file not in narrowed and f"{file}{node}" not in arguments:
                        arguments.append(f"{file}{node}")
            config.args = arguments
            self._check_outputs()
            if session.retest and session.files:
                sources = session.files.values()
                session.warnings += session.retest.warnings(
                    sources, session.settings, session.all_sides, config.option.tscase_explore
                )
            self.baselines.baseline  # noqa: B018  A damaged one stops the run before it starts.
            self.execution.start_early()
            session.select()
            self.collection.check_size()
            for file, picks in session.picks.items():
                all_sides = session.settings.sides(session.files[file].header)
                session.warnings += catalog_warnings(
                    session.runner.catalog, session.settings, all_sides, picks
                )

    def _files_to_retest(self) -> list[str]:
        retest = self.session.retest
        return retest.files if retest and not self.session.config.option.file_or_dir else []

    def _check_outputs(self) -> None:
        session = self.session
        taken = {path.resolve(): "the case file" for path in session.files}
        taken[self.baselines.path.resolve()] = "the baseline"
        if session.retest:
            taken[session.retest.path.resolve()] = "the log to retest, whose other results would be lost:"
        for what, path in (("log", session.log_path), ("html", session.html_path)):
            if path and path.resolve() in taken:
                raise TensorspecError(f"--tscase-{what} names {taken[path.resolve()]} {path}")
            if path:
                taken[path.resolve()] = f"the {what}"
        if session.html_path and session.html_path.is_dir():
            raise TensorspecError(f"--tscase-html takes a file, and {session.html_path} is a folder")


def _given(argument: str) -> tuple[Path, str]:
    """A file, and any node within it."""
    file, mark, node = (argument, "", "") if os.path.exists(argument) else argument.partition("::")
    return Path(os.path.abspath(located(Path(file)))), mark + node


def _split(argument: str) -> tuple[Path, str]:
    file, mark, node = argument.partition("::")
    return Path(os.path.abspath(file)), mark + node
