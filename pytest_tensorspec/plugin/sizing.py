"""Chooses the number of xdist's workers for `-n auto`, each of which brings a process for every side."""

from __future__ import annotations

import contextlib
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from framework_workers.spec import TensorspecError
from framework_workers.threads import usable_cores
from pytest_tensorspec.cases.shipped import located
from pytest_tensorspec.cases.sources import case_files
from pytest_tensorspec.config.sides import COMPARED, Sides
from pytest_tensorspec.config.targets import EXACT, Target
from pytest_tensorspec.judge.verdicts import Cause
from pytest_tensorspec.plugin.session import CaseSession
from pytest_tensorspec.runtime import memory
from pytest_tensorspec.runtime.gpus import visible_gpus
from pytest_tensorspec.runtime.jobs import Job
from pytest_tensorspec.runtime.pipeline import Pipeline

_BYTES_A_PROCESS = 400 << 20
"""Of a framework's worker on the CPU, with the fresh one that confirms failures. On a GPU it is 5 times as much."""
_BYTES_AN_ITEM = 8 << 10
_CASES_WORTH_A_WORKER = {False: 250, True: 10}
"""They take about as long as it takes to start one. By whether a case is slow, as when it is compiled."""
_LOOKED_AT = 2000
_LARGE = 1 << 24
"""Bytes of inputs from which a case counts as slow."""
_SHARE_OF_A_CARD = 64
"""A case with more than this part of a card in inputs may need more than a quarter of it."""
_MOST_ON_A_CARD = 4
_BYTES_A_CONTEXT = 2 << 30


class Limit(NamedTuple):
    workers: int
    why: str


class Choice(NamedTuple):
    """A plugin, for its line in the header."""

    workers: int
    line: str

    def pytest_report_header(self) -> str:
        return self.line


def choose_workers(config: pytest.Config, cores: int) -> Choice | None:
    """`cores` is xdist's own count. None where the options or the files have a fault, which is reported later."""
    try:
        limit = min(Sizing(config).limits(min(cores, _cores_allowed())), key=lambda each: each.workers)
    except TensorspecError:
        return None
    # One worker would do what pytest's own process does, and pay for sending its reports.
    workers = limit.workers if limit.workers > 1 else 0
    what = f"{workers} xdist workers" if workers else "no xdist workers"
    return Choice(workers, f"tensorspec: -n {config.option.numprocesses} chose {what}: {limit.why}")


class Sizing:
    """Sizes are taken from a sample of the selected cases."""

    def __init__(self, config: pytest.Config) -> None:
        self._session = session = CaseSession(config)
        named = [each if os.path.exists(each) else each.partition("::")[0] for each in config.option.tscase]
        session.open_files(case_files([located(Path(each)).absolute() for each in named]))
        session.select()
        selection, counts = session.selection, [source.counts for source in session.files.values()]
        self._cases = sum(len(each) for picks in session.picks.values() for each in picks.values())
        sample = replace(selection, sample=_LOOKED_AT).picks(counts) if self._cases > _LOOKED_AT else None
        self._jobs = [
            Job(entry, sides)
            for source, picks in zip(session.files.values(), sample or session.picks.values(), strict=True)
            for sides in session.settings.sides(source.header)
            for entry in source.entries(picks, lambda _: True)
        ]
        self._cases = len(selection.ids) if selection.ids else self._cases // (selection.shard or (1, 1))[1]
        self._cases *= max(len(session.settings.sides(each.header)) for each in session.files.values())
        self._largest = max(map(_input_bytes, self._jobs), default=0)
        self._targets = {target for sides in session.all_sides for target in sides.by_side.values()}

    def limits(self, cores: int) -> list[Limit]:
        busy = max(map(_cores_kept_busy, self._session.all_sides))
        limits = [Limit(cores // busy, f"there are {cores} core(s), and one keeps {busy} busy")]
        if not self._session.config.option.file_or_dir:  # Else there are other tests too.
            limits.append(self._by_cases())
        limits += filter(None, (self._by_gpus(each) for each in self._targets if each.device.kind == "cuda"))
        return [*limits, self._by_memory(min(each.workers for each in limits))]

    def _by_cases(self) -> Limit:
        option, settings = self._session.config.option, self._session.settings
        runs_often = (
            option.tscase_explore or option.tscase_time or option.tscase_update_baseline or settings.checks
        )
        is_slow = bool(runs_often or self._largest > _LARGE or any(map(_is_slow, self._targets)))
        enough = max(_CASES_WORTH_A_WORKER[is_slow], option.tscase_group or 1)
        return Limit(
            self._cases // enough, f"there are {self._cases} cases, and one pays for itself from {enough}"
        )

    def _by_gpus(self, target: Target) -> Limit | None:
        if (gpus := visible_gpus(target)) is None:
            return None
        cards = 1 if target.device_is_numbered else gpus.cards
        if self._largest > gpus.card_bytes // _SHARE_OF_A_CARD:
            return Limit(cards, f"there are {cards} GPU(s), and the largest case needs one to itself")
        contexts = sum(each.device.kind == "cuda" for each in self._targets)
        each = max(1, min(_MOST_ON_A_CARD, gpus.card_bytes // (2 * contexts * _BYTES_A_CONTEXT)))
        return Limit(cards * each, f"there are {cards} GPU(s), and each has room for {each}")

    def _by_memory(self, most: int) -> Limit:
        """No case that would run without xdist is to be skipped for a share of the budget."""
        session, total = self._session, memory.default_budget()
        own = sum(_BYTES_A_PROCESS * (1 if each.device.kind == "cpu" else 5) for each in self._targets)
        own += _BYTES_A_PROCESS + _BYTES_AN_ITEM * self._cases // (session.config.option.tscase_group or 1)
        budget, usable = session.settings.memory_budget, f"{memory.in_words(total)} of memory may be used"
        workers = total // (own + (budget or own))
        if budget or min(workers, most) <= 1:
            return Limit(workers, f"{usable}, and one takes up to {memory.in_words(own + (budget or own))}")
        tried = min(workers, most)
        skipped = self._over(total // tried, self._jobs)
        hopeless = set(map(id, self._over(total, skipped)))
        skipped = [job for job in skipped if id(job) not in hopeless]
        if not skipped:
            return Limit(workers, f"{usable}, and one takes up to {memory.in_words(2 * own)}")
        while tried > 1 and (skipped := self._over(total // tried, skipped)):
            tried -= 1
        return Limit(tried, f"{usable}, and with more the largest case would be over its share")

    def _over(self, budget: int, jobs: list[Job]) -> list[Job]:
        runner = self._session.runner
        pipeline = Pipeline(replace(runner.settings, memory_budget=budget), runner.catalog, runner.pool)
        verdicts = ((job, pipeline.prepare(job).verdict) for job in jobs)
        return [job for job, verdict in verdicts if verdict and verdict.cause is Cause.OUT_OF_MEMORY]


def _input_bytes(job: Job) -> int:
    return sum(spec.nbytes for spec in job.entry.case.tensors) if job.entry.case else 0


def _is_slow(target: Target) -> bool:
    return target.framework in ("jax", EXACT) or target.mode == "compiled"


def _cores_kept_busy(sides: Sides) -> int:
    """Quick sides work at the same time as pytest does, and wait for it in turn. All wait for a slow side."""
    compared = [target for side, target in sides.by_side.items() if side in COMPARED]
    slow = sum(target.threads for target in compared if _is_slow(target))
    return slow or max(2, sum(target.threads for target in compared))


def _cores_allowed() -> int:
    """xdist counts the machine's cores, where a container may have a quota of far fewer."""
    cores = usable_cores()
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):  # No quota is written as "max", or as -1.
            words = " ".join(Path("/sys/fs/cgroup", name).read_text() for name in files).split()
            quota, period = map(int, words)
            cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores
