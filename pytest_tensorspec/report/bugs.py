"""Groups failures by the bug that they seem to show. docs/triage.md gives the rule."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_tensorspec.config.severity import Severity
from pytest_tensorspec.judge.verdicts import Cause, Outcome
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.symptoms import DAMAGED_MEMORY
from pytest_tensorspec.report.text import first_few, inert, shortened

_OPS_NAMED = 3
_CAUSE_LENGTH = 100


def bug_id(record: Record) -> str:
    """The same for the failures of one group, also in another run. It takes a `known` result too."""
    outcome, like = record.failed_as or record.outcome, record.resembles
    if record.crash_site:
        sign = [record.crash_site]
    elif like:
        sign = [like.framework, like.cause or like.case]
    else:
        is_slight = record.severity is not None and record.severity.is_slight
        # Where no culprit was found, the target is taken for it, so that one bug is not split by chance.
        suspect = record.culprit_side or record.side or "target"
        sign = [record.kernel or record.op, outcome, record.symptom or record.cause, is_slight, suspect]
    key = [record.target, record.reference, record.outcome is Outcome.KNOWN, record.fails_alike, *sign]
    return f"{zlib.crc32(json.dumps(key).encode()):08x}"


@dataclass(slots=True)
class Bug:
    id: str
    example: Record
    """Its gravest failure, and among those the shortest case."""
    ops: Counter[str] = field(default_factory=Counter)
    culprits: Counter[str] = field(default_factory=Counter)

    @property
    def count(self) -> int:
        return self.ops.total()

    @property
    def severity(self) -> Severity | None:
        """None for invalid cases, which are their writer's fault."""
        return None if self.example.outcome is Outcome.INVALID else self.example.severity

    @property
    def culprit(self) -> str:
        """Empty where none was found in any of its cases."""
        return " or ".join(name for name, _ in self.culprits.most_common())

    @property
    def named_ops(self) -> str:
        names = [op for op, _ in self.ops.most_common()]
        return first_few(names, _OPS_NAMED) + f" ({len(names)} ops)" * (len(names) > _OPS_NAMED)

    @property
    def cause(self) -> str:
        example = self.example
        if example.symptom == DAMAGED_MEMORY and example.cause_kind is Cause.SIDE_FAILED:
            return f"{example.cause} in the allocator, as after damage to the heap"
        return f"{example.cause} in {example.crash_site}" if example.crash_site else example.cause

    @property
    def resembles(self) -> str:
        """The listed defect, or the cause that several of them share."""
        like = self.example.resembles
        return "" if like is None else like.cause or like.what

    def line(self) -> str:
        example = self.example
        grade = f" ({self.severity})" if self.severity and self.severity.is_slight else ""
        told = shortened(self.cause, _CAUSE_LENGTH) + (f", culprit {self.culprit}" if self.culprit else "")
        outcome = example.failed_as or example.outcome
        return inert(f"{self.count:7}  {self.named_ops} [{example.target}]  {outcome}: {told}{grade}")


class Bugs:
    """Its memory grows with the groups, and not with the cases."""

    def __init__(self) -> None:
        self._by_id: dict[str, Bug] = {}

    def __len__(self) -> int:
        return len(self._by_id)

    def add(self, record: Record) -> Bug:
        name = bug_id(record)
        bug = self._by_id.setdefault(name, Bug(name, record))
        bug.example = min(bug.example, record, key=lambda each: (-_rank(each.severity), len(each.case)))
        bug.ops[record.op] += 1
        bug.culprits.update(filter(None, [record.accused]))
        return bug

    def ordered(self) -> list[Bug]:
        """The gravest first, then those that resemble no listed defect, then the largest."""
        return sorted(
            self._by_id.values(), key=lambda bug: (-_rank(bug.severity), bool(bug.resembles), -bug.count)
        )

    def lines(self, most: int | None, *, with_details: bool = True) -> Iterator[str]:
        for bug in self.ordered()[:most]:
            yield bug.line()
            if with_details and len(bug.ops) > _OPS_NAMED:
                yield inert(
                    f"{'':9}  in " + ", ".join(f"{op} {count}" for op, count in bug.ops.most_common())
                )
            if with_details and bug.resembles:
                yield inert(f"{'':9}  like a listed defect: {shortened(bug.resembles, _CAUSE_LENGTH)}")
        if most is not None and len(self) > most:
            yield f"{'':9}and {len(self) - most} more groups; -v lists them all"


def _rank(severity: Severity | None) -> int:
    return severity.rank if severity else -1
