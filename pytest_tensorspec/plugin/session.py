"""What one pytest process knows of its case files."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Generator
from functools import cached_property
from pathlib import Path

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.selection import Picks, Selection
from pytest_tensorspec.cases.shipped import located
from pytest_tensorspec.cases.sources import Source, case_files, open_source
from pytest_tensorspec.plugin.baselines import Baselines
from pytest_tensorspec.plugin.collectors import CaseFile, Collection
from pytest_tensorspec.plugin.items import Execution
from pytest_tensorspec.plugin.reporting import Reporter
from pytest_tensorspec.report.comparator import TensorComparator
from pytest_tensorspec.report.log import read_results
from pytest_tensorspec.runtime.settings import load_settings

_REPEATED_ON_RERUN = ("seed", "timeout", "threshold", "memory_budget")


@contextlib.contextmanager
def usage_errors() -> Generator[None]:
    try:
        yield
    except TensorspecError as error:
        raise pytest.UsageError(str(error)) from None


class CaseSession:
    def __init__(self, config: pytest.Config) -> None:
        self.config, option = config, config.option
        self.files: dict[Path, Source] = {}
        self._picks: dict[Path, Picks] = {}
        with usage_errors():
            self.settings = load_settings(
                [config.invocation_params.dir, config.rootpath],
                chosen=Header(
                    tuple(option.tscase_target or ()), option.tscase_reference, option.tscase_arbiter
                ),
                thresholds=option.tscase_threshold or (),
                known=option.tscase_known or (),
                seed=option.tscase_seed,
                timeout=option.tscase_timeout,
                repeat=option.tscase_repeat,
                memory_budget=option.tscase_memory_budget,
                require_device_compare=option.tscase_require_device_compare,
                install=False if option.tscase_no_install else None,
                baseline=option.tscase_baseline and os.path.abspath(option.tscase_baseline),
                regression_threshold_pct=option.tscase_regression_threshold_pct,
            )
            self.selection = Selection.parse(
                option.tscase_op, option.tscase_shard, option.tscase_sample, self.settings.seed
            )
            if option.tscase_group is not None and option.tscase_group < 1:
                raise TensorspecError(f"--tscase-group takes a number from 1, not {option.tscase_group}")
            if option.tscase_resume and not option.tscase_log:
                raise TensorspecError("--tscase-resume needs --tscase-log, the log to resume")
            if option.tscase_baseline_notes is not None and not option.tscase_update_baseline:
                raise TensorspecError("--tscase-baseline-notes needs --tscase-update-baseline")
            if option.tscase_baseline == "":
                raise TensorspecError("--tscase-baseline is empty; is a variable unset?")
        self.html_path = Path(option.tscase_html).absolute() if option.tscase_html else None
        self.log_path = Path(option.tscase_log).absolute() if option.tscase_log else None
        self.comparator = TensorComparator(self.settings, self.progress)
        self.collection = Collection(self)
        config.add_cleanup(self.comparator._close)
        self.execution = Execution(self)
        config.pluginmanager.register(self.execution)
        self.baselines = Baselines(self)
        config.pluginmanager.register(self.baselines)
        if not hasattr(config, "workerinput"):
            config.pluginmanager.register(Reporter(self))

    def take_arguments(self, by_node_id: list[str]) -> None:
        """Open the files that `--tscase` and node ids name, and make them what pytest collects."""
        config = self.config
        with usage_errors():
            given = [_given(each) for each in config.option.tscase or ()]
        named = [Path(os.path.abspath(each)) for each in by_node_id]
        arguments = list(config.args) if config.option.file_or_dir or not given else []
        narrowed = {_split(each)[0] for each in arguments if "::" in each}
        with usage_errors():
            for path, node in [*given, *((path, "") for path in named)]:
                for file in case_files([path]):
                    if file not in self.files:
                        self.files[file] = open_source(file)
                    if file not in narrowed and f"{file}{node}" not in arguments:
                        arguments.append(f"{file}{node}")
            config.args = arguments
            self._check_outputs()
            self.baselines.baseline  # noqa: B018  A damaged one stops the run before it starts.
            starting = [
                sides for source in self.files.values() for sides in self.settings.sides(source.header)
            ]
            self.execution.start_early(starting)
            runner = self.comparator._runner
            for file in (None, *self.files):
                runner.differences(file)
            if self.files:
                self._picks = dict(
                    zip(
                        self.files,
                        self.selection.picks([each.counts for each in self.files.values()]),
                        strict=True,
                    )
                )
                self.collection.check_size(self._picks.values())

    def _check_outputs(self) -> None:
        taken = {path.resolve(): "the case file" for path in self.files}
        taken[self.baselines.path.resolve()] = "the baseline"
        for what, path in (("log", self.log_path), ("html", self.html_path)):
            if path and path.resolve() in taken:
                raise TensorspecError(f"--tscase-{what} names {taken[path.resolve()]} {path}")
            if path:
                taken[path.resolve()] = f"the {what}"
        if self.html_path and self.html_path.is_dir():
            raise TensorspecError(f"--tscase-html takes a file, and {self.html_path} is a folder")

    def source(self, path: Path) -> tuple[Source, Picks]:
        """A file and what is selected of it. One that pytest found by itself is opened here."""
        if path not in self.files:
            self.files[path] = source = open_source(path)
            self.comparator._runner.differences(path)
            (self._picks[path],) = self.selection.picks([source.counts], must_match=False)
        return self.files[path], self._picks[path]

    def collector(self, path: Path, parent: pytest.Collector) -> CaseFile:
        # pytest gives a file outside its rootdir an empty node id.
        node_id = Path(os.path.relpath(path, self.config.rootpath)).as_posix()
        return CaseFile.from_parent(parent, path=path, nodeid=node_id, collection=self.collection)

    @cached_property
    def done(self) -> frozenset[tuple[str, str, str | None]]:
        """The id, target and reference of each result that the log holds, when resuming."""
        if not self.config.option.tscase_resume:
            return frozenset()
        if hasattr(self.config, "workerinput"):  # The log grows while workers collect, and all must agree.
            return frozenset(self.config.workerinput["tscase_done"])
        if self.log_path is None or not self.log_path.exists():
            return frozenset()
        return frozenset(
            (each["id"], each["target"], each["reference"]) for each in read_results(self.log_path)
        )

    @cached_property
    def rerun_options(self) -> list[str]:
        words = ["--repeat"] * bool(self.config.option.tscase_repeat)
        for name in _REPEATED_ON_RERUN:
            given = getattr(self.config.option, f"tscase_{name}")
            for value in given if isinstance(given, list) else [] if given is None else [given]:
                words.append(f"--{name.replace('_', '-')}={value}")
        return words

    def progress(self, line: str) -> None:
        capture = self.config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(f"tensorspec: {line}", file=sys.stderr, flush=True)


def _given(argument: str) -> tuple[Path, str]:
    """A file, and any node within it."""
    file, mark, node = (argument, "", "") if os.path.exists(argument) else argument.partition("::")
    return Path(os.path.abspath(located(Path(file)))), mark + node


def _split(argument: str) -> tuple[Path, str]:
    file, mark, node = argument.partition("::")
    return Path(os.path.abspath(file)), mark + node
