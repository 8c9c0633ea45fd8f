"""What changed between two logs, case by case."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from enum import StrEnum, auto
from typing import NamedTuple

import msgspec

from pytest_tensorspec.config.sides import Side
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.records import Record, TensorRecord


class Shift(StrEnum):
    """What became of a case. A `known` result counts as the failure that it is."""

    BROKEN = auto()
    """It passed, and now fails, or the target can no longer run it."""
    FIXED = auto()
    STILL_FAILING = auto()
    NEW_FAILURES = auto()
    """It fails, and had no verdict before."""
    NEW_PASSES = auto()
    NO_LONGER_JUDGED = auto()
    """It had a verdict, and the new result neither confirms nor refutes that."""
    CHANGED = auto()
    """It passes in both, with another error."""
    FAILURES_NOT_RUN = auto()
    """It failed, and the new log does not have it."""


class Pair(NamedTuple):
    old: Record | None
    new: Record | None

    @property
    def latest(self) -> Record:
        latest = self.new or self.old
        assert latest is not None
        return latest


class _Run(NamedTuple):
    target: str
    reference: str | None
    seed: int


_Results = dict[_Run, dict[str, dict[str, bytes]]]
"""By run, id and variant. They are kept encoded, since there may be millions."""
_decoded = msgspec.msgpack.Decoder(Record).decode


class Differences:
    """Of several results for one case in a log, the last counts."""

    def __init__(self, old: Iterable[Record], new: Iterable[Record]) -> None:
        self.pairs: dict[Shift, list[Pair]] = {shift: [] for shift in Shift}
        self.in_both = self.only_old = self.only_new = 0
        self.warnings: list[str] = []
        self.old_builds: dict[str, None] = {}
        self.new_builds: dict[str, None] = {}
        """The targets with their versions."""
        self._other_bases: Counter[str] = Counter()
        before, after = _gathered(old, self.old_builds), _gathered(new, self.new_builds)
        for then, now in _paired_runs(list(before), list(after)):
            self._compare(before[then] if then else {}, after[now] if now else {})
        self.warnings += [
            f"{count} case(s) ran with another {what}, which may itself change a verdict"
            for what, count in self._other_bases.items()
        ]

    def ids(self, shift: Shift) -> list[str]:
        return list(dict.fromkeys(pair.latest.id for pair in self.pairs[shift]))

    def _compare(self, before: dict[str, dict[str, bytes]], after: dict[str, dict[str, bytes]]) -> None:
        for case_id in before | after:
            olds, news = before.get(case_id, {}), after.get(case_id, {})
            if len(olds) == len(news) == 1 and all((*olds, *news)):
                olds = dict(
                    zip(news, olds.values(), strict=True)
                )  # Our domains for a traced line may change.
            for variant in olds | news:
                self._add(
                    Pair(*(_decoded(each[variant]) if variant in each else None for each in (olds, news)))
                )

    def _add(self, pair: Pair) -> None:
        if pair.old and pair.new:
            self.in_both += 1
            self._other_bases.update(_other_bases(pair.old, pair.new))
        self.only_old += pair.new is None
        self.only_new += pair.old is None
        if shift := _shift(*pair):
            self.pairs[shift].append(pair)


def _gathered(records: Iterable[Record], builds: dict[str, None]) -> _Results:
    results: _Results = defaultdict(lambda: defaultdict(dict))
    for record in records:
        run = _Run(record.target, record.reference, record.seed)
        results[run][record.key.id][record.variant] = msgspec.msgpack.encode(record)
        if version := record.versions.get(Side.TARGET):
            builds[f"{record.target} {version}"] = None
    return results


def _paired_runs(olds: list[_Run], news: list[_Run]) -> list[tuple[_Run | None, _Run | None]]:
    """Equal runs, then the only ones left on the same sides, then of one target, and then the only ones left."""
    pairs: list[tuple[_Run | None, _Run | None]] = []
    for shared in range(len(_Run._fields), -1, -1):
        for old in list(olds):
            rivals, partners = (
                [run for run in runs if run[:shared] == old[:shared]] for runs in (olds, news)
            )
            if len(rivals) == len(partners) == 1:
                pairs.append((old, partners[0]))
                olds.remove(old)
                news.remove(partners[0])
    return [*pairs, *((old, None) for old in olds), *((None, new) for new in news)]


def _other_bases(old: Record, new: Record) -> list[str]:
    then_and_now: dict[str, tuple[object, object]] = {
        "seed": (old.seed, new.seed),
        "reference": (old.reference, new.reference),
    }
    if old.basis and new.basis:
        then_and_now |= {
            "built-in rule": (old.basis.rule, new.basis.rule),
            "set of thresholds": (old.basis.thresholds, new.basis.thresholds),
            "set of checks": ((old.basis.checks, old.basis.repeat), (new.basis.checks, new.basis.repeat)),
        }
    return [what for what, (then, now) in then_and_now.items() if then != now]


def _fails(record: Record | None) -> bool:
    return record is not None and (record.outcome.fails or record.outcome is Outcome.KNOWN)


def _passes(record: Record | None) -> bool:
    return record is not None and record.outcome is Outcome.PASSED


def _shift(old: Record | None, new: Record | None) -> Shift | None:
    if new is None:
        return Shift.FAILURES_NOT_RUN if _fails(old) else None
    if old is None or old.outcome.skips:
        return Shift.NEW_FAILURES if _fails(new) else Shift.NEW_PASSES if _passes(new) else None
    if _fails(new):
        return Shift.BROKEN if _passes(old) else Shift.STILL_FAILING
    if new.outcome.skips:
        target_lost_it = _passes(old) and new.side is Side.TARGET
        return Shift.BROKEN if target_lost_it else Shift.NO_LONGER_JUDGED
    if _proves_less(old, new):
        return Shift.NO_LONGER_JUDGED
    if _fails(old):
        return Shift.FIXED
    return Shift.CHANGED if moved_tensors(old, new) else None


def _proves_less(old: Record, new: Record) -> bool:
    """Whether the new pass left out what the old result was about."""
    lost_backward = new.basis and new.basis.no_grad and not (old.basis and old.basis.no_grad)
    if lost_backward and _fails(old) and not old.failed_tensors:  # It may have failed in that pass.
        return True
    if (old.findings and not new.explored) or (old.side is Side.REFERENCE and new.reference is None):
        return True
    if old.cause_kind is Cause.CHECK_FAILED:
        return any(status == "failed" and name not in new.checks for name, status in old.checks.items())
    if old.cause_kind in (Cause.NOT_REPEATABLE, Cause.OVERWRITES):
        return not (new.basis and new.basis.repeat)
    if old.tensors and new.cause_kind is Cause.NO_REFERENCE and old.cause_kind is not Cause.NO_REFERENCE:
        return True
    judged = {tensor.name for tensor in new.tensors} - set(new.unjudged_gradients)
    return any(tensor.max_abs is not None and tensor.name not in judged for tensor in old.failed_tensors)


def moved_tensors(old: Record, new: Record) -> list[tuple[TensorRecord, TensorRecord]]:
    """Those whose error against the reference has changed."""
    before = {tensor.name: tensor for tensor in old.tensors}
    both = [(before[tensor.name], tensor) for tensor in new.tensors if tensor.name in before]
    return [(then, now) for then, now in both if _has_moved(then, now)]


def _has_moved(then: TensorRecord, now: TensorRecord) -> bool:
    if {then.identical, now.identical} == {True, False}:
        return True
    # A mean is a sum, whose last digits depend on the machine that made the log.
    return then.max_abs != now.max_abs or not math.isclose(
        then.mean_abs or 0, now.mean_abs or 0, rel_tol=1e-4
    )
