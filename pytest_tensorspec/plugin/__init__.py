"""pytest's entry point. Until a case file or the fixture is used, nothing but pytest is imported."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pytest_tensorspec.plugin.assembly import Plugin
    from pytest_tensorspec.plugin.fixture import TensorComparator

_OPTIONS: dict[str, tuple[str | None, str, dict[str, Any]]] = {
    "": (
        "PATH",
        "a .tscase file, a text file of cases, or a folder of them (repeatable)",
        {"action": "append"},
    ),
    "-target": ("SPEC", "what is under test: NAME[,key=value...] (repeatable)", {"action": "append"}),
    "-reference": ("SPEC", "what it is held against; 'none' only runs the target", {}),
    "-arbiter": ("SPEC", "a third opinion, asked on a mismatch", {}),
    "-seed": ("N", "decides the data (default 0)", {"type": int}),
    "-timeout": ("SECONDS", "for one run of one case in one worker (default 120)", {"type": float}),
    "-log": ("FILE", "write JSON Lines", {}),
    "-resume": (None, "skip what the log already holds, and append", {}),
    "-retest": ("LOG", "only the cases that failed in that log", {}),
    "-html": ("FILE", "write the results as one self-contained page", {}),
    "-baseline": ("FILE", "the baseline, or its folder (default: baseline-<host label>.json)", {}),
    "-update-baseline": (None, "record the cases that pass, and their times", {}),
    "-baseline-notes": ("TEXT", "a remark to keep in the updated baseline", {}),
    "-fail-on-regression": (None, "fail only for what is broken or slower since the baseline", {}),
    "-regression-threshold-pct": (
        "N",
        "the loss of throughput that is 'slower' (default 10)",
        {"type": float},
    ),
    "-min-verdicts": ("PCT", "fail if a smaller share of the cases got a verdict", {"type": float}),
    "-min-severity": ("NAME", "the least that fails: tail (the default), precision, wrong or crash", {}),
    "-time": (None, "time every case that passes, on both sides", {}),
    "-threshold": (
        "RULE",
        "a float, for rel <= float, or 'REGEX: PREDICATE' (repeatable)",
        {"action": "append"},
    ),
    "-known": ("FILE", "a known-differences file (repeatable)", {"action": "append"}),
    "-op": ("REGEX", "only the ops that match", {}),
    "-shard": ("I/N", "only the I-th of N shards, counted from 1", {}),
    "-sample": ("N", "only N cases, seeded and spread over ops", {"type": int}),
    "-group": ("N", "make one item of every N cases, to sweep a large corpus", {"type": int}),
    "-explore": ("N", "also try up to N variants of each case, and shrink what fails", {"type": int}),
    "-scripts": ("FOLDER", "when exploring, write a standalone script for each finding", {}),
    "-check": (
        "NAME[,NAME]",
        "also hold the target against itself: slope, forward, second, layout, vmap or all",
        {"action": "append"},
    ),
    "-repeat": (None, "run the target twice, and want the same bits", {}),
    "-no-grad": (None, "run forward passes only", {}),
    "-dump": ("FOLDER", "save each case's inputs and results there, as .npz files", {}),
    "-memory-budget": ("SIZE", "skip cases that need more, as in 8G (default: 80%% of memory)", {}),
    "-require-device-compare": (None, "fail a case whose GPU results would be compared on the host", {}),
    "-no-install": (None, "never build a venv", {}),
}
_PLUGIN = pytest.StashKey["Plugin"]()
_RUNNING = pytest.StashKey[pytest.Item]()
_CASE_NODE = re.compile(r"(.+?)::[\w.]+-[0-9a-f]{16}(-[0-9a-f]+)?(\[.*\])?")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tensorspec", "checking operators across frameworks")
    for suffix, (metavar, text, more) in _OPTIONS.items():
        form = {"metavar": metavar} if metavar else {"action": "store_true", "default": None}
        group.addoption(f"--tscase{suffix}", help=text, **form, **more)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config, args: list[str]) -> None:
    """Given case files and no other paths, pytest must not import the conftest of the repo's own tests."""
    names = [f"--tscase{suffix}" for suffix in _OPTIONS]
    for flag in (word.partition("=")[0] for word in args if word.startswith("--tscase")):
        if flag not in names:
            from framework_workers.spec.errors import unknown

            raise pytest.UsageError(unknown("option", flag, names))
    known = early_config.known_args_namespace
    known.file_or_dir = [*known.file_or_dir, *(getattr(known, "tscase", None) or ())]


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers(config: pytest.Config) -> Generator[None, int, int]:
    """A choice of the user's own, by xdist's variable or by this hook in a conftest, stands."""
    cores = yield
    answering = config.hook.pytest_xdist_auto_num_workers.get_hookimpls()
    has_own_hook = sum(not each.wrapper for each in answering) > 1
    if not config.option.tscase or has_own_hook or "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ:
        return cores
    from pytest_tensorspec.plugin.sizing import choose_workers

    if (choice := choose_workers(config, cores)) is None:
        return cores
    config.pluginmanager.register(choice)
    return choice.workers


def _plugin(config: pytest.Config) -> Plugin:
    if _PLUGIN not in config.stash:
        from pytest_tensorspec.plugin.assembly import Plugin

        config.stash[_PLUGIN] = Plugin(config, _RUNNING)
    return config.stash[_PLUGIN]


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tscase: an item made from a case file")
    config.pluginmanager.register(_fixtures(config))
    used = any(config.getoption(f"--tscase{suffix}") is not None for suffix in _OPTIONS)
    by_node_id = [match[1] for argument in config.args if (match := _CASE_NODE.fullmatch(argument))]
    by_node_id = [file for file in by_node_id if os.path.isfile(file) and not file.endswith(".py")]
    if (used or by_node_id) and not config.option.help:
        _plugin(config).take_arguments(by_node_id)
    elif getattr(config.option, "tx", None):
        config.pluginmanager.register(_Lookout(config))


class _Lookout:
    """xdist's controller collects nothing, so it learns of `.tscase` files in a folder from its workers."""

    def __init__(self, config: pytest.Config) -> None:
        self.config = config

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if any(".tscase::" in each for each in ids):
            _plugin(self.config)


@pytest.hookimpl(wrapper=True)
def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Generator[None, list[Any], list[Any]]:
    collectors = yield
    plugin = parent.config.stash.get(_PLUGIN, None)
    if file_path.suffix == ".tscase" or (plugin and file_path in plugin.session.files):
        # Ours alone, since doctest claims .txt files too.
        return [_plugin(parent.config).collection.collector(file_path, parent)]
    return collectors


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item: pytest.Item) -> None:
    item.config.stash[_RUNNING] = item


def pytest_make_parametrize_id(val: object) -> str | None:
    if "framework_workers.spec" not in sys.modules:  # Then there is no spec.
        return None
    from pytest_tensorspec.kernels.ids import parameter_id

    return parameter_id(val)


def _fixtures(config: pytest.Config) -> ModuleType:
    """A plugin that knows `config`. A fixture that asked for it would be resolved again for every item."""

    @pytest.fixture(scope="session")
    def tensor_comparator() -> TensorComparator:
        """Checks a kernel against its reference, or compares tensors of any framework, by the built-in rule."""
        return _plugin(config).comparator

    plugin = ModuleType(f"{__name__}.fixtures")
    vars(plugin)["tensor_comparator"] = tensor_comparator
    return plugin
