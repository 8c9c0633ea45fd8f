"""What one pytest process knows: its settings, its case files, and the runner that all their cases share."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import pytest

from framework_workers.spec import TensorspecError
from pytest_tensorspec.cases.header import Header
from pytest_tensorspec.cases.selection import Picks, Selection
from pytest_tensorspec.cases.sources import Source, open_source
from pytest_tensorspec.config.settings import Settings, load_settings
from pytest_tensorspec.config.sides import Sides
from pytest_tensorspec.plugin.retesting import Retest
from pytest_tensorspec.runtime.runner import Runner

SHARING = "tscase_sharing"
"""The key under which xdist's controller tells its workers how to find the frameworks that it has imported."""
_REPEATED_ON_RERUN = ("check", "seed", "timeout", "threshold", "memory_budget")

_FORWARD_ONLY = "only forward passes ran, so no gradient was checked (--tscase-no-grad)"


class CaseSession:
    """It has no hooks. Making one raises TensorspecError for a fault in the options or the configuration."""

    def __init__(self, config: pytest.Config) -> None:
        self.config, option = config, config.option
        _check_options(config)
        self.retest = Retest(Path(option.tscase_retest)) if option.tscase_retest else None
        if self.retest and option.tscase_seed is None and self.retest.seed != _settings(config).seed:
            option.tscase_seed = self.retest.seed
        self.settings = _settings(config)
        selection = Selection.parse(
            option.tscase_op, option.tscase_shard, option.tscase_sample, self.settings.seed
        )
        self.selection = replace(selection, ids=self.retest.ids) if self.retest else selection
        self.html_path = Path(option.tscase_html).absolute() if option.tscase_html else None
        self.log_path = Path(option.tscase_log).absolute() if option.tscase_log else None
        self.is_xdist_worker = hasattr(config, "workerinput")
        self.files: dict[Path, Source] = {}
        self.picks: dict[Path, Picks] = {}
        """What is selected of each file."""
        self.warnings: list[str] = [_FORWARD_ONLY] if self.settings.no_grad else []
        """For every report of the run."""

    @cached_property
    def runner(self) -> Runner:
        """Made on first use, since a test that only uses the fixture needs no catalog."""
        runner = Runner(self.settings, self._progress)
        self.config.add_cleanup(runner.close)
        return runner

    @property
    def all_sides(self) -> list[Sides]:
        """Of every open file."""
        return [sides for source in self.files.values() for sides in self.settings.sides(source.header)]

    @property
    def has_remote_workers(self) -> bool:
        gateways = getattr(self.config.option, "tx", None) or ()
        return not all(each.endswith("popen") for each in gateways)

    def open_files(self, paths: Iterable[Path]) -> None:
        for path in paths:
            if path not in self.files:
                self.files[path] = open_source(path)

    def select(self) -> None:
        """Choose the cases of all open files together, and read their known differences."""
        for file in (None, *self.files):
            self.runner.known.for_file(file)
        if self.files:
            picks = self.selection.picks([source.counts for source in self.files.values()])
            self.picks = dict(zip(self.files, picks, strict=True))

    def source(self, path: Path) -> tuple[Source, Picks]:
        """A file and what is selected of it. One that pytest found by itself is opened here."""
        if path not in self.files:
            self.files[path] = source = open_source(path)
            self.runner.known.for_file(path)
            (self.picks[path],) = self.selection.picks([source.counts], must_match=False)
        return self.files[path], self.picks[path]

    def node_id_of(self, file: Path) -> str:
        """pytest itself gives a file outside its rootdir an empty one."""
        return Path(os.path.relpath(file, self.config.rootpath)).as_posix()

    @cached_property
    def rerun_options(self) -> list[str]:
        words = ["--repeat"] if self.config.option.tscase_repeat else []
        words += ["--no-grad"] if self.settings.no_grad else []
        for name in _REPEATED_ON_RERUN:
            given = getattr(self.config.option, f"tscase_{name}")
            values = given if isinstance(given, list) else [given]
            words += [f"--{name.replace('_', '-')}={value}" for value in values if value is not None]
        return words

    def _progress(self, line: str) -> None:
        capture = self.config.pluginmanager.get_plugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            print(f"tensorspec: {line}", file=sys.stderr, flush=True)


def _settings(config: pytest.Config) -> Settings:
    option = config.option
    return load_settings(
        [config.invocation_params.dir, config.rootpath],
        chosen=Header(tuple(option.tscase_target or ()), option.tscase_reference, option.tscase_arbiter),
        thresholds=option.tscase_threshold or (),
        known=option.tscase_known or (),
        seed=option.tscase_seed,
        timeout=option.tscase_timeout,
        repeat=option.tscase_repeat,
        no_grad=option.tscase_no_grad,
        check=option.tscase_check,
        memory_budget=option.tscase_memory_budget,
        require_device_compare=option.tscase_require_device_compare,
        install=False if option.tscase_no_install else None,
        baseline=option.tscase_baseline and os.path.abspath(option.tscase_baseline),
        min_verdicts=option.tscase_min_verdicts,
        min_severity=option.tscase_min_severity,
        regression_threshold_pct=option.tscase_regression_threshold_pct,
        sharing=_sharing(config),
    )


def _sharing(config: pytest.Config) -> str | None:
    if hasattr(config, "workerinput"):
        return config.workerinput.get(SHARING)
    return os.urandom(16).hex() if getattr(config.option, "tx", None) else None


def _check_options(config: pytest.Config) -> None:
    option = config.option
    if option.tscase_group is not None and option.tscase_group < 1:
        raise TensorspecError(f"--tscase-group takes a number from 1, not {option.tscase_group}")
    if option.tscase_resume and not option.tscase_log:
        raise TensorspecError("--tscase-resume needs --tscase-log, the log to resume")
    if option.tscase_baseline_notes is not None and not option.tscase_update_baseline:
        raise TensorspecError("--tscase-baseline-notes needs --tscase-update-baseline")
    for name in ("baseline", "retest"):
        if getattr(option, f"tscase_{name}") == "":
            raise TensorspecError(f"--tscase-{name} is empty; is a variable unset?")
    if option.tscase_retest and option.tscase_sample:
        raise TensorspecError("--tscase-retest takes the place of --tscase-sample; leave that out")
    if option.tscase_explore is not None and option.tscase_explore < 0:
        raise TensorspecError(f"--tscase-explore takes a number from 0, not {option.tscase_explore}")
    if option.tscase_dump == "":
        raise TensorspecError("--tscase-dump is empty; is a variable unset?")
    if option.tscase_dump and option.tscase_explore is not None:
        raise TensorspecError(
            "--tscase-dump saves cases as they are written; to keep a finding, use --tscase-scripts"
        )
    if option.tscase_scripts and option.tscase_explore is None:
        raise TensorspecError("--tscase-scripts needs --tscase-explore; 0 only shrinks the cases that fail")
