"""What exploring found, with one entry for each op and cause however many cases led there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import inert


class Findings:
    def __init__(self) -> None:
        self.variants = 0
        self.dismissed: Counter[str] = Counter()
        self.counts: Counter[tuple[str, str, str]] = Counter()
        self._smallest: dict[tuple[str, str, str], tuple[str, str | None]] = {}

    def add(self, record: Record) -> None:
        if record.explored:
            self.variants += record.explored.variants
            self.dismissed.update(record.explored.dismissed)
        for finding in record.findings:
            key, found = (record.op, record.target, finding.cause), (finding.shrunk, finding.accused)
            self.counts[key] += finding.count
            self._smallest[key] = min(self._smallest.get(key, found), found, key=lambda each: len(each[0]))

    def rows(self) -> list[tuple[int, str, str, str, str, str]]:
        """The failing calls, op, target, cause, culprit and shortest case of each."""
        return [
            (self.counts[key], *key, culprit or "unknown", case)
            for key, (case, culprit) in sorted(self._smallest.items())
        ]

    def lines(self, most: int | None) -> Iterator[str]:
        if not (self.variants or self.counts):
            return
        yield f"explored {self.variants} variants: {len(self.counts)} finding(s), by op and cause"
        for count, op, target, cause, culprit, case in self.rows()[:most]:
            yield inert(f"{count:7}  {op} [{target}]  {cause[:100]}, culprit {culprit}")
            yield inert(f"{'':9}{case}")
        if most is not None and len(self.counts) > most:
            yield f"{'':9}and {len(self.counts) - most} more; -v lists them all"
        if self.dismissed:
            yield "failed and no findings: " + "; ".join(
                f"{n} as {why}" for why, n in self.dismissed.most_common()
            )
