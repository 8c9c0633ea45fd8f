"""The differences between two logs, for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from pytest_tensorspec.judge.verdicts import Cause
from pytest_tensorspec.report.bugs import Bugs
from pytest_tensorspec.report.differences import Differences, Pair, Shift, moved_tensors
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import first_few, inert

_GROUPS = {Shift.BROKEN: 20, Shift.FIXED: 20, Shift.NEW_FAILURES: 5}
"""The shifts that are listed by bug, and how many groups are shown. The others get a line each."""
_OPS_NAMED = 6
TITLES = {
    Shift.BROKEN: "broken",
    Shift.FIXED: "fixed",
    Shift.STILL_FAILING: "still failing",
    Shift.NEW_FAILURES: "failing, with no verdict before",
    Shift.NEW_PASSES: "passing, with no verdict before",
    Shift.NO_LONGER_JUDGED: "no longer judged",
    Shift.CHANGED: "changed within tolerance",
    Shift.FAILURES_NOT_RUN: "failed before, and not run again",
}


def bugs_of(shift: Shift, pairs: Iterable[Pair]) -> Bugs:
    """What was fixed is grouped as it failed then."""
    bugs = Bugs()
    for pair in pairs:
        bugs.add(pair.old if pair.old and shift is Shift.FIXED else pair.latest)
    return bugs


def counts_line(differences: Differences) -> str:
    shifts = Shift.FIXED, Shift.BROKEN, Shift.STILL_FAILING
    return ", ".join(f"{len(differences.pairs[shift])} {TITLES[shift]}" for shift in shifts)


def opening_lines(differences: Differences) -> Iterator[str]:
    old, new = (", ".join(each) or "no build" for each in (differences.old_builds, differences.new_builds))
    yield inert(f"from {old} to {new}: {counts_line(differences)}")
    yield (
        f"{differences.in_both} case(s) are in both logs, {differences.only_old} only in the old, "
        f"and {differences.only_new} only in the new"
    )


def difference_lines(differences: Differences, *, every_group: bool) -> Iterator[str]:
    yield from opening_lines(differences)
    for shift in [*_GROUPS, *(each for each in Shift if each not in _GROUPS)]:
        if not (pairs := differences.pairs[shift]):
            continue
        if shift in _GROUPS or (every_group and shift is Shift.STILL_FAILING):
            yield f"{TITLES[shift]} ({len(pairs)}):"
            yield from bugs_of(shift, pairs).lines(
                None if every_group else _GROUPS[shift], with_details=every_group
            )
        else:
            yield from _by_op(shift, pairs, len(pairs) if every_group else _OPS_NAMED)
    yield from (f"warning: {warning}" for warning in differences.warnings)


def _by_op(shift: Shift, pairs: list[Pair], most: int) -> Iterator[str]:
    yield f"{TITLES[shift]} ({len(pairs)}): {_ops((pair.latest for pair in pairs), most)}"
    both = [(old, new) for old, new in pairs if old and new]
    if shift is Shift.STILL_FAILING:
        remark, some = "in another way", [new for old, new in both if _way(old) != _way(new)]
    elif shift is Shift.CHANGED:
        remark, some = "with more than twice the error", [new for old, new in both if _is_worse(old, new)]
    else:
        remark, some = (
            "whose API was missing",
            [new for old, new in both if old.cause_kind is Cause.MISSING_API],
        )
    if some:
        yield f"  {len(some)} of them {remark}: {_ops(some, most)}"


def _way(record: Record) -> object:
    return record.failed_as or record.outcome, record.severity, [each.name for each in record.failed_tensors]


def _is_worse(old: Record, new: Record) -> bool:
    return any((now.max_abs or 0) > 2 * (then.max_abs or 0) for then, now in moved_tensors(old, new))


def _ops(records: Iterable[Record], most: int) -> str:
    counts = Counter(record.op for record in records)
    return inert(first_few([f"{op} {count}" for op, count in counts.most_common()], most))
