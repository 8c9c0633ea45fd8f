"""Changes against a baseline, and speeds, gathered from records and put into words."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_tensorspec.baselines.changes import REGRESSIONS, SHORTEST, Change
from pytest_tensorspec.baselines.file import Baseline
from pytest_tensorspec.baselines.refresh import Written
from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import first_few, headline, inert, particulars

_LISTED = 50
_NAMED = 5


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def what_changed(record: Record) -> str:
    times = record.timing
    if record.baseline is Change.SLOWER and times and times.baseline:
        return (
            f"throughput is down {times.loss_pct:.0f}% allowing for drift: "
            f"{duration(times.target)} a call in {times.rounds} rounds, "
            f"and {duration(times.baseline)} in the baseline"
        )
    if record.regressed and record.outcome is Outcome.PASSED:
        return "the baseline's pass was against a reference, and this run has none, so nothing was compared"
    return "it passes now" if record.baseline is Change.IMPROVED else headline(record)


def regression_text(record: Record) -> str:
    first_line = f"{record.baseline}: {what_changed(record)}" if record.regressed else headline(record)
    return inert("\n".join([first_line, "", f"case:  {record.case}", *particulars(record)]))


def baseline_status(baseline: Baseline | None, path: Path, *, updating: bool) -> str:
    if baseline is None:
        hint = "" if updating else "; --tscase-update-baseline records one"
        return inert(f"no baseline at {path}, so every case is untracked{hint}")
    header = baseline.header
    commit = f", commit {str(header['commit'])[:12]}" if header.get("commit") else ""
    return inert(f"baseline: {path} ({header.get('label')}, {header.get('time')}{commit})")


def gone_line(keys: list[str]) -> str:
    named = first_few(keys, _NAMED)
    return f"{len(keys)} tracked case(s) are gone from their files, and no longer checked: {named}"


OLDER_RULE = (
    "the baseline was recorded under an older built-in rule, so a new mismatch may be an old fault that the sharper "
    "rule now finds; look at each, then record the baseline again with --tscase-update-baseline"
)


def written_lines(written: Written, path: Path) -> Iterator[str]:
    yield f"wrote {path}: {written.entries} entries, {written.recorded} from this run, {written.timed} of those timed"
    for what, keys in (
        ("left out as flaky", written.flaky),
        ("dropped, as they no longer pass", written.failing),
        ("dropped, as their cases are gone", written.gone),
    ):
        if keys:
            yield f"  {len(keys)} {what}: {first_few(keys, _NAMED)}"


@dataclass(slots=True)
class Speed:
    """Geometric means over an op's cases."""

    cases: int = 0
    log_target: float = 0.0
    log_reference: float = 0.0

    @property
    def target(self) -> float:
        return math.exp(self.log_target / self.cases)

    @property
    def reference(self) -> float:
        return math.exp(self.log_reference / self.cases)


class Changes:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.listed: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)
        """The first results of each kind of change, as their name and what happened."""
        self.too_short = 0
        self._speeds: defaultdict[tuple[str, str, str], Speed] = defaultdict(Speed)

    def add(self, record: Record) -> None:
        if change := record.baseline:
            self.counts[change] += 1
            if change not in (Change.SAME, Change.UNTRACKED) and self.counts[change] <= _LISTED:
                self.listed[change].append((record.name, what_changed(record)))
        times = record.timing
        if times and max(times.target, times.reference or 0) < SHORTEST:
            self.too_short += 1
        elif times and times.reference and record.reference:
            speed = self._speeds[record.op, record.target, record.reference]
            speed.cases += 1
            speed.log_target += math.log(times.target)
            speed.log_reference += math.log(times.reference)

    @property
    def regressions(self) -> int:
        return sum(self.counts[change] for change in REGRESSIONS)

    @property
    def counted(self) -> str:
        return ", ".join(f"{self.counts[change]} {change}" for change in Change if self.counts[change])

    def speed_rows(self) -> list[tuple[str, ...]]:
        """Under `SPEED_COLUMNS`, with the target's worst ops first."""
        ranked = sorted(self._speeds.items(), key=lambda each: each[1].reference / each[1].target)
        return [
            (
                op,
                str(s.cases),
                target,
                duration(s.target),
                other,
                duration(s.reference),
                f"{s.target / s.reference:.2f}",
            )
            for (op, target, other), s in ranked
        ]

    def lines(self, most: int | None) -> Iterator[str]:
        if self.counts:
            yield f"against the baseline: {self.counted}"
        for change in Change:
            for name, what in self.listed[change][:most]:
                yield inert(f"  {change}  {name}  {what[:160]}")
        if rows := self.speed_rows():
            yield f"speed against the reference, for {len(rows[:most])} of {len(rows)} ops:"
            table = [SPEED_COLUMNS, *rows[:most]]
            widths = [max(map(len, column)) for column in zip(*table, strict=True)]
            yield from (inert("  " + "  ".join(map(str.ljust, row, widths)).rstrip()) for row in table)
        if self.too_short:
            yield f"{self.too_short} result(s) are too short to time, at under {duration(SHORTEST)}"


SPEED_COLUMNS = ("op", "cases", "target", "time", "reference", "time", "ratio")
