"""The closing summary: by outcome, and by op and cause. Its memory does not grow with the cases."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from pytest_tensorspec.judge.verdicts import Outcome
from pytest_tensorspec.report.changes import Changes
from pytest_tensorspec.report.findings import Findings
from pytest_tensorspec.report.records import Record
from pytest_tensorspec.report.text import inert

_ROWS = 30
_OPS_NAMED = 6
_NOTES = 5
_CHANGES = 10


class Summary:
    def __init__(self) -> None:
        self.outcomes: Counter[str] = Counter()
        self.by_op: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.failures: Counter[tuple[str, str, str, str]] = Counter()
        self.skips: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.with_gradients = self.duplicates = 0
        self.explaining: set[str] = set()
        self.applying: Counter[str] = Counter()
        self.routes: Counter[str] = Counter()
        self.restarts: list[str] = []
        self.changes, self.findings = Changes(), Findings()

    def add(self, record: Record) -> None:
        outcome, op = Outcome(record["outcome"]), record["op"]
        self.outcomes[outcome] += 1
        self.changes.add(record)
        self.findings.add(record)
        self.by_op[op][outcome] += 1
        self.duplicates += record.get("duplicates", 0)
        self.with_gradients += any(tensor["name"].startswith("grad.") for tensor in record["tensors"])
        self.explaining.update(record.get("known", ()))
        if outcome is Outcome.PASSED or outcome.fails:
            self.applying.update(record.get("known_applying", ()))
        if outcome.fails and "findings" not in record:
            culprit = f", culprit {record['culprit']}" if record["culprit"] else ""
            self.failures[op, record["target"], outcome, record.get("cause", "") + culprit] += 1
        elif outcome.skips:
            self.skips[f"{outcome}, {record.get('cause', '')}"][op] += 1
        if "route" in record:
            self.routes[f"{record['route']} ({record['route_reason']})"] += 1
        self.restarts += [
            f"{record['id']}: {note}" for note in record.get("notes", ()) if "fresh worker" in note
        ]

    @property
    def failed(self) -> int:
        return sum(count for outcome, count in self.outcomes.items() if Outcome(outcome).fails)

    @property
    def has_verdict(self) -> bool:
        return any(not Outcome(outcome).skips for outcome in self.outcomes)

    def lines(self, *, every_op: bool) -> Iterator[str]:
        yield f"{self.outcomes.total()} results for {len(self.by_op)} ops: {_counted(self.outcomes)}"
        if self.with_gradients:
            yield f"{self.with_gradients} compared gradients"
        for route, count in self.routes.most_common(_NOTES):
            yield inert(f"{count} compared by the route {route}")
        if self.duplicates:
            yield f"{self.duplicates} duplicate(s) ran only once"
        if every_op or len(self.by_op) <= _ROWS:
            width = max(map(len, self.by_op), default=0)
            yield from (f"  {op:<{width}}  {_counted(self.by_op[op])}" for op in sorted(self.by_op))
        if self.failures:
            yield "failures by op and cause:"
            for (op, target, outcome, cause), count in self.failures.most_common(None if every_op else _ROWS):
                yield inert(f"{count:7}  {op} [{target}]  {outcome}: {cause[:100]}")
            if len(self.failures) > _ROWS and not every_op:
                yield f"         and {len(self.failures) - _ROWS} more groups; -v lists them all"
        yield from self.findings.lines(None if every_op else _ROWS)
        for cause, ops in sorted(self.skips.items()):
            named = ", ".join(f"{op} {count}" for op, count in ops.most_common(_OPS_NAMED))
            yield f"{ops.total()} {cause}: {named}" + f" and {len(ops) - _OPS_NAMED} more ops" * (
                len(ops) > _OPS_NAMED
            )
        if self.restarts:
            yield f"{len(self.restarts)} case(s) crashed once, and ran when tried again:"
            yield from (f"  {note}" for note in self.restarts[:_NOTES])
        yield from self.changes.lines(None if every_op else _CHANGES)

    def stale(self, entries: Iterable[tuple[str, str]], *, whole_run: bool) -> Iterator[str]:
        """Known differences, as (where, description), that explained nothing. Only a whole run can tell of some."""
        for where, description in entries:
            if where not in self.explaining and (self.applying[where] or whole_run):
                why = (
                    f"it applies to {self.applying[where]} result(s)"
                    if self.applying[where]
                    else "no case meets its conditions"
                )
                yield inert(
                    f"stale known difference, which explains no failure ({why}): {where}: {description}"
                )


def _counted(outcomes: Counter[str]) -> str:
    return ", ".join(f"{outcomes[outcome]} {outcome}" for outcome in Outcome if outcomes[outcome])
